"""The module that is being written: its ids, its sections, and its types and constants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from spv2llvm.errors import Error, InvalidModuleError, UnsupportedError, located
from spv2llvm.ir import types
from spv2llvm.ir.types import Struct, Type
from spv2llvm.ir.values import Function, Module
from spv2llvm.lazy import Lazy, remembered
from spv2llvm.mapping import storage
from spv2llvm.mapping.declarations import DECLARATIONS, Decl, Decoder, Decoration, first
from spv2llvm.mapping.entries import MODE, MODES
from spv2llvm.mapping.memory import Layouts, Memory
from spv2llvm.mapping.types import DECLARED, ValueTypes, opaque_declaration
from spv2llvm.spirv.grammar import DECORATION, MASKS, OP, STORAGE, is_enumeration
from spv2llvm.spirv.module import Instruction, instruction, pack_string
from spv2llvm.spirv.operands import Context, Operand, Source, enumerants, pack
from spv2llvm.writer.capabilities import type_needs
from spv2llvm.writer.capabilities.requirements import Requirements
from spv2llvm.writer.flavour import Flavour
from spv2llvm.writer.instructions import PHYSICAL
from spv2llvm.writer.target import Target

WORD_PAIR = types.vector(types.I32, 2)
SECTIONS = ("imports", "modes", "strings", "names", "decorations", "declarations")
CACHE_CONTROLS = {DECORATION["CacheControlLoadINTEL"], DECORATION["CacheControlStoreINTEL"]}


class Listed(Source):
    """Operands that are already apart. `convert` makes each a word or a string."""

    def __init__(self, values: Sequence[Any], convert: Callable[[str, Any], Any]) -> None:
        super().__init__(Context())
        self.rest, self.convert = list(reversed(values)), convert

    def more(self) -> bool:
        return bool(self.rest)

    def take(self, kind: str) -> Any:
        return self.convert(kind, self.rest.pop())


class Output:
    """Hands out ids, and declares each type and constant once."""

    def __init__(self, module: Module, target: Target, flavour: Flavour) -> None:
        self.module, self.target, self.flavour = module, target, flavour
        self.needs = Requirements(module, target)
        # Whether a buffer's address is kept in two words, as the original had no 64-bit integers.
        self.has_address_pairs = not flavour.has_addresses and self.needs.lacked("Int64")
        # Whether each float operation states its own fast-math mode.
        self.has_float_controls = (
            flavour.marks_each_contraction and "FloatControls2" in self.needs.stated
        )
        self.decoder = Decoder(module)
        self.value_types = ValueTypes(Module(module.triple, module.data_layout), self._listed_index)
        self.layouts = Layouts(self.value_types)
        self.sections: dict[str, list[Instruction]] = {name: [] for name in SECTIONS}
        self.bodies: dict[Function, list[int]] = {}
        self.bound = 1
        self.opcodes = Lazy(self._opcode)
        self.made: dict[tuple[Any, ...], int] = {}
        self.ids: dict[Decl, int] = {}
        self.spans_workgroup = False  # whether some cooperative matrix does
        self.decorations = Lazy(self._decoration)
        self.decls: dict[Type, Decl] = {}
        self.string = remembered(self._string)
        self.type = remembered(self._type)
        # Structs, with the pointers that wait for each.
        self.in_progress: dict[Decl, list[Decl]] = {}
        # A kernel's globals cannot be in Function storage. If LLVM has some in address space 0,
        # that space stands for Generic.
        self.zero_is_generic = False

    def _listed_index(self, decl: Decl) -> int:
        if decl not in self.decoder.listed:
            self.decoder.listed.append(decl)
        return self.decoder.listed.index(decl)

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
        if isinstance(value, str) != (kind == "LiteralString"):
            value = value.bits  # of a float
        return value if isinstance(value, str) else value & 0xFFFFFFFF

    def _decoration(self, decoration: Decoration) -> tuple[str, list[int]]:
        """The suffix of the OpDecorate that it needs ("", "Id" or "String"), and its words."""
        name = DECORATION.name(decoration[0])
        if name in ("HostAccessINTEL", "InitModeALTERA"):
            raise UnsupportedError(f"spirv-val accepts no module with the decoration {name}")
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
        seen = set()
        for decoration in dict.fromkeys(decorations):
            if decoration[0] in seen and decoration[0] in CACHE_CONTROLS:
                name = DECORATION.name(decoration[0])
                raise UnsupportedError(f"spirv-val accepts only one {name} on a pointer")
            seen.add(decoration[0])
            self.decorate(id, decoration)

    def mark(self, id: int, name: str, *operands: Any) -> None:
        self.decorate(id, (DECORATION[name], *operands))

    # Types and constants

    def word_decl(self, value: int) -> Decl:
        return Decl("Constant", self.decl(types.I32), value & 0xFFFFFFFF)

    def word(self, value: int) -> int:
        return self.once("declarations", "Constant", [value & 0xFFFFFFFF], [self.type(types.I32)])

    def storage(self, type: Type) -> str:
        return (
            "Generic"
            if self.zero_is_generic and not type.addrspace
            else storage.storage_class(type.addrspace)
        )

    def decl(self, type: Type) -> Decl:
        """What stands for an LLVM type: integers are unsigned, and pointers point at bytes."""
        if type not in self.decls:
            self.decls[type] = made = self._decl(type)
            self.value_types.known.setdefault(made, type)
        return self.decls[type]

    def _decl(self, type: Type) -> Decl:
        kind = type.kind
        if kind == "void" or type is types.I1:
            return Decl("TypeVoid" if kind == "void" else "TypeBool")
        if type is PHYSICAL and self.has_address_pairs:
            return Decl("TypeVector", self.decl(types.I32), 2)
        if kind == "int" or type is PHYSICAL:  # a buffer's address is kept as a number
            return Decl("TypeInt", type.width or 64, 0)
        if kind == "float":
            return Decl("TypeFloat", type.width, *[0] * (type is types.BFLOAT))
        if kind == "vector":
            return Decl("TypeVector", self.decl(type.element), type.lanes)
        if kind == "array":
            length = self.word_decl(max(type.count, 1))
            if type.count >> 32:
                length = Decl(
                    "Constant", self.decl(types.I64), type.count & 0xFFFFFFFF, type.count >> 32
                )
            return Decl("TypeArray", self.decl(type.element), length)
        if kind == "struct":
            made = (
                Decl("TypeOpaque", type.name)
                if isinstance(type, Struct) and type.opaque
                else Decl("TypeStruct", *map(self.decl, type.fields))
            )
            made.name, made.decorations = (
                type.name,
                [(DECORATION["CPacked"],)] * (type.packed and self.flavour.has_addresses),
            )
            return made
        if kind == "pointer" and self.flavour.has_addresses:
            return Decl("TypePointer", STORAGE[self.storage(type)], self.decl(types.I8))
        if kind == "function":
            return Decl("TypeFunction", *map(self.decl, (type.return_type, *type.fields)))
        if type.name == DECLARED:
            return self.listed(type.numbers[0] if type.numbers else None, is_type=True)
        if kind == "target":
            return opaque_declaration(type, self.decl, self.word_decl)
        raise UnsupportedError(
            f"a value of the type {type} has no SPIR-V form in a {self.flavour.name}"
        )

    def listed(self, index: int | None, is_type: bool) -> Decl:
        """The type or the constant that the IR names by its place in `!spirv.Declarations`."""
        listed = self.decoder.listed
        if index is None or index >= len(listed) or listed[index].op.startswith("Type") != is_type:
            what = "type" if is_type else "constant"
            raise InvalidModuleError(f"!{DECLARATIONS} has no {what} at the place {index}")
        return listed[index]

    def untyped_view(self, type: Type, is_whole: bool, storage: str) -> Memory:
        """How to index an untyped pointer: as the accessed type, or an array of its scalars."""
        if is_whole and not type.is_aggregate:
            return self.layouts.stored(self.decl(type), storage)
        element = type if type.kind == "target" else types.I32 if type.is_aggregate else type.scalar
        view = Decl("TypeRuntimeArray", self.decl(element))
        view.decorations = [(DECORATION["ArrayStride"], self.layouts.data.size(element))]
        return self.layouts.stored(view, storage)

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
