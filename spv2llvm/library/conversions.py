"""Conversions that round in a chosen direction or saturate, and packing."""

from __future__ import annotations

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.floats import from_wide_integer, to_wide_integer, widest_converted
from spv2llvm.ir.types import FLOAT, HALF, I32, Type
from spv2llvm.library import small_floats
from spv2llvm.library.integers import limits_of, saturate
from spv2llvm.library.maths.floats import fraction_bits
from spv2llvm.library.registry import Call, Vector, lanewise, union, whole, widened

ROUND = {"rte": "roundeven", "rtp": "ceil", "rtn": "floor"}


def convert(x: Expr, target: Type, signed: bool) -> Expr:
    """LLVM's casts between integers and floats, with no poison and no library calls."""
    if not x.is_float:
        if x.width > widest_converted(target):
            return from_wide_integer(x, target, signed)
        return Expr(x.b, x.b.cast(op.SITOFP if signed else op.UITOFP, x.value, target))
    result = to_wide_integer(x, target) if target.width > 64 else x.to(target, signed)
    return result if result.value.is_constant else result.frozen()


def _beyond(x: Expr, target: Type, signed: bool) -> tuple[Expr, Expr]:
    """Whether a float is too low, and whether it is too high."""
    least, most = limits_of(target.width, signed)
    x = widened(x)
    return x < float(least), x >= float(most + 1)


def _clamped(x: Expr, target: Type, signed: bool) -> Expr:
    (low, high), (least, most) = _beyond(x, target, signed), limits_of(target.width, signed)
    return x.is_nan.select(0, high.select(most, low.select(least, convert(x, target, signed))))


def _towards(x: Expr, target: Type, rounding: str, signed: bool) -> Expr:
    """An integer, with the bits that a float or a double cannot hold cut off or rounded up.

    Converting the float back would tell too, but a Vulkan driver may take that to change nothing.
    """
    negative = x < 0 if signed else x.ne(x)
    size = negative.select(-x, x)
    digits = fraction_bits(Expr(x.b, constants.zero(target))) + 1
    kept = size & (x.lift(-1) << (max(x.width - digits, 0) - size.count_zeros("ctlz")).max(0))
    is_outwards = {"rtz": negative.lift(0), "rtp": ~negative, "rtn": negative}[rounding]
    bits = convert(kept, target, False).bits
    real = (is_outwards & kept.ne(size)).select(bits + 1, bits).view(target)
    return negative.select(-real, real)


def to_float(x: Expr, target: Type, rounding: str, signed: bool = True) -> Expr:
    """Rounds to nearest, then steps to the neighbour if that went the wrong way."""
    x = widened(x)  # in which a half and a bfloat can be compared
    nearest = x.to(target) if x.is_float else convert(x, target, signed)
    if rounding in ("", "rte"):
        return nearest
    if not x.is_float and target.width > 16 and 8 <= x.width <= 64:
        return _towards(x, target, rounding, signed)
    if x.is_float:
        # By its size, as a Vulkan driver may take a conversion there and back to change nothing.
        size, is_negative = (nearest.bits << 1).lshr(1).view(target).to(x.type), x < 0
        is_smaller, is_larger = size < abs(x), size > abs(x)
        below = is_negative.select(is_larger, is_smaller)
        above = is_negative.select(is_smaller, is_larger)
    else:
        back, (low, high) = _clamped(nearest, x.type, signed), _beyond(nearest, x.type, signed)
        below = low | (back < x if signed else back.below(x))
        above = high | (back > x if signed else back.above(x))
    bits = nearest.bits
    negative = bits < 0
    wrong = {"rtz": negative.select(below, above), "rtp": below, "rtn": above}[rounding]
    return wrong.select((above ^ negative).select(bits - 1, bits + 1), bits).view(target)


@lanewise(
    "ConvertFToS ConvertFToU ConvertSToF ConvertUToF FConvert SConvert UConvert "
    "SatConvertSToU SatConvertUToS"
)
def conversion(call: Call, x: Expr) -> Expr:
    name, target = call.name, call.type.scalar
    saturated = "sat" in call.postfixes or name.startswith("Sat")
    source_signed = "UTo" not in name and name != "UConvert"
    signed = not name.endswith("ToU") and name != "UConvert"
    for encoding in call.sources:
        x = small_floats.decode(x, encoding)
    for encoding in call.targets:
        # An integer that a float has to round is far too large for any of them.
        real = widened(x) if x.is_float else convert(x, FLOAT, source_signed)
        return small_floats.encode(real, encoding, call.rounding, saturated)
    if target.kind == "float":
        return to_float(x, target, call.rounding, source_signed)
    if not x.is_float and saturated:
        return saturate(x, source_signed, target, signed)
    if not x.is_float:
        return x.to(target, source_signed)
    x = x.call(ROUND[call.rounding]) if call.rounding in ROUND else x
    return (_clamped if saturated else convert)(x, target, signed)


@lanewise("llvm. fptosi.sat fptoui.sat")
def saturating(call: Call, x: Expr) -> Expr:
    return _clamped(x, call.type.scalar, "tosi" in call.name)


@lanewise("QuantizeToF16")
def quantize(call: Call, x: Expr) -> Expr:
    rounded = x.to(HALF).to(x.type)
    return (abs(rounded) < 2.0**-14).select(x.lift(0).call("copysign", x), rounded)


def to_normalised(x: Expr, target: Type, signed: bool) -> Expr:
    """A float in [0, 1] or [-1, 1] as a fraction of the integer's range. NaN gives 0."""
    inside = x.is_nan.select(0, x.max(-signed).min(1))
    return (inside * limits_of(target.width, signed)[1]).call("roundeven").to(I32).to(target)


def from_normalised(x: Expr, signed: bool) -> Expr:
    value = x.to(FLOAT, signed) / limits_of(x.width, signed)[1]
    return value.max(-1) if signed else value


def _has_packed_shape(call: Call, packed: Type, lanes: int) -> bool:
    """Whether they are as the end of its name says, such as `4x8`."""
    return call.name.endswith(f"{lanes}x{packed.width // lanes}") and not packed.width % lanes


@whole("glsl_ PackSnorm4x8 PackUnorm4x8 PackSnorm2x16 PackUnorm2x16 PackHalf2x16 PackDouble2x32")
def pack(call: Call, lanes: Vector) -> Expr:
    call.require(
        _has_packed_shape(call, call.type, len(lanes)), "has types that its name rules out"
    )
    word, part = types.integer(call.type.width), types.integer(call.type.width // len(lanes))
    if "norm" in call.name:
        lanes = [to_normalised(lane, part, "Snorm" in call.name) for lane in lanes]
    elif "Half" in call.name:
        lanes = [lane.to(HALF).bits for lane in lanes]
    shifted = [lane.to(word, False) << at * part.width for at, lane in enumerate(lanes)]
    return union(shifted).view(call.type)


@whole(
    "glsl_ UnpackSnorm4x8 UnpackUnorm4x8 UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16 "
    "UnpackDouble2x32"
)
def unpack(call: Call, packed: Vector) -> Vector:
    fits = _has_packed_shape(call, packed[0].type, call.type.lanes)
    call.require(fits, "has types that its name rules out")
    word = packed[0].bits
    part = types.integer(word.width // call.type.lanes)
    lanes = [word.lshr(at).to(part) for at in range(0, word.width, part.width)]
    if "norm" in call.name:
        return [from_normalised(lane, "Snorm" in call.name) for lane in lanes]
    return [lane.view(HALF).to(FLOAT) for lane in lanes] if "Half" in call.name else lanes
