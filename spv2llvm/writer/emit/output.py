"""The module that is being written: its ids, its sections, and its types and constants."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from typing import Any, Final

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.ir import types
from spv2llvm.ir.constants import Float
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Module
from spv2llvm.lazy import Lazy, remembered
from spv2llvm.mapping.declarations import Decl, Decoration, first
from spv2llvm.mapping.entries import MODE, MODES
from spv2llvm.spirv.grammar import DECORATION, MASKS, OP, STORAGE, is_enumeration
from spv2llvm.spirv.module import Instruction, instruction, pack_string
from spv2llvm.spirv.operands import Context, Operand, Source, enumerants, pack
from spv2llvm.writer.capabilities import type_needs
from spv2llvm.writer.capabilities.requirements import Requirements
from spv2llvm.writer.emit.type_map import TypeMap
from spv2llvm.writer.flavour import Flavour
from spv2llvm.writer.target import Target

WORD_PAIR: Final = types.vector(types.I32, 2)
SECTIONS: Final = ("imports", "modes", "strings", "names", "decorations", "declarations", "notes")


class Listed(Source):
    """Operands that are already apart. `convert` makes each a word or a string."""

    def __init__(self, values: Sequence[Any], convert: Callable[[str, Any], Any]) -> None:
        super().__init__(Context())
        self.rest, self.convert = list(reversed(values)), convert

    def more(self) -> bool:
        return bool(self.rest)

    def take(self, kind: str) -> Any:
        return self.convert(kind, self.rest.pop())


class Output(TypeMap):
    """Hands out ids, and declares each type and constant once."""

    def __init__(self, module: Module, target: Target, flavour: Flavour) -> None:
        self.module, self.target = module, target
        self.needs = Requirements(module, target)
        super().__init__(module, flavour, not flavour.has_addresses and self.needs.lacked("Int64"))
        # Whether each float operation states its own fast-math mode.
        self.has_float_controls = (
            flavour.marks_each_contraction and "FloatControls2" in self.needs.stated
        )
        self.sections: dict[str, list[Instruction]] = {name: [] for name in SECTIONS}
        self.bodies: dict[Function, array[int]] = {}
        self.processes: list[str] = []  # for OpModuleProcessed, if the version has it
        self.bound = 1
        self.opcodes = Lazy(self._opcode)
        self.made: dict[tuple[Any, ...], int] = {}
        self.ids: dict[Decl, int] = {}
        self.spans_workgroup = False  # whether some cooperative matrix does
        self.decorations = Lazy(self._decoration)
        self.string = remembered(self._string)
        self.type = remembered(self._type)
        # Structs, with the pointers that wait for each.
        self.in_progress: dict[Decl, list[Decl]] = {}

    def _opcode(self, name: str) -> int:
        self.needs.need(OP.by_name[name], f"Op{name}")
        return OP[name]

    def new_id(self) -> int:
        self.bound += 1
        return self.bound - 1

    def new_ids(self, count: int) -> range:
        self.bound += count
        return range(self.bound - count, self.bound)

    def add(self, section: str, name: str, words: Sequence[int]) -> None:
        self.sections[section].append(instruction(self.opcodes[name], words))

    def once(self, section: str, name: str, words: Sequence[int], type: Sequence[int] = ()) -> int:
        """The id of this instruction, which is added unless an equal one is there."""
        key = (name, *type, *words)
        if key not in self.made:
            self.made[key] = self.new_id()
            self.add(section, name, [*type, self.made[key], *words])
        return self.made[key]

    def _string(self, text: str) -> int:
        return self.once("strings", "String", pack_string(text))

    def imported(self, name: str) -> int:
        if name.startswith(("SPV_", "NonSemantic.")):
            self.needs.extension(
                name if name.startswith("SPV_") else "SPV_KHR_non_semantic_info", name
            )
        return self.once("imports", "ExtInstImport", pack_string(name))

    def name(self, id: int, text: str) -> None:
        if text:
            self.add("names", "Name", [id, *pack_string(text[:4096])])

    def operands(
        self,
        kinds: Sequence[str],
        values: Sequence[Any],
        convert: Callable[[str, Any], Any] | None = None,
    ) -> list[Operand]:
        """Sorts values by the grammar, and notes what their enumerants need."""
        source = Listed(values, convert or self._operand)
        found = source.walk(kinds)
        if source.more():
            raise UnsupportedError("there are more operands than SPIR-V has for this")
        for kind, value in found:
            if is_enumeration(kind):
                named = enumerants(kind, value)
                if len(named) < (value.bit_count() if kind in MASKS else 1):
                    raise UnsupportedError(f"the {kind} {value} is not in the SPIR-V grammar")
                for entry in named:
                    self.needs.need(entry, f"the {kind} {entry.name}")
        return found

    def _operand(self, kind: str, value: Any) -> Any:
        if isinstance(value, Decl):
            return self.declare(value)
        if kind.startswith("Id"):
            return self.word(value) if isinstance(value, int) else self.type(value.type)
        if isinstance(value, Float):
            value = value.bits
        return value if isinstance(value, str) else value & 0xFFFFFFFF

    def _decoration(self, decoration: Decoration) -> tuple[str, list[int]]:
        """The suffix of the OpDecorate that it needs ("", "Id" or "String"), and its words."""
        name = DECORATION.name(decoration[0])
        try:
            found = self.operands(["Decoration"], decoration)
        except Error as error:
            raise located(error, f"the decoration {name}") from None
        kinds = {kind for kind, _ in found[1:]}
        if kinds == {"LiteralString"}:
            return "String", pack(found)
        return "Id" if any(kind.startswith("Id") for kind in kinds) else "", pack(found)

    def decorate(self, id: int, decoration: Decoration, member: int | None = None) -> None:
        suffix, words = self.decorations[decoration]
        if member is None:
            self.add("decorations", "Decorate" + suffix, [id, *words])
        else:
            name = "MemberDecorate" + suffix.replace("Id", "IdEXT")
            self.add("decorations", name, [id, member, *words])

    def decorate_all(self, id: int, decorations: Sequence[Decoration]) -> None:
        """Adds decorations that come from metadata, where one may be repeated."""
        for decoration in dict.fromkeys(decorations):
            self.decorate(id, decoration)

    def mark(self, id: int, name: str, *operands: Any) -> None:
        self.decorate(id, (DECORATION[name], *operands))

    # Types and constants

    def word(self, value: int) -> int:
        return self.once("declarations", "Constant", [value & 0xFFFFFFFF], [self.type(types.I32)])

    def _type(self, type: Type) -> int:
        return self.declare(self.decl(type))

    def pointer(self, storage: str, pointee: int) -> int:
        key = ("TypePointer", STORAGE[storage], pointee)
        if key not in self.made:
            self.needs.need(STORAGE.by_name[storage], f"the storage class {storage}")
        return self.made.get(key) or self.once("declarations", "TypePointer", key[1:])

    def declare(self, decl: Decl) -> int:
        if decl in self.ids:
            return self.ids[decl]
        if decl.op == "TypePointer" and (waited := self._unfinished(decl.element)):
            self.ids[decl] = self.new_id()
            self.add("declarations", "TypeForwardPointer", [self.ids[decl], decl.operands[0]])
            self.in_progress[waited].append(decl)
            return self.ids[decl]
        if decl.op == "TypeStruct":
            self.in_progress[decl] = []
        self._define(decl)
        for pointer in self.in_progress.pop(decl, ()):
            self._define(pointer)
        return self.ids[decl]

    def _unfinished(self, decl: Decl) -> Decl | None:
        """The outermost struct that is being declared and that this type needs."""
        needed, pending = set(), [decl] * bool(self.in_progress)
        while pending:
            each = pending.pop()
            if each not in needed and each.op != "TypePointer":
                needed.add(each)
                pending += [
                    part
                    for part in each.operands
                    if isinstance(part, Decl) and part not in self.ids
                ]
        return next((each for each in self.in_progress if each in needed), None)

    def _declare_local_size(self) -> None:
        """Its constants have to come before a cooperative matrix of Workgroup scope."""
        for node in self.module.named(MODES):
            _, mode, *operands = self.decoder.tuple(node)
            for each in operands if mode == MODE["LocalSizeId"] else ():
                self._operand("IdRef", each)

    def _define(self, decl: Decl) -> None:
        if decl.op == "TypeVector" and decl.operands[1] == 1:  # which only an id can say
            self.ids[decl] = self.declare(Decl("TypeVectorIdEXT", decl.element, self.word_decl(1)))
            return
        if type_needs.spans_workgroup(decl):
            self._declare_local_size()
        entry, is_announced = OP.by_name[decl.op], decl in self.ids
        if decl.op in ("Constant", "SpecConstant"):
            words = [self.declare(decl.operands[0]), *decl.operands[1:]]
        else:
            words = pack(
                self.operands(
                    [kind for kind in entry.operands if kind != "IdResult"], decl.operands
                )
            )
        if decl in self.ids and not is_announced:  # its operands led back to it
            return
        notes: list[tuple[int | None, Decoration]] = [(None, each) for each in decl.decorations]
        notes += [(m, each) for m in decl.members for each in decl.members[m]]
        key: tuple[Any, ...] = (decl.op, *words, *[decl.name] * (decl.op == "TypeStruct"))
        for member, decoration in notes:  # an id in one is declared before what it decorates
            key += (f"member {member}", *self.decorations[decoration][1])
        if first(decl.decorations, "SpecId") is not None:
            key = ("SpecId", first(decl.decorations, "SpecId"), words[0])
        if key in self.made and decl not in self.ids:
            self.ids[decl] = self.made[key]
            return
        id = self.ids[decl] if decl in self.ids else self.new_id()
        self.made[key] = self.ids[decl] = id
        type_needs.check(decl)
        self.spans_workgroup |= type_needs.spans_workgroup(decl)
        self.add("declarations", decl.op, [*words[: entry.has_type], id, *words[entry.has_type :]])
        type_needs.note(decl, self.needs, self.flavour)
        self.name(id, decl.name * (decl.op != "TypeOpaque"))
        for at, text in decl.member_names.items():
            self.add("names", "MemberName", [id, at, *pack_string(text)])
        for member, decoration in notes:
            self.decorate(id, decoration, member)

    def composite(self, name: str, type: int, parts: list[int]) -> int:
        return self.once("declarations", name, parts, [type])
