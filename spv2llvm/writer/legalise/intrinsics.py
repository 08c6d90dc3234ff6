"""LLVM's intrinsics: extended instructions where the meaning is the same, and else formulas."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from functools import reduce

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.floats import FRACTION_BITS
from spv2llvm.ir.intrinsics import combine, overflowing
from spv2llvm.ir.transforms import expansions
from spv2llvm.ir.types import FLOAT, I32, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping import opcodes
from spv2llvm.spirv.grammar import OP
from spv2llvm.writer.legalise.builder import LegalBuilder

_SAME_NAME = [
    "sqrt", "floor", "ceil", "trunc", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh",
    "cosh", "tanh", "exp", "exp2", "log", "log2", "ldexp",
]  # fmt: skip
# The instruction in OpenCL.std, and the one in GLSL.std.450.
DIRECT: dict[str, tuple[str, str]] = {
    **{name: (name, name.title()) for name in _SAME_NAME},
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), ("rint", "RoundEven")),
    **{f"{s}{m}": (f"{s}_{m}", f"{s.upper()}{m.title()}") for s in "su" for m in ("min", "max")},
    **{f"{s}{op}.sat": (f"{s}_{op}_sat", "") for s in "su" for op in ("add", "sub")},
    **dict.fromkeys(("minnum", "minimumnum"), ("fmin", "NMin")),
    **dict.fromkeys(("maxnum", "maximumnum"), ("fmax", "NMax")),
    "fabs": ("fabs", "FAbs"), "fma": ("fma", "Fma"), "fmuladd": ("mad", "Fma"),
    "abs": ("s_abs", "SAbs"),
    "pow": ("pow", ""), "powi": ("pown", ""), "round": ("round", ""), "copysign": ("copysign", ""),
    "exp10": ("exp10", ""), "log10": ("log10", ""), "ctlz": ("clz", ""), "cttz": ("ctz", ""),
}  # fmt: skip
SHADERS_LACK_DOUBLE = re.compile(r"a?(sin|cos|tan)[h2]?|exp2?|log2?")
WITH_FLAG = ("abs", "ctlz", "cttz")  # whose second operand only says what is poison
WITH_OVERFLOW = opcodes.inverse(opcodes.WITH_OVERFLOW)


def _population_count(x: Expr) -> Expr:
    if x.width <= 32:
        word = x.to(I32, False)
        return word.call("ctpop").to(x.type.scalar, False)
    words = [x.lshr(at).to(I32).call("ctpop") for at in range(0, x.width, 32)]
    return reduce(Expr.__add__, words).to(x.type.scalar, False)


def _leading_zeros(x: Expr) -> Expr:
    for power in range((x.width - 1).bit_length()):
        x |= x.lshr(1 << power)
    return (~x).call("ctpop")


def _reversed(x: Expr, unit: int) -> Expr:
    """With its groups of so many bits in the opposite order."""
    if x.width & (x.width - 1):
        spare = (1 << x.width.bit_length()) - x.width
        return (
            _reversed(x.to(types.integer(x.width + spare), False), unit)
            .lshr(spare)
            .to(x.type.scalar)
        )
    while unit < x.width:
        mask = ((1 << x.width) - 1) // ((1 << unit) + 1)
        x, unit = ((x & mask) << unit) | (x.lshr(unit) & mask), 2 * unit
    return x


def _funnel(high: Expr, low: Expr, amount: Expr, is_left: bool) -> Expr:
    """No shift is by the whole width, even when the amount is 0."""
    if high.width == 1:
        return high if is_left else low
    amount = (
        amount & (high.width - 1) if not high.width & (high.width - 1) else amount.urem(high.width)
    )
    rest = high.width - 1 - amount
    return (
        (high << amount) | low.lshr(1).lshr(rest)
        if is_left
        else (high << 1 << rest) | low.lshr(amount)
    )


def _saturating(name: str, x: Expr, y: Expr) -> Expr:
    if name.endswith("shl"):
        result = x << y
        wraps = (result >> y if name[0] == "s" else result.lshr(y)).ne(x)
    else:
        result, wraps = overflowing(name, x, y)
    limit = (
        (x >> (x.width - 1)) ^ ((1 << (x.width - 1)) - 1)
        if name[0] == "s"
        else x.lift(0 if name == "usub" else -1)
    )
    return wraps.select(limit, result)


def _extreme(x: Expr, y: Expr, name: str) -> Expr:
    """NaN wins, and -0 is below +0."""
    zero = (x.bits | y.bits if name == "minnum" else x.bits & y.bits).view(x.type.scalar)
    return (x.is_nan | y.is_nan).select(x + y, x.eq(y).select(zero, x.call(name, y)))


def _copysign(x: Expr, sign: Expr) -> Expr:
    top = 1 << (x.width - 1)
    return ((x.bits & (top - 1)) | (sign.bits & top)).view(x.type.scalar)


def _round(x: Expr) -> Expr:
    whole = x.call("trunc")
    return (abs(x - whole) >= 0.5).select(whole + _copysign(x.lift(1), x), whole)


def _power(x: Expr, y: Expr) -> Expr:
    """GLSL's Pow is undefined for a base that is not positive."""
    size = x.eq(0).select(
        (y < 0).select(math.inf, x.lift(0)), (abs(x).call("log2") * y).call("exp2")
    )
    is_whole = y.call("trunc").eq(y)
    signed = (is_whole & (y * 0.5).call("trunc").ne(y * 0.5)).select(_copysign(size, x), size)
    return (y.eq(0) | x.eq(1)).select(1, ((x < 0) & ~is_whole).select(math.nan, signed))


