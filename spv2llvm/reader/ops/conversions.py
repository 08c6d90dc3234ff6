"""Conversions between numbers, and between pointers."""

from __future__ import annotations

import math

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr, repacked
from spv2llvm.ir.types import I8, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.declarations import Decl, has
from spv2llvm.mapping.types import small_float
from spv2llvm.reader.checks import (
    FLOATS,
    INTEGER,
    INTEGERS,
    NUMBERS,
    NUMBERS_OR_POINTERS,
    POINTERS,
    require,
)
from spv2llvm.reader.context import Body, by_opcode, reads
from spv2llvm.reader.ops import generic
from spv2llvm.reader.undefined import frozen, is_below
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction

BETWEEN_SPACES = (
    "PtrCastToGeneric", "GenericCastToPtr", "PtrCastToCrossWorkgroupALTERA",
    "CrossWorkgroupCastToPtrALTERA",
)  # fmt: skip
CASTS = by_opcode(opcodes.CASTS | dict.fromkeys(BETWEEN_SPACES, op.ADDRSPACECAST))
# By opcode: what the operand must be, and what the result must be.
SIGNATURES = by_opcode({
    **dict.fromkeys(("ConvertFToU", "ConvertFToS"), (FLOATS, INTEGERS)),
    **dict.fromkeys(("ConvertUToF", "ConvertSToF"), (INTEGERS, FLOATS)),
    **dict.fromkeys(("UConvert", "SConvert"), (INTEGERS, INTEGERS)),
    **dict.fromkeys(BETWEEN_SPACES, (POINTERS, POINTERS)),
    "FConvert": (FLOATS, FLOATS),
    "ConvertPtrToU": (POINTERS, INTEGERS),
    "ConvertUToPtr": (INTEGERS, POINTERS),
})  # fmt: skip
SIGNED_RESIZE = OP["SConvert"]
# These change a conversion's result, which LLVM's casts cannot say.
MODIFIERS = ("FPRoundingMode", "SaturatedConversion", "SaturatedToLargestFloat8NormalConversionEXT")


@reads(*map(OP.name, SIGNATURES))
def convert(r: Body, inst: Instruction) -> Value:
    head, type_id, id, operand = inst
    type, value, opcode = r.types[type_id], r.values[operand], head & 0xFFFF
    decorations = r.decorations.get(id)
    if type.kind == "target" or (decorations and any(has(decorations, m) for m in MODIFIERS)):
        return generic.read(r, inst)
    widths = type.scalar.width, value.type.scalar.width
    if 8 in widths and (small_float(r.context.decls[type_id]) or small_float(r.type_of(operand))):
        return generic.read(r, inst)
    takes, gives = SIGNATURES[opcode]
    value, type = r.value(operand, takes), r.result_type(type_id, gives)
    require(value.type.lanes == type.lanes, "its operand has another number of components")
    if opcode in CASTS:
        made = r.b.cast(CASTS[opcode], value, type)
        return frozen(r.b, made) if CASTS[opcode] in (op.FPTOSI, op.FPTOUI) else made
    if widths == (16, 16) and type is not value.type:  # between half and bfloat
        value = r.b.resize(value, types.FLOAT)
    return r.b.resize(value, type.scalar, opcode == SIGNED_RESIZE)


def _bits_of(decl: Decl, scalar: Type) -> Type:
    """A scalar type that has just the declared bits. A small float may not fill its `i8`."""
    return types.integer(decl.scalar.operands[0]) if small_float(decl) else scalar


def _repacked(r: Body, value: Value, source: Type, type: Type, target: Type) -> Value:
    """A bitcast, lane by lane, between values whose lanes count as `source` and as `target`."""
    exact = type.like(target)
    require(exact.bits == value.type.like(source).bits, "its operand has another size")
    lanes = repacked([Expr(r.b, lane).to(source) for lane in r.b.parts(value)], exact)
    return r.b.compose(type, [r.b.resize(lane, type.scalar) for lane in lanes])


@reads("BitcastExtractEXT")
def extract_bits(r: Body, inst: Instruction) -> Value:
    _, type_id, _, operand, start = inst
    type, base = r.result_type(type_id, NUMBERS), Expr(r.b, r.value(operand, NUMBERS)).bits
    width, offset = _bits_of(r.context.decls[type_id], type.scalar).width, r.value(start, INTEGER)
    require(base.type.lanes == type.lanes, "its base has another number of components")
    require(base.width >= type.scalar.width, "its base has fewer bits than its result")
    amount = r.b.splat(r.b.resize(offset, base.type.scalar), type.lanes)
    field = base.lshr(Expr(r.b, amount))
    field = field if is_below(offset, base.width) else Expr(r.b, frozen(r.b, field.value))
    bits = field.to(types.integer(type.scalar.width))
    return (bits & ((1 << width) - 1) if width < bits.width else bits).view(type.scalar).value


@reads("Bitcast")
def bitcast(r: Body, inst: Instruction) -> Value:
    _, type_id, _, operand = inst
    b, type, value = r.b, r.types[type_id], r.values[operand]
    if type is value.type:
        return value
    kinds = type.scalar.kind, value.type.scalar.kind
    if "target" in kinds:
        return generic.read(r, inst)
    value, type = r.value(operand, NUMBERS_OR_POINTERS), r.result_type(type_id, NUMBERS_OR_POINTERS)
    if I8 in (type.scalar, value.type.scalar) and "pointer" not in kinds:
        source = _bits_of(r.type_of(operand), value.type.scalar)
        target = _bits_of(r.context.decls[type_id], type.scalar)
        if min(source.width, target.width) < 8:
            return _repacked(r, value, source, type, target)
    require("pointer" in kinds or type.bits == value.type.bits, "its operand has another size")
    if kinds == ("int", "float") and r.context.is_shader and r.function:
        # Or LLVM makes float operations of tests on the bits, and a driver flushes denormals there.
        r.function.attributes.add("noimplicitfloat")
    if kinds == ("pointer", "pointer"):
        return b.cast(op.ADDRSPACECAST, value, type)
    if kinds[0] == "pointer":
        return b.cast(op.INTTOPTR, b.bitcast(value, types.integer(value.type.bits)), type)
    if kinds[1] == "pointer":
        value = b.cast(op.PTRTOINT, value, types.integer(type.bits))
    return b.bitcast(value, type)


@reads("QuantizeToF16")
def quantize(r: Body, inst: Instruction) -> Value:
    """A constant is folded, as a spec constant may be computed so. Anything else is a call."""
    _, _, _, operand = inst
    value = r.values[operand]
    if not isinstance(value, constants.Float):
        return generic.read(r, inst)
    half = constants.number(types.HALF, value.real)
    assert isinstance(half, constants.Float)
    rounded = half.real
    return constants.number(
        value.type, math.copysign(0, rounded) if abs(rounded) < 2**-14 else rounded
    )
