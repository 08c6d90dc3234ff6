"""Source locations, as `!dbg` attachments."""

from __future__ import annotations

import re
from typing import NamedTuple

from spv2llvm.ir.instructions import Call
from spv2llvm.ir.text.names import quote, unquote
from spv2llvm.ir.values import Function, Module, Node, Value
from spv2llvm.lazy import Lazy

FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
LOCATION = re.compile(r"!DILocation\(line: ([1-9]\d*)(?:, column: (\d+))?, scope: !(\d+)")


class Location(NamedTuple):
    """A place in a source file."""

    file: str
    line: int
    column: int


def _path(scope: Node) -> str:
    """The path of the file that a debug scope is in."""
    nodes, fields = scope.parent.metadata, dict(FIELD.findall(scope.text))
    for _ in range(1000):  # scopes may form a cycle
        outer = fields.get("file") or fields.get("scope", "")
        if not outer[1:].isdigit():
            break
        fields = dict(FIELD.findall(nodes[int(outer[1:])].text))
    name, folder = (unquote(fields.get(key, "")) for key in ("filename", "directory"))
    return f"{folder}/{name}" if folder and not re.match(r"/|\w:", name) else name


def location_of(value: Value) -> Location | None:
    node = value.metadata.get("dbg")
    found = node and LOCATION.search(node.text)
    if not (node and found):
        return None
    line, column, number = found.groups(0)
    scope: Node = node.parent.metadata[int(number)]
    if scope.path is None:
        scope.path = _path(scope)
    return Location(scope.path, int(line), int(column))


def is_location(value: Value) -> bool:
    return isinstance(value, Node) and value.text.startswith("!DILocation")


class LineTable:
    """Makes the least debug information that lets instructions carry locations."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.nodes = Lazy[str, Node](lambda text: Node(module, text=text))
        self.unit: Node | None = None
        self.scopes: dict[Function, dict[str, Node]] = {}  # by file
        self.locations: dict[Function, dict[str, Node]] = {}  # by their text

    def _file(self, name: str) -> str:
        return self.nodes[f'!DIFile(filename: {quote(name)}, directory: "")'].ref

    def _start(self, function: Function, start: Location) -> None:
        module, file = self.module, self._file(start.file)
        if not self.unit:
            fields = f"language: DW_LANG_OpenCL, file: {file}, emissionKind: LineTablesOnly"
            self.unit = Node(module, text=f"distinct !DICompileUnit({fields})")
            module.extend_named("llvm.dbg.cu", self.unit)
            module.extend_named("llvm.module.flags", module.node(2, "Debug Info Version", 3))
        type = self.nodes[f"!DISubroutineType(types: {module.node().ref})"]
        fields = (
            f"name: {quote(function.name)}, scope: {file}, file: {file}, line: {start.line}, "
            f"type: {type.ref}, spFlags: DISPFlagDefinition, unit: {self.unit.ref}"
        )
        scope = Node(module, text=f"distinct !DISubprogram({fields})")
        function.set_metadata("dbg", scope)
        self.scopes[function], self.locations[function] = {start.file: scope}, {}

    def attachment(self, function: Function, location: Location) -> dict[str, Node]:
        """The metadata for an instruction of this function that is at this place."""
        if function not in self.scopes:
            self._start(function, location)
        file, line, column = location
        scope, scopes = function.metadata["dbg"], self.scopes[function]
        if line:
            if file not in scopes:
                fields = f"scope: {scope.ref}, file: {self._file(file)}, discriminator: 0"
                scopes[file] = self.nodes[f"!DILexicalBlockFile({fields})"]
            scope = scopes[file]
        column = column if column < (1 << 16) else 0
        text = f"!DILocation(line: {line}, column: {column}, scope: {scope.ref})"
        nodes = self.locations[function]
        if text not in nodes:
            nodes[text] = Node(self.module, text=text)
        return {"dbg": nodes[text]}

    def finish(self, function: Function) -> None:
        """In a function with locations, LLVM wants one on every call that could be inlined."""
        if "dbg" in function.metadata:
            for inst in function.each():
                if isinstance(inst, Call) and "dbg" not in inst.metadata:
                    inst.metadata = inst.metadata | self.attachment(function, Location("", 0, 0))