def _float_class(x: Expr, mask: Expr) -> Expr:
    classes, infinity = mask.value.known or 0, x.lift(math.inf).bits
    fraction = FRACTION_BITS[x.type.scalar]
    size, negative = x.bits & ((1 << (x.width - 1)) - 1), x.bits < 0
    quiet, normal = ~size.below(infinity | (1 << (fraction - 1))), ~size.below(1 << fraction)
    kinds = [size.eq(infinity), normal & size.below(infinity), ~normal & size.ne(0), size.eq(0)]
    tests = [
        size.above(infinity) & ~quiet,
        quiet,
        *(k & negative for k in kinds),
        *(k & ~negative for k in kinds[::-1]),
    ]
    return reduce(
        operator.or_,
        [test for at, test in enumerate(tests) if (classes >> at) & 1],
        negative.lift(0),
    )


def _clamped(x: Expr, target: Type, signed: bool) -> Expr:
    least, most = (
        (-(1 << (target.width - 1)), (1 << (target.width - 1)) - 1)
        if signed
        else (0, (1 << target.width) - 1)
    )
    x = x.to(FLOAT) if x.width == 16 else x
    return x.is_nan.select(
        0,
        (x >= float(most + 1)).select(
            most, (x <= float(least)).select(least, x.to(target, signed))
        ),
    )


FORMULAS: dict[str, Callable[..., Expr]] = {
    "smin": lambda x, y: (x < y).select(x, y),
    "smax": lambda x, y: (x > y).select(x, y),
    "umin": lambda x, y: x.below(y).select(x, y),
    "umax": lambda x, y: x.above(y).select(x, y),
    "abs": lambda x: (x < 0).select(-x, x),
    "ctpop": _population_count,
    "ctlz": _leading_zeros,
    "cttz": lambda x: ((x & -x) - 1).call("ctpop"),
    "bitreverse": lambda x: _reversed(x, 1),
    "bswap": lambda x: _reversed(x, 8),
    "fshl": lambda high, low, amount: _funnel(high, low, amount, True),
    "fshr": lambda high, low, amount: _funnel(high, low, amount, False),
    **{
        f"{s}{op}.sat": lambda x, y, name=s + op: _saturating(name, x, y)
        for s in "su"
        for op in ("add", "sub", "shl")
    },
    "minimum": lambda x, y: _extreme(x, y, "minnum"),
    "maximum": lambda x, y: _extreme(x, y, "maxnum"),
    "copysign": _copysign,
    "round": _round,
    "pow": _power,
    "powi": lambda x, n: _power(x, n.to(x.type.scalar)),
    "exp10": lambda x: (x * math.log2(10)).call("exp2"),
    "log10": lambda x: x.call("log2") * math.log10(2),
    "canonicalize": lambda x: x * 1,
    "is.fpclass": _float_class,
}
# These also take the type of the result.
CONVERTING: dict[str, Callable[..., Expr]] = {
    **expansions.LANEWISE,
    "fptosi.sat": lambda type, x: _clamped(x, type, True),
    "fptoui.sat": lambda type, x: _clamped(x, type, False),
    **dict.fromkeys(("lround", "llround"), lambda type, x: x.call("round").to(type)),
    **dict.fromkeys(("lrint", "llrint"), lambda type, x: x.call("rint").to(type)),
}


def _is_glsl(b: LegalBuilder) -> bool:
    return b.flavour.extended_set == "GLSL.std.450"


def _has_bit_instructions(b: LegalBuilder) -> bool:
    return "BitInstructions" in b.needs.stated or b.needs.target.names("SPV_KHR_bit_instructions")


