"""Constants. Numbers are kept as their bits, as a Python float can change a NaN's payload."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Final

from spv2llvm import limits
from spv2llvm.compiled import mypyc_attr
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.instructions import Gep
from spv2llvm.ir.text.names import quote_bytes
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import MOST_KEPT, Inst, Integer, Value, integer

FORMATS: Final = {16: "<e", 32: "<f", 64: "<d"}


@mypyc_attr(allow_interpreted_subclasses=True)
class Const(Value):
    """A constant that is no integer and no global."""

    is_constant = True


class Float(Const):
    """A floating-point constant."""

    def __init__(self, type: Type, bits: int) -> None:
        self.type, self.bits = type, bits

    @property
    def real(self) -> float:
        bits, width = self.bits, self.type.width
        if self.type is types.BFLOAT:
            bits, width = bits << 16, 32
        return float(struct.unpack(FORMATS[width], bits.to_bytes(width // 8, "little"))[0])

    def spell(self) -> str:
        bits, type = self.bits, self.type
        if type.width == 16:
            return f"0x{'H' if type is types.HALF else 'R'}{bits:04X}"
        value = self.real
        if math.isfinite(value) and float(decimal := f"{value:e}") == value:
            return decimal
        if type.width == 32 and math.isnan(value):  # LLVM spells a float as the equal double
            bits = ((bits >> 31) << 63) | (0x7FF << 52) | ((bits & 0x7FFFFF) << 29)
        elif type.width == 32:
            bits = int.from_bytes(struct.pack("<d", value), "little")
        return f"0x{bits:016X}"


Number = Integer | Float
NUMBERS: Final = (Integer, Float)  # for `isinstance`


@mypyc_attr(allow_interpreted_subclasses=True)
class Blank(Const):
    """A constant of any type in which every part is alike: zero, undef or poison."""

    def __init__(self, type: Type) -> None:
        self.type = type

    def of_type(self, type: Type) -> Value:
        """The same kind of constant in another type."""
        return self.__class__(type)


class Zero(Blank):
    """A null pointer, or a composite of zeros. A number that is zero is a plain number."""

    def __init__(self, type: Type) -> None:
        self.type = type
        if type.scalar.kind == "int":
            self.known = 0

    def of_type(self, type: Type) -> Value:
        return zero(type)

    def spell(self) -> str:
        return {"pointer": "null", "token": "none"}.get(self.type.kind, "zeroinitializer")


@mypyc_attr(allow_interpreted_subclasses=True)
class Undefined(Blank):
    """`undef` or `poison`."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Undef(Undefined):
    """Any value, which may differ at each use."""

    def spell(self) -> str:
        return "undef"


class Poison(Undefined):
    """A value that makes poison of what is computed from it."""

    def spell(self) -> str:
        return "poison"


class Aggregate(Const):
    """A vector, an array or a struct. Its operands are its members."""

    def __init__(self, type: Type, members: Sequence[Value]) -> None:
        self.type, self.operands = type, list(members)
        if type.lanes and all(each is members[0] for each in members):
            self.known = members[0].known

    def spell(self) -> str:
        body = _typed(self.operands)
        if self.type.kind == "struct":
            return f"<{{ {body} }}>" if self.type.packed else f"{{ {body} }}"
        return f"<{body}>" if self.type.lanes else f"[{body}]"


class Bytes(Const):
    """An array of i8."""

    def __init__(self, data: bytes) -> None:
        self.type, self.data = types.array(types.I8, len(data)), data

    def spell(self) -> str:
        return "c" + quote_bytes(self.data)


class Expression(Const):
    """An instruction on constants. The two share one list of operands."""

    def __init__(self, inst: Inst) -> None:
        self.type, self.operands, self.inst = inst.type, inst.operands, inst

    def spell(self) -> str:
        inst, operands = self.inst, _typed(self.operands)
        if inst.opcode in op.CASTS:
            return f"{inst.opcode.name} ({operands} to {inst.type.text})"
        if isinstance(inst, Gep):
            operands = f"{inst.source.text}, {operands}"
        return f"{' '.join([inst.opcode.name, *inst.flags])} ({operands})"


