"""The LLVM type of each SPIR-V type, as a value. `memory` has the same in storage."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.errors import InvalidModuleError, UnsupportedError, located
from spv2llvm.ir import types
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Module
from spv2llvm.mapping.declarations import POINTER_TYPES, Decl, has
from spv2llvm.mapping.storage import address_space
from spv2llvm.spirv.grammar import OP, table

DECLARED = "spirv.Declared"  # a type that LLVM cannot spell, by its place in the declarations
ENCODING = table("FPEncoding")
# The floats that LLVM holds in the low bits of an i8: by short name, the width and encoding.
SMALL_FLOATS = {
    "E4M3": (8, ENCODING["Float8E4M3EXT"]), "E5M2": (8, ENCODING["Float8E5M2EXT"]),
    "E2M3": (6, ENCODING["Float6E2M3EXT"]), "E3M2": (6, ENCODING["Float6E3M2EXT"]),
    "E2M1": (4, ENCODING["Float4E2M1EXT"]), "E8M0": (8, ENCODING["Float8UnsignedE8M0EXT"]),
    "MXInt8": (8, ENCODING["MXInt8EXT"]),
}  # fmt: skip
SMALL_FLOAT_NAMES = {operands: name for name, operands in SMALL_FLOATS.items()}


def small_float(decl: Decl) -> str:
    """The short name of its scalars, if they are floats of 8 bits or fewer."""
    scalar = decl.scalar
    if scalar.op != "TypeFloat":
        return ""
    return SMALL_FLOAT_NAMES.get((scalar.operands[0], scalar.operands[-1]), "")


class ValueTypes:
    """Makes each declaration's LLVM type once. `index` numbers those that LLVM cannot spell."""

    def __init__(self, module: Module, index: Callable[[Decl], int]) -> None:
        self.module, self.index = module, index
        self.known: dict[Decl, Type] = {}

    def of(self, decl: Decl) -> Type:
        if decl not in self.known:
            self.known[decl] = self._make(decl)
        return self.known[decl]

    def _make(self, decl: Decl) -> Type:
        op, operands = decl.op, decl.operands
        if op in ("TypeVoid", "TypeBool"):
            return types.VOID if op == "TypeVoid" else types.I1
        if op == "TypeInt":
            return types.integer(operands[0])
        if op == "TypeFloat" and small_float(decl):
            return types.I8
        if op == "TypeFloat":
            if operands[0] not in types.FLOATS or operands[1:] not in ([], [0]):
                raise UnsupportedError(f"a float of {operands[0]} bits in this encoding")
            return types.BFLOAT if operands[1:] else types.FLOATS[operands[0]]
        if op in POINTER_TYPES:
            return types.pointer(address_space(operands[0]))
        if op == "TypeFunction":
            return types.function(self.of(operands[0]), [self.of(each) for each in operands[1:]])
        if op == "TypeOpaque":
            return self.module.struct(operands[0])
        if op == "TypeStruct":
            return self.struct(decl, [self.of(member) for member in operands])
        if op == "TypeVector":
            return types.vector(self.of(decl.element), operands[1])
        count = element_count(decl)
        if count is not None:
            return types.array(self.of(decl.element), count)
        if not decl.is_type:
            raise InvalidModuleError(f"an Op{op} stands where a type is needed")
        return self._opaque(decl) or types.target(DECLARED, [], [self.index(decl)])

    def struct(self, decl: Decl, fields: list[Type], packed: bool = False) -> Type:
        packed |= has(decl.decorations, "CPacked")
        if not decl.name:
            return types.struct(fields, packed)
        made = self.module.struct(decl.name)
        made.define(fields, packed)
        return made

    def _opaque(self, decl: Decl) -> Type | None:
        """A target type, if one can say everything. Type operands become its type parameters."""
        name = decl.op.removeprefix("Type")
        if name in ("SampledImage", "VmeImageINTEL"):
            decl = decl.operands[0]
        parts = [each for each in decl.operands if isinstance(each, Decl) and each.is_type]
        numbers = [
            each if isinstance(each, int) else each.known for each in decl.operands[len(parts) :]
        ]
        if None in numbers or decl.decorations or any(map(small_float, parts)):
            return None
        is_signed = any(part.is_signed for part in parts)
        if is_signed and name.endswith("NV"):
            return None
        if is_signed and decl.op == "TypeImage":
            name = "Signed" + name
        return types.target(f"spirv.{name}", [self.of(p) for p in parts], [n or 0 for n in numbers])


def element_count(decl: Decl) -> int | None:
    """None unless this is a composite of one element type, whose length is settled."""
    if decl.op == "TypeRuntimeArray":
        return 0
    if decl.op in ("TypeVector", "TypeMatrix"):
        return int(decl.operands[1])
    count: int | None = decl.operands[1].known if decl.op == "TypeArray" else None
    return count


def opaque_declaration(type: Type, of: Callable[[Type], Decl], word: Callable[[int], Decl]) -> Decl:
    """The reverse of `ValueTypes._opaque`. `word` makes a 32-bit constant."""
    name = type.name.removeprefix("spirv.").removeprefix("Signed")
    if name in ("SampledImage", "VmeImageINTEL"):
        image = types.target(type.name.replace(name, "Image"), type.fields, type.numbers)
        return Decl("Type" + name, of(image))
    entry = OP.by_name.get("Type" + name)
    if not entry or not entry.has_result or not type.name.startswith("spirv."):
        raise UnsupportedError(f"the type {type} has no SPIR-V form")
    parts = [of(field) for field in type.fields]
    if type.name == "spirv.SignedImage" and type.fields:
        parts = [Decl("TypeInt", type.fields[0].width, 1)]
    kinds = entry.arguments[len(parts) :]
    kinds += kinds[-1:] * len(type.numbers)
    numbers = [word(n) if kind.startswith("Id") else n for kind, n in zip(kinds, type.numbers)]
    if name == "TensorViewNV" and numbers[1:]:  # whose HasDimensions is a bool
        numbers[1] = Decl("ConstantTrue" if type.numbers[1] else "ConstantFalse", of(types.I1))
    made = Decl(entry.name, *parts, *numbers)
    try:
        made.check_kinds()
        made.check()
    except InvalidModuleError as error:
        raise located(error, f"the type {type}") from None
    return made
