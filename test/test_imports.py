"""The package's imports form no cycle, counting those inside functions."""

import ast
import graphlib
from pathlib import Path

import spv2llvm

ROOT = Path(spv2llvm.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(node):
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        children = node.orelse
    else:
        children = ast.iter_child_nodes(node)
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            name = f"{node.module}.{alias.name}"
            yield name if name in MODULES else node.module
    for child in children:
        yield from imported(child)


def test_there_is_no_cycle():
    graph = {
        name: set(imported(ast.parse(path.read_text("utf-8")))) & (MODULES.keys() - {name})
        for name, path in MODULES.items()
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("spv2llvm.ir.values") < order.index("spv2llvm.reader.module")
