"""Float functions that are exact, or a few roundings from it."""

from __future__ import annotations

import math
from collections.abc import Callable

from spv2llvm.ir.expr import Expr
from spv2llvm.ir.floats import BIAS, FRACTION_BITS
from spv2llvm.ir.types import DOUBLE, I32
from spv2llvm.library.registry import Call, Vector, formulas, lanewise, whole, widened

INF, NAN = math.inf, math.nan


def fraction_bits(x: Expr) -> int:
    return FRACTION_BITS[x.type.scalar]


def bias(x: Expr) -> int:
    return BIAS[x.type.scalar]


def least_normal(x: Expr) -> float:
    return 2.0 ** (1 - bias(x))


def is_finite(x: Expr) -> Expr:
    return abs(x) < INF


def with_sign(x: Expr, sign: Expr) -> Expr:
    return x.call("copysign", sign)


def power_of_two(like: Expr, exponent: Expr) -> Expr:
    """For an integer in the range of normal numbers."""
    return (exponent.to(like.bits.type) + bias(like) << fraction_bits(like)).view(like.type)


def frexp(x: Expr) -> tuple[Expr, Expr]:
    shift, tiny = fraction_bits(x), abs(x) < least_normal(x)
    scaled = tiny.select(x * 2.0**shift, x)
    exponent = abs(scaled).bits.lshr(shift) - (bias(x) - 1)
    plain = x.ne(0) & is_finite(x)
    fraction = (scaled.bits - (exponent << shift)).view(x.type)
    exponent = tiny.select(exponent - shift, exponent).to(I32)
    return plain.select(fraction, x), plain.select(exponent, 0)


def modf(x: Expr) -> tuple[Expr, Expr]:
    integral = x.call("trunc")
    return with_sign(abs(x).eq(INF).select(0, x - integral), x), integral


def fract(x: Expr) -> tuple[Expr, Expr]:
    floor, below_one = x.call("floor"), 1 - 2.0 ** -(fraction_bits(x) + 1)
    rest = x.lift(below_one).min(x - floor)
    return (abs(x).eq(INF) | x.eq(0)).select(with_sign(x.lift(0), x), rest), floor


def _next_after(x: Expr, y: Expr) -> Expr:
    stepped = ((x < y) ^ (x < 0)).select(x.bits + 1, x.bits - 1).view(x.type)
    stepped = x.eq(0).select(with_sign(x.bits.lift(1).view(x.type), y), stepped)
    return (x.is_nan | y.is_nan).select(x + y, x.eq(y).select(y, stepped))


def _logb(x: Expr) -> Expr:
    return x.eq(0).select(-INF, is_finite(x).select((frexp(x)[1] - 1).to(x.type), abs(x)))


def _ilogb(x: Expr) -> Expr:
    return x.eq(0).select(-(1 << 31), is_finite(x).select(frexp(x)[1] - 1, (1 << 31) - 1))


def _by_magnitude(first: Callable[[Expr, Expr], Expr], tie: str) -> Callable[[Expr, Expr], Expr]:
    return lambda x, y: first(abs(x), abs(y)).select(
        x, first(abs(y), abs(x)).select(y, x.call(tie, y))
    )


def _smoothstep(low: Expr, high: Expr, x: Expr) -> Expr:
    t = ((x - low) / (high - low)).max(0).min(1)
    return t * t * t.fma(-2, 3)


