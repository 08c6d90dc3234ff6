"""Debug metadata: the fields of its nodes, and source locations as `!dbg` attachments."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from spv2llvm.ir.instructions import Call
from spv2llvm.ir.text.names import quote, unquote
from spv2llvm.ir.values import Function, Inst, Module, Node, Value
from spv2llvm.lazy import Lazy

FIELD = re.compile(r'(\w+): (!?"[^"]*"|!DIExpression\([^)]*\)|[^,)]+)')
KIND = re.compile(r"(?:distinct )?!(\w*)")
LOCATION = re.compile(r"!DILocation\(line: ([1-9]\d*)(?:, column: (\d+))?, scope: !(\d+)")


class Location(NamedTuple):
    """A place in a source file."""

    file: str
    line: int
    column: int


class Described:
    """A debug node, taken apart. A field that is left out is 0, empty or None."""

    def __init__(self, node: Node) -> None:
        found = KIND.match(node.text)
        self.node, self.kind = node, found[1] if found else ""
        self.fields: dict[str, str] = dict(FIELD.findall(node.text)) if self.kind else {}
        self.tag = self.fields.get("tag", self.kind)

    def text(self, key: str) -> str:
        return unquote(self.fields.get(key, "").removeprefix("!"))

    def number(self, key: str) -> int:
        text = self.fields.get(key, "")
        return int(text) if text.removeprefix("-").isdigit() else 0

    def is_set(self, key: str) -> bool:
        return self.fields.get(key) == "true"

    def node_at(self, key: str) -> Node | None:
        ref = self.fields.get(key, "")
        return self.node.parent.metadata[int(ref[1:])] if re.fullmatch(r"!\d+", ref) else None

    def nodes_at(self, key: str) -> list[Node | None]:
        """Those in the list that this field names."""
        listed = self.node_at(key)
        return [e if isinstance(e, Node) else None for e in listed.operands] if listed else []

    @property
    def path(self) -> str:
        """Of a file."""
        name, folder = self.text("filename"), self.text("directory")
        return f"{folder}/{name}" if folder and not re.match(r"/|\w:", name) else name


def spelled(kind: str, **fields: object) -> str:
    """The text of a debug node, without the fields that are 0 or empty."""
    return f"!{kind}({', '.join([f'{key}: {value}' for key, value in fields.items() if value])})"


def register_unit(unit: Node) -> None:
    module = unit.parent
    if not module.named("llvm.dbg.cu"):
        module.extend_named("llvm.module.flags", module.node(2, "Debug Info Version", 3))
    module.extend_named("llvm.dbg.cu", unit)


def mark_inlined(insts: Iterable[Inst], call: Node) -> None:
    """Adds the location of a call to those of the instructions that take its place."""
    module = call.parent

    def inside(location: Node) -> Node:
        outer = Described(location).node_at("inlinedAt")
        own = re.sub(r", inlinedAt: !\d+|\)$", "", location.text)
        return Node(module, text=f"{own}, inlinedAt: {(moved[outer] if outer else site).ref})")

    site = Node(module, text="distinct " + call.text.removeprefix("distinct "))
    moved = Lazy(inside)
    for inst in insts:
        if "dbg" in inst.metadata:
            inst.set_metadata("dbg", moved[inst.metadata["dbg"]])


def _path(scope: Node) -> str:
    """The path of the file that a debug scope is in."""
    found = Described(scope)
    for _ in range(1000):  # scopes may form a cycle
        if not (outer := found.node_at("file") or found.node_at("scope")):
            break
        found = Described(outer)
    return found.path


def location_of(value: Value) -> Location | None:
    node = value.metadata.get("dbg")
    return location_at(node) if node else None


def location_at(node: Node) -> Location | None:
    found = LOCATION.search(node.text)
    if not found:
        return None
    line, column, number = found.groups(0)
    scope: Node = node.parent.metadata[int(number)]
    if scope.path is None:
        scope.path = _path(scope)
    return Location(scope.path, int(line), int(column))


def is_location(value: Value | Node) -> bool:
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
            register_unit(self.unit)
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
