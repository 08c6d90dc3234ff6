"""The reader's output as text that LLVM has verified.

The reader leaves some checks to LLVM, such as that definitions dominate their uses. Verifying takes
half as long as reading, so LLVM gets the finished functions of a large module in pieces, while the
rest is still being read.
"""

from __future__ import annotations

from functools import partial

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.debug import is_location
from spv2llvm.ir.native import verifier
from spv2llvm.ir.text.printer import definition, module_text
from spv2llvm.ir.values import Function, Global, Node
from spv2llvm.lazy import Lazy
from spv2llvm.reader.module import Reader
from spv2llvm.workers import Task

LEAST_PIECE = 100_000  # characters, and more in a module with many globals to declare in each


def _passes(text: str) -> bool:
    try:
        verifier.verify(text)
    except InvalidModuleError:
        return False
    return True


def _stand_in(function: Function) -> str:
    """A declaration for a function of another piece. Its type is left out, as calls state it."""
    convergent = "convergent" if "convergent" in function.attributes else ""
    return f"declare void {function.ref}() addrspace({function.addrspace}) {convergent}"


def verified(reader: Reader, keeps_bodies: bool) -> str:
    """Runs the reader. Unless `keeps_bodies`, each body is freed once it has been printed."""
    module, texts = reader.module, Lazy(definition)
    checks: list[Task[bool]] = []
    piece: dict[Global | Node, str] = {}
    locations, size = reader.context.lines.locations, 0

    def text_elsewhere(value: Global | Node) -> str:
        if isinstance(value, Function) and value in reader.sources:
            return _stand_in(value)
        return "" if is_location(value) else texts[value]

    def check_piece() -> None:
        outside = {value: shown[value] for value in piece}
        shown.update(piece)
        checks.append(Task(partial(_passes, module_text(module, shown.__getitem__))))
        shown.update(outside)

    shown = Lazy(text_elsewhere)
    for function in reader.functions():
        piece[function] = texts[function]
        piece |= {node: texts[node] for node in locations.get(function, {}).values()}
        size += len(piece[function])
        if not keeps_bodies:
            function.free_body()
        least = LEAST_PIECE * (1 + len(module.globals) // 200)
        is_whole = reader.has_debug_info  # whose nodes are filled in at the end
        if size > least and not (is_whole or (checks and checks[-1].is_alive())):
            check_piece()
            piece, size = {}, 0
    if checks:
        check_piece()
    text = module_text(module, texts.__getitem__)
    if not (checks and all(check.result() for check in checks)):
        verifier.verify_translation(text)
    return text