class MetadataArgument(Const):
    """An argument of an intrinsic that is metadata, kept as its text."""

    def __init__(self, text: str) -> None:
        self.type, self.text = types.METADATA, text

    def spell(self) -> str:
        return self.text


LITERALS: Final = (Aggregate, Blank, Bytes)  # the constants that `part` can take apart


def _typed(values: Sequence[Value]) -> str:
    return ", ".join([f"{value.type.text} {value.ref}" for value in values])


def from_bits(type: Type, bits: int) -> Number:
    """An integer or a float. `bits` is cut to the type's width."""
    if type.kind == "int":
        return integer(type, bits)
    if not type.width:
        raise TypeError(f"{type} is not a number")
    bits &= (1 << type.width) - 1
    made: Float | None = type.constants.get(bits)
    if made is None:
        if len(type.constants) > MOST_KEPT:
            type.constants = {}
        made = type.constants[bits] = Float(type, bits)
    return made


def _float_bits(width: int, value: int | float) -> int:
    try:
        data = struct.pack(FORMATS[width], float(value))
    except OverflowError:
        data = struct.pack(FORMATS[width], math.copysign(math.inf, value))
    return int.from_bytes(data, "little")


def number(type: Type, value: int | float) -> Value:
    """In every lane, if the type is a vector."""
    if type.kind == "int":
        return integer(type, int(value))
    if type.lanes:
        return Aggregate(type, [number(type.element, value)] * type.lanes)
    if type is types.BFLOAT:  # the upper half of a float, rounded to the nearest even
        bits = _float_bits(32, value)
        return from_bits(type, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)
    return from_bits(type, _float_bits(type.width, value))


def i32(value: int) -> Integer:
    return integer(types.I32, value)


def i64(value: int) -> Integer:
    return integer(types.I64, value)


def zero(type: Type) -> Value:
    return from_bits(type, 0) if type.width else Zero(type)


def vector_of(element: Type, values: Sequence[int | float]) -> Aggregate:
    return Aggregate(types.vector(element, len(values)), [number(element, v) for v in values])


def signed(constant: Value) -> int:
    """The value of an integer constant, read as signed."""
    value, width = constant.known, constant.type.scalar.width
    if value is None:
        raise TypeError("not an integer constant")
    return value - (1 << width) if value >> (width - 1) else value


def is_literal(value: Value) -> bool:
    """Whether `part` can take this value apart."""
    return isinstance(value, LITERALS)


def part(literal: Value, index: int) -> Value:
    if isinstance(literal, Blank):
        return literal.of_type(literal.type.member(index))
    if isinstance(literal, Bytes):
        return integer(types.I8, literal.data[index])
    return literal.operands[index]


def parts(literal: Value) -> list[Value]:
    return [part(literal, index) for index in members(literal.type)]


def members(type: Type) -> range:
    """The indices of a value that is about to be taken apart."""
    if type.size > limits.VALUE_ELEMENTS:
        check_size(type)
    return range(type.size)


def check_size(type: Type, limit: int = limits.VALUE_ELEMENTS) -> None:
    """Called before work that visits every scalar, at whatever depth."""
    if type.leaves > limit:
        raise UnsupportedError(f"a value of {type.leaves} elements is past the limit of {limit}")


TRUE, FALSE = integer(types.I1, 1), integer(types.I1, 0)


def is_safe_divisor(divisor: Value, signed: bool) -> bool:
    """Whether it is a constant by which any number can be divided."""
    lanes = divisor.operands if isinstance(divisor, Aggregate) else [divisor]
    risky = (None, 0, (1 << divisor.type.scalar.width) - 1 if signed else 0)
    return all(lane.known not in risky for lane in lanes)
