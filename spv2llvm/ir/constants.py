"""Constants. Numbers are kept as their bits, as a Python float can change a NaN's payload."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from llvmlite import ir

from spv2llvm import limits
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.text.names import quote_bytes
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Inst, Value

FORMATS = {16: "<e", 32: "<f", 64: "<d"}
MOST_KEPT = 1 << 14  # scalars of one type


class Const(Value, ir.Constant):
    """`opname` says which kind it is, and what `detail` holds:

    int, float      the bits                 aggregate   nothing; it has `operands`
    zero            nothing                  bytes       the bytes of an array of i8
    undef, poison   nothing                  expression  an `Inst` on constants
    metadata        the text of a call's metadata argument
    """

    type: Type
    is_constant = True

    def __init__(self, opname: str, type: Type, detail: Any = None) -> None:
        self.opname, self.type, self.detail = opname, type, detail

    @property
    def constant(self) -> Any:
        if self.opname == "float":
            return real(self)
        return self.operands if self.opname == "aggregate" else self.detail

    @cached_property
    def ref(self) -> str:  # type: ignore[override]
        kind, type = self.opname, self.type
        if kind == "int":
            return ("false", "true")[self.detail] if type.width == 1 else str(signed(self))
        if kind == "float":
            return _float_text(self)
        if kind == "zero":
            return {"pointer": "null", "token": "none"}.get(type.kind, "zeroinitializer")
        if kind == "bytes":
            return "c" + quote_bytes(self.detail)
        if kind == "aggregate":
            body = ", ".join([f"{part.type.text} {part.ref}" for part in self.operands])
            if type.kind == "struct":
                return f"<{{ {body} }}>" if type.packed else f"{{ {body} }}"
            return f"<{body}>" if type.lanes else f"[{body}]"
        if kind == "expression":
            from spv2llvm.ir.text.printer import expression_text

            return expression_text(self.detail)
        return str(self.detail or kind)


def from_bits(type: Type, bits: int) -> Const:
    """An integer or a float. `bits` is cut to the type's width."""
    bits &= (1 << type.width) - 1
    made: Const | None = type.constants.get(bits)
    if made is None:
        if not type.width:
            raise TypeError(f"{type} is not a number")
        if len(type.constants) > MOST_KEPT:
            type.constants = {}
        made = type.constants[bits] = Const(type.kind, type, bits)
        if type.kind == "int":
            made.known = bits
    return made


def number(type: Type, value: float) -> Const:
    """In every lane, if the type is a vector."""
    if type.kind == "int":
        return from_bits(type, int(value))
    if type.lanes:
        return aggregate(type, [number(type.element, value)] * type.lanes)
    if type is types.BFLOAT:
        bits = number(types.FLOAT, value).detail
        return from_bits(type, bits + 0x7FFF + (bits >> 16 & 1) >> 16)
    try:
        data = struct.pack(FORMATS[type.width], float(value))
    except OverflowError:
        data = struct.pack(FORMATS[type.width], math.copysign(math.inf, value))
    return from_bits(type, int.from_bytes(data, "little"))


def i32(value: int) -> Const:
    return from_bits(types.I32, value)


def i64(value: int) -> Const:
    return from_bits(types.I64, value)


def zero(type: Type) -> Const:
    if type.width:
        return from_bits(type, 0)
    made = Const("zero", type)
    if type.scalar.kind == "int":
        made.known = 0
    return made


def undef(type: Type) -> Const:
    return Const("undef", type)


def poison(type: Type) -> Const:
    return Const("poison", type)


def aggregate(type: Type, parts: Sequence[Value]) -> Const:
    made = Const("aggregate", type)
    made.operands = list(parts)
    if type.lanes and all(part is parts[0] for part in parts):
        made.known = parts[0].known
    return made


def vector_of(element: Type, values: Sequence[float]) -> Const:
    return aggregate(types.vector(element, len(values)), [number(element, v) for v in values])


def string(data: bytes) -> Const:
    return Const("bytes", types.array(types.I8, len(data)), data)


def expression(inst: Inst) -> Const:
    return Const("expression", inst.type, inst)


def signed(constant: Value) -> int:
    value, width = constant.known, constant.type.scalar.width
    if value is None:
        raise TypeError("not an integer constant")
    return value - (1 << width) if value >> width - 1 else value


def real(constant: Value) -> float:
    bits, width = constant.detail, constant.type.width
    if constant.type is types.BFLOAT:
        bits, width = bits << 16, 32
    return float(struct.unpack(FORMATS[width], bits.to_bytes(width // 8, "little"))[0])


def is_literal(value: Value) -> bool:
    """Whether `part` can take this value apart."""
    return value.opname in ("aggregate", "zero", "undef", "poison", "bytes")


def part(constant: Value, index: int) -> Value:
    type = constant.type.member(index)
    if constant.opname == "aggregate":
        found: Value = constant.operands[index]
        return found
    if constant.opname == "bytes":
        return from_bits(type, constant.detail[index])
    return zero(type) if constant.opname == "zero" else Const(constant.opname, type)


def parts(constant: Value) -> list[Value]:
    return [part(constant, index) for index in members(constant.type)]


def members(type: Type) -> range:
    """The indices of a value that is about to be taken apart."""
    if type.size > limits.VALUE_ELEMENTS:
        check_size(type)
    return range(type.size)


def check_size(type: Type, limit: int = limits.VALUE_ELEMENTS) -> None:
    """Before work that visits every scalar, at whatever depth."""
    if type.leaves > limit:
        raise UnsupportedError(f"a value of {type.leaves} elements is past the limit of {limit}")


def _float_text(constant: Const) -> str:
    bits, type = constant.detail, constant.type
    if type.width == 16:
        return f"0x{'H' if type is types.HALF else 'R'}{bits:04X}"
    value = real(constant)
    if math.isfinite(value) and float(f"{value:e}") == value:
        return f"{value:e}"
    if type.width == 32 and math.isnan(value):
        bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    elif type.width == 32:
        bits = int.from_bytes(struct.pack("<d", value), "little")
    return f"0x{bits:016X}"


TRUE, FALSE = from_bits(types.I1, 1), from_bits(types.I1, 0)
