"""Gives each of LLVM's debug nodes the id of an instruction.

An id is handed out when its node is first named, and its instruction is made later. So nodes may
refer to each other in any order, and in cycles.
"""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.ir.debug import Described
from spv2llvm.ir.values import Function, Node, Variable
from spv2llvm.lazy import Lazy
from spv2llvm.mapping import debug_info
from spv2llvm.mapping.debug_info import SHADER_200
from spv2llvm.spirv.module import MOST_WORDS
from spv2llvm.writer.debug.section import Operands, Section
from spv2llvm.writer.emit.symbols import Symbols

Define = Callable[["Entities", int, Described], None]
DEFINE: dict[
    str, Define
] = {}  # by a node's tag, or else its kind: defines the id that it was given
RECORDS = tuple(f"DW_TAG_{name}" for name in debug_info.COMPOSITES)
LONGEST_TEXT = MOST_WORDS - 8  # characters in one string, each of up to four bytes


def defines(*kinds: str) -> Callable[[Define], Define]:
    def register(define: Define) -> Define:
        DEFINE.update(dict.fromkeys(kinds, define))
        return define

    return register


class Entities:
    """The debug instructions of one module that stand outside its functions."""

    def __init__(self, section: Section, symbols: Symbols, units: list[Described]) -> None:
        self.section, self.symbols, self.out, self.units = section, symbols, section.out, units
        self.is_200 = section.set.name == SHADER_200
        # Whether spirv-val has to accept the result. It does not know the 200 set.
        is_theirs = self.out.target.writes_as_llvm_spirv and self.out.flavour.has_addresses
        self.is_strict = not (self.is_200 or is_theirs)
        self.described = Lazy(Described)
        self.ids = Lazy(self._start)
        self.pending: list[Node] = []
        self.sources: dict[str, int] = {}  # by path
        self.functions: dict[Node, Function] = {}  # those that are written, by their subprograms
        self.variables: dict[Node, Variable | int] = {}  # by a global: its variable, or its value
        self.owners: dict[Node, Node] = {}  # of the members

    def _start(self, node: Node) -> int:
        self.pending.append(node)
        return self.out.new_id()

    def at(self, entity: Described, key: str) -> Described | None:
        node = entity.node_at(key)
        return self.described[node] if node else None

    def listed(self, entity: Described, key: str) -> list[Described]:
        return [self.described[node] for node in entity.nodes_at(key) if node]

    def unspecified(self, name: str) -> int:
        return self.section.once("TypeBasic", {"name": name, "size": 0, "encoding": 0, "flags": 0})

    def written_as(self, type: Described | None) -> Described | None:
        """The type itself, or if SPIR-V lacks its kind, any that it is derived from."""
        for _ in range(1000):  # they may form a cycle
            if not type or self._has_instruction(type):
                return type
            type = self.at(type, "baseType")
        return None

    def type(self, type: Described | None) -> int:
        if written := self.written_as(type):
            return self.ids[written.node]
        return self.unspecified((type and type.text("name")) or debug_info.VOID)

    def _has_instruction(self, type: Described) -> bool:
        if type.kind == "DIStringType":
            return self.is_200
        return type.tag in DEFINE and type.tag not in ("DW_TAG_member", "DW_TAG_inheritance")

    def base(self, entity: Described, key: str = "baseType") -> int:
        return self.type(self.at(entity, key))

    def scope(self, scope: Described | None, unit: Described | None = None) -> int:
        """The nearest scope that SPIR-V has. A file's is the compilation unit."""
        for _ in range(1000):  # scopes may form a cycle
            if not scope:
                break
            is_plain = scope.kind in ("DICompileUnit", "DILexicalBlock", "DINamespace", "DIModule")
            is_function = scope.kind == "DISubprogram" and "unit" in scope.fields
            if is_plain or is_function or scope.tag in RECORDS:
                return self.ids[scope.node]
            scope = self.at(scope, "scope")
        return self.ids[(unit or self.units[0]).node]

    def _is_named_by_its_scope(self, entity: Described) -> bool:
        """Such as a local class that its function returns."""
        pending, seen = [self.at(entity, "scope")], set()
        while pending:
            if (each := pending.pop()) and each.node not in seen:
                seen.add(each.node)
                pending += [
                    self.at(each, key) for key in ("scope", "type", "baseType", "extraData")
                ]
                pending += self.listed(each, "types")
        return entity.node in seen

    def parent(self, entity: Described) -> int:
        """In OpenCL's set, a scope has to come before what it holds."""
        scope = self.at(entity, "scope")
        if self.section.set.is_opencl and scope and self._is_named_by_its_scope(entity):
            scope = None
        return self.scope(scope, self.at(entity, "unit"))

    def source(self, file: Described | None) -> int:
        path = file.path if file else ""
        if path not in self.sources:
            self.sources[path] = self._source(path, file)
        return self.sources[path]

    def _source(self, path: str, file: Described | None) -> int:
        section, string = self.section, self.out.string
        text = file.text("source") if file else ""
        pieces = [text[at : at + LONGEST_TEXT] for at in range(0, len(text), LONGEST_TEXT)]
        if section.set.is_opencl and len(pieces) > 1:  # it has no way to continue a text
            pieces = []
        rest = [string(piece) for piece in pieces[:1]]
        if self.is_200 and file and (digits := file.text("checksum")):
            kind = file.fields["checksumkind"].removeprefix("CSK_")
            rest[:0] = [section.number(debug_info.CHECKSUMS.index(kind)), string(digits)]
        elif self.is_200 and rest:
            rest[:0] = [section.none()] * 2
        id = section.define(self.out.new_id(), "Source", {"file": path}, rest)
        section.followers[id] = [
            section.define(self.out.new_id(), "SourceContinued", {"text": piece})
            for piece in pieces[1:]
        ]
        return id

    def flags(self, entity: Described) -> int:
        words = " ".join(entity.fields.get(key, "") for key in ("flags", "spFlags")).split()
        bits = sum(debug_info.FLAGS.get(w, 0) + debug_info.FUNCTION_FLAGS.get(w, 0) for w in words)
        bits += sum(at for at, name in enumerate(debug_info.ACCESSES) if name in words)
        return bits if self.is_200 else bits & ~debug_info.BIT_FIELD

    def common(self, entity: Described) -> Operands:
        """The operands that most instructions have. Each takes those that it needs."""
        return {
            "name": entity.text("name"),
            "linkage": entity.text("linkageName") or entity.text("identifier"),
            "source": self.source(self.at(entity, "file")),
            "line": entity.number("line"),
            "column": entity.number("column") if entity.number("line") else 0,
            "flags": self.flags(entity),
        }

    def finish(self) -> None:
        """Once all functions are written."""
        for unit in self.units:
            self.ids[unit.node]
        for node in self.pending:  # which grows meanwhile
            entity = self.described[node]
            DEFINE[entity.tag](self, self.ids[node], entity)
        self.section.write()