def _native(b: LegalBuilder, name: str, type: Type, arguments: list[Value]) -> Value | None:
    x = arguments[0]
    width = x.type.scalar.width
    if width == 1 or not all(b.type_rules.is_legal(each.type) for each in arguments):
        return None
    if name in WITH_OVERFLOW:
        result, carry = b.parts(
            b.op(WITH_OVERFLOW[name], types.struct([x.type, x.type]), arguments)
        )
        return b.compose(type, [result, b.compare("ne", carry, 0)])
    any_width, is_glsl = b.flavour.has_bit_counts_of_any_width, _is_glsl(b)
    if name == "ctpop" and (width == 32 or any_width):
        return b.op("BitCount", type, arguments)
    if name == "bitreverse" and (_has_bit_instructions(b) if any_width else width == 32):
        return b.op("BitReverse", type, arguments)
    if name == "fma" and "FMAKHR" in b.needs.stated and b.needs.permits(OP.by_name["FmaKHR"]):
        return b.op("FmaKHR", type, arguments)
    if name == "fshl" and not is_glsl and x is arguments[1]:
        return b.op("ocl_rotate", type, arguments[1:])
    instruction = DIRECT.get(name, ("", ""))[is_glsl]
    if not instruction:
        return None
    if x.type.scalar is types.BFLOAT:
        wider = [b.resize(each, FLOAT) if each.type is x.type else each for each in arguments]
        return b.resize(b.intrinsic(name, wider), types.BFLOAT)
    if is_glsl and width == 64 and SHADERS_LACK_DOUBLE.fullmatch(name):
        raise UnsupportedError(f"a shader has no llvm.{name} on doubles")
    if name in ("powi", "ldexp"):
        exponent = Expr(b, arguments[1])
        exponent = (exponent.max(-1 << 30).min(1 << 30) if exponent.width > 32 else exponent).to(
            I32
        )
        arguments = [
            x,
            exponent.value if exponent.type.lanes else b.splat(exponent.value, type.lanes),
        ]
    return b.op(("glsl_" if is_glsl else "ocl_") + instruction, type, arguments)


def _two_results(b: LegalBuilder, name: str, type: Type, x: Value) -> Value:
    if name == "sincos":
        return b.compose(type, [b.intrinsic("sin", [x]), b.intrinsic("cos", [x])])
    if name == "sincospi" and not _is_glsl(b):
        return b.compose(type, [b.op(f"ocl_{each}pi", x.type, [x]) for each in ("sin", "cos")])
    if name == "sincospi":  # whole revolutions are subtracted exactly
        revolutions = Expr(b, x) * 0.5
        angle = (revolutions - revolutions.call("roundeven")) * math.tau
        return _two_results(b, "sincos", type, angle.value)
    second = x.type.like(I32) if name == "frexp" else x.type
    if _is_glsl(b):
        results = b.parts(b.op(f"glsl_{name.title()}Struct", types.struct([x.type, second]), [x]))
    else:
        variable = b.alloca(second)
        results = [b.op(f"ocl_{name}", x.type, [x, variable]), b.load(second, variable)]
    return b.compose(type, [results[0], b.resize(results[1], type.fields[1].scalar, True)])


class UnknownIntrinsicError(UnsupportedError):
    """An intrinsic has no SPIR-V form. The user may allow it as an import."""


def expand(b: LegalBuilder, name: str, type: Type, arguments: list[Value]) -> Value:
    """For intrinsics without effects. `name` has neither `llvm.` nor the types."""
    arguments = arguments[:1] if name in WITH_FLAG else arguments
    if found := _native(b, name, type, arguments):
        return found
    exprs = [Expr(b, each) for each in arguments]
    if name.startswith("vector.reduce."):
        lanes = [
            Expr(b, lane)
            for each in arguments
            for lane in (b.pieces(each) if each.type.lanes else [each])
        ]
        return reduce(lambda x, y: combine(name[14:], x, y), lanes).value
    if name.endswith(".with.overflow"):
        return b.compose(type, [each.value for each in overflowing(name[:4], *exprs)])
    if arguments[0].type.lanes and not all(b.type_rules.is_legal(each.type) for each in arguments):
        if type.lanes:
            return b.lanewise(
                type, arguments, lambda *row: expand(b, name, type.element, list(row))
            )
        pair = types.struct([field.element for field in type.fields])
        results = [b.parts(expand(b, name, pair, [lane])) for lane in b.pieces(arguments[0])]
        return b.compose(
            type, [b.compose(field, column) for field, column in zip(type.fields, zip(*results))]
        )
    if name in ("frexp", "modf", "sincos", "sincospi"):
        return _two_results(b, name, type, arguments[0])
    if name in CONVERTING:
        return CONVERTING[name](type.scalar, *exprs).value
    if name in FORMULAS:
        return FORMULAS[name](*exprs).value
    raise UnknownIntrinsicError(f"the intrinsic llvm.{name} has no SPIR-V form")