formulas({
    "ocl_fabs glsl_FAbs": abs,
    "ocl_floor glsl_Floor": lambda x: x.call("floor"),
    "ocl_ceil glsl_Ceil": lambda x: x.call("ceil"),
    "ocl_trunc glsl_Trunc": lambda x: x.call("trunc"),
    "ocl_rint glsl_ Round RoundEven llvm. rint nearbyint": lambda x: x.call("roundeven"),
    "ocl_round": lambda x: x.call("round"),
    "glsl_Sqrt ocl_ sqrt half_sqrt native_sqrt": lambda x: x.call("sqrt"),
    "ocl_copysign": with_sign,
    "ocl_fma": lambda x, y, z: x.call("fma", y, z),
    "ocl_mad glsl_Fma": Expr.fma,
    "ocl_fmin glsl_NMin": lambda x, y: x.call("minnum", y),
    "ocl_fmax glsl_NMax": lambda x, y: x.call("maxnum", y),
    "ocl_fclamp glsl_NClamp": lambda x, low, high: x.call("maxnum", low).call("minnum", high),
    "ocl_fmin_common glsl_FMin": lambda x, y: y.min(x),
    "ocl_fmax_common glsl_FMax": lambda x, y: y.max(x),
    "glsl_FClamp": lambda x, low, high: x.max(low).min(high),
    "amd_FMin3AMD": lambda x, y, z: x.min(y).min(z),
    "amd_FMax3AMD": lambda x, y, z: x.max(y).max(z),
    "amd_FMid3AMD": lambda x, y, z: x.min(y).max(x.max(y).min(z)),
    "ocl_minmag": _by_magnitude(Expr.__lt__, "minnum"),
    "ocl_maxmag": _by_magnitude(Expr.__gt__, "maxnum"),
    "ocl_fdim": lambda x, y: (x <= y).select(0, x - y),
    "ocl_sign glsl_FSign": lambda x: x.is_nan.select(0, x.eq(0).select(x, with_sign(x.lift(1), x))),
    "ocl_step glsl_Step": lambda edge, x: (x < edge).select(0, x.lift(1)),
    "glsl_Fract": lambda x: x - x.call("floor"),
    "ocl_nextafter": _next_after,
    "ocl_ilogb": _ilogb,
    "ocl_logb": _logb,
    "ocl_ half_recip native_recip": lambda x: 1 / x,
    "ocl_ half_divide native_divide": lambda x, y: x / y,
    "IsNan": lambda x: x.is_nan,
    "IsInf": lambda x: abs(x).eq(INF),
    "IsFinite": is_finite,
    "IsNormal": lambda x: is_finite(x) & (abs(x) >= least_normal(x)),
    "SignBitSet": lambda x: x.bits < 0,
})  # fmt: skip
formulas({
    "ocl_degrees glsl_Degrees": lambda x: x * (180 / math.pi),
    "ocl_radians glsl_Radians": lambda x: x * (math.pi / 180),
    "ocl_mix": lambda x, y, part: (y - x).fma(part, x),
    "glsl_FMix": lambda x, y, part: y.fma(part, x * (1 - part)),
    "ocl_smoothstep glsl_SmoothStep": _smoothstep,
}, widen=True)  # fmt: skip


@lanewise("ocl_nan")
def quiet_nan(call: Call, code: Expr) -> Expr:
    nan = call.kernel.number(call.type.scalar, NAN)
    return (nan.bits | code.to(nan.bits.type, False) & (1 << fraction_bits(nan)) - 1).view(nan.type)


@lanewise("ocl_ldexp glsl_Ldexp llvm.ldexp")
def ldexp(call: Call, x: Expr, exponent: Expr) -> Expr:
    exponent = (exponent.to(I32) if exponent.width < 32 else exponent).max(-9999).min(9999).to(I32)
    if x.type is DOUBLE or not call.kernel.has_cheap_doubles:
        return call.kernel.libm("ldexp", [x, exponent])
    wide = x.to(DOUBLE)
    return (wide * power_of_two(wide, exponent.max(-400).min(400))).to(x.type)


@lanewise("ocl_ fmod remainder")
def remainder(call: Call, x: Expr, y: Expr) -> Expr:
    return call.kernel.libm(call.name.removeprefix("ocl_"), [x, y])


def remquo(call: Call, x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """The quotient has its sign and its low seven bits."""
    size = abs(y).to(DOUBLE) if call.kernel.has_cheap_doubles else widened(abs(y))
    near = call.kernel.libm("fmod", [abs(x).to(size.type), size * 128])
    turns = (near / size - call.kernel.libm("remainder", [near, size]) / size).call("roundeven")
    count = turns.is_nan.select(0, turns).to(I32) & 127
    return call.kernel.libm("remainder", [x, y]), (x.bits ^ y.bits < 0).select(-count, count)


def two_results(
    call: Call, pairs: list[tuple[Expr, Expr]], pointer: Vector | None = None
) -> Vector:
    """The second ones go through the pointer, or else into a struct after the first ones."""
    firsts, seconds = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if not pointer:
        call.require(call.type.kind == "struct", "needs a place for its second result")
        return firsts + [each.to(call.type.fields[1].scalar) for each in seconds]
    call.require(len(pairs) == (call.type.lanes or 1), "has operands that differ in their lanes")
    values = [each.value for each in seconds]
    call.kernel.store(values, call.type.like(values[0].type), pointer[0].value)
    return firsts


SPLITS = {"frexp": frexp, "modf": modf, "fract": fract}


@whole("ocl_ frexp modf fract glsl_ FrexpStruct ModfStruct llvm. frexp modf")
def split(call: Call, x: Vector, pointer: Vector | None = None) -> Vector:
    function = next(each for stem, each in SPLITS.items() if stem in call.name.lower())
    return two_results(call, [function(lane) for lane in x], pointer)


@whole("ocl_remquo")
def remainder_and_quotient(call: Call, x: Vector, y: Vector, pointer: Vector) -> Vector:
    return two_results(call, [remquo(call, *pair) for pair in zip(x, y)], pointer)
