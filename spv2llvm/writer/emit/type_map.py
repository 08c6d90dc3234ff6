"""The SPIR-V type that stands for each LLVM type."""

from __future__ import annotations

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.types import Struct, Type
from spv2llvm.ir.values import Module
from spv2llvm.mapping import storage
from spv2llvm.mapping.declarations import DECLARATIONS, Decl, Decoder
from spv2llvm.mapping.memory import Layouts, Memory
from spv2llvm.mapping.types import DECLARED, ValueTypes, opaque_declaration
from spv2llvm.spirv.grammar import DECORATION, STORAGE
from spv2llvm.writer.flavour import Flavour
from spv2llvm.writer.instructions import PHYSICAL


class TypeMap:
    """Gives types as declarations. It is `Output` that gives them ids and writes them."""

    def __init__(self, module: Module, flavour: Flavour, has_address_pairs: bool) -> None:
        self.flavour = flavour
        self.has_address_pairs = has_address_pairs  # whether a buffer's address is two words
        self.decoder = Decoder(module)
        self.value_types = ValueTypes(Module(module.triple, module.data_layout), self._listed_index)
        self.layouts = Layouts(self.value_types)
        self.decls: dict[Type, Decl] = {}
        # A kernel's globals cannot be in Function storage. If LLVM has some in address space 0,
        # or casts a global pointer to it, that space stands for Generic.
        self.zero_is_generic = False

    def _listed_index(self, decl: Decl) -> int:
        if decl not in self.decoder.listed:
            self.decoder.listed.append(decl)
        return self.decoder.listed.index(decl)

    def word_decl(self, value: int) -> Decl:
        return Decl("Constant", self.decl(types.I32), value & 0xFFFFFFFF)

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
