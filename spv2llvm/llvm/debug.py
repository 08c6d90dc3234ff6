"""Source locations, as `!dbg` attachments."""

from __future__ import annotations

import re
from typing import NamedTuple

from spv2llvm.llvm.names import quote, unquote
from spv2llvm.llvm.values import Function, Module, Node, Value


class Location(NamedTuple):
    file: str
    line: int
    column: int


def _field(node: Node, name: str) -> str:
    found = re.search(rf'[( ]{name}: ("[^"]*"|[^,)]+)', node.text)
    return found[1] if found else ""


def location_of(value: Value) -> Location | None:
    node = value.metadata.get("dbg")
    if not node or _field(node, "line") in ("", "0"):
        return None
    nodes, scope = node.parent.metadata, node
    for _ in range(1000):  # scopes may form a cycle
        outer = _field(scope, "file") or _field(scope, "scope")
        if not outer[1:].isdigit():
            break
        scope = nodes[int(outer[1:])]
    name, folder = (unquote(_field(scope, key)) for key in ("filename", "directory"))
    path = f"{folder}/{name}" if folder and not re.match(r"/|\w:", name) else name
    return Location(path, int(_field(node, "line")), int(_field(node, "column") or 0))


class LineTable:
    """Makes the least debug information that lets instructions carry locations."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.nodes: dict[str, Node] = {}
        self.unit: Node | None = None

    def _node(self, text: str) -> Node:
        if text not in self.nodes:
            self.nodes[text] = Node(self.module, text=text)
        return self.nodes[text]

    def _file(self, name: str) -> str:
        return self._node(f'!DIFile(filename: {quote(name)}, directory: "")').ref

    def _subprogram(self, function: Function, start: Location) -> Node:
        module, file = self.module, self._file(start.file)
        if not self.unit:
            fields = f"language: DW_LANG_OpenCL, file: {file}, emissionKind: LineTablesOnly"
            self.unit = Node(module, text=f"distinct !DICompileUnit({fields})")
            module.extend_named("llvm.dbg.cu", self.unit)
            module.extend_named("llvm.module.flags", module.node(2, "Debug Info Version", 3))
        if "dbg" not in function.metadata:
            type = self._node(f"!DISubroutineType(types: {module.node().ref})")
            fields = (
                f"name: {quote(function.name)}, scope: {file}, file: {file}, line: {start.line}, "
                f"type: {type.ref}, spFlags: DISPFlagDefinition, unit: {self.unit.ref}"
            )
            function.set_metadata("dbg", Node(module, text=f"distinct !DISubprogram({fields})"))
        return function.metadata["dbg"]

    def attachment(self, function: Function, location: Location) -> dict[str, Node]:
        scope, file = self._subprogram(function, location), self._file(location.file)
        if location.line and _field(scope, "file") != file:
            fields = f"scope: {scope.ref}, file: {file}, discriminator: 0"
            scope = self._node(f"!DILexicalBlockFile({fields})")
        column = location.column if location.column < 1 << 16 else 0
        fields = f"line: {location.line}, column: {column}, scope: {scope.ref}"
        return {"dbg": self._node(f"!DILocation({fields})")}

    def finish(self, function: Function) -> None:
        """In a function with locations, LLVM wants one on every call that could be inlined."""
        if "dbg" in function.metadata:
            for inst in function.each():
                if inst.opname == "call" and "dbg" not in inst.metadata:
                    inst.metadata = inst.metadata | self.attachment(function, Location("", 0, 0))
