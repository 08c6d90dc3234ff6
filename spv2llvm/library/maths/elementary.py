"""exp, log, sin, cos and atan for floats and doubles, without branches or tables.

`bits` asks for less than a type's own precision, for a float's result that is computed in double.
"""

from __future__ import annotations

import math
from fractions import Fraction

from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import DOUBLE, FLOAT, I32
from spv2llvm.library.emitter import Emitter
from spv2llvm.library.maths.floats import (
    INF,
    NAN,
    bias,
    fraction_bits,
    least_normal,
    power_of_two,
    with_sign,
)
from spv2llvm.library.maths.series import coefficients

HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")
LN2 = Fraction("0.693147180559945309417232121458176568075500134360255")
LN10 = Fraction("2.302585092994045684017991454684364207601101488628772")
LOGS = {"e": Fraction(1), "2": LN2, "10": LN10}
# Up to these, a few terms reduce an angle well enough: with a fused multiply-add, and without.
LARGEST_ANGLE, LARGEST_UNFUSED_ANGLE = 1e5, 3e3


def _precision(x: Expr, bits: int) -> int:
    return bits or fraction_bits(x) + 2


def _may_flush(kernel: Emitter, x: Expr) -> bool:
    """Whether it is a double, whose subnormal values count, on a device that may flush those."""
    return x.type is DOUBLE and not kernel.has_cheap_doubles


def _terms(value: Fraction, widths: list[int]) -> list[float]:
    """Floats of so many significant bits that add up to the value."""
    terms = []
    for width in widths:
        unit = Fraction(2) ** (math.frexp(value)[1] - width)
        terms.append(round(value / unit) * unit)
        value -= terms[-1]
    return [float(term) for term in terms]


def _short_terms(value: Fraction, digits: int) -> list[float]:
    """Floats that add up to pi / 2. Products of the first three with 11 bits are exact."""
    terms = []
    for places in (digits - 13, digits, 2 * digits - 11):
        terms.append(Fraction(round(value * 2**places), 2**places))
        value -= terms[-1]
    return [float(term) for term in (*terms, value)]


def _nearest(x: Expr, factor: float) -> tuple[Expr, Expr]:
    """The whole number nearest to x * factor, as a float and as an integer."""
    magic = x.lift(1.5 * 2.0 ** fraction_bits(x))
    shifted = x + magic if factor == 1 else x.fma(factor, magic)
    return shifted - magic, shifted.bits - magic.bits


def _reduced(x: Expr, turns: Expr, terms: list[float]) -> Expr:
    for term in filter(None, terms):
        x = turns.fma(-term, x)
    return x


def exp(kernel: Emitter, x: Expr, base: str = "e", bits: int = 0) -> Expr:
    period, scale = LN2 / LOGS[base], float(LOGS[base])
    limit = (bias(x) + fraction_bits(x) + 3) * float(period)
    x = x.lift(limit).min(x.lift(-limit).max(x))  # which lets NaN through
    turns, exponent = _nearest(x, float(1 / period))
    rest = _reduced(x, turns, _terms(period, [fraction_bits(x) - 11, fraction_bits(x)]))
    series = [c * scale ** (k + 1) for k, c in enumerate(coefficients("exp", _precision(x, bits)))]
    power = rest.polynomial([1, *series])
    if "scalef" in kernel.natives:
        return kernel.native("scalef", x.type, [power.value, turns.value])
    if _may_flush(kernel, x):
        return kernel.libm("ldexp", [power, exponent.to(I32)])
    half = exponent >> 1
    return power * power_of_two(x, half) * power_of_two(x, exponent - half)


def expm1(kernel: Emitter, x: Expr, bits: int) -> Expr:
    near = x * x.polynomial(coefficients("exp", bits + 1))
    return (abs(x) < 0.35).select(near, exp(kernel, x, "e", bits + 2) - 1)


def _exponent_and_fraction(kernel: Emitter, x: Expr) -> tuple[Expr, Expr]:
    """x = 2^e m, with m between the square roots of 1/2 and of 2."""
    if "getexp" in kernel.natives:  # which also gives an exponent of -inf for 0, and inf for inf
        exponent = kernel.native("getexp", x.type, [x.value])
        fraction = kernel.native("getmant", x.type, [x.value])
        high = fraction > math.sqrt(2)
        return high.select(exponent + 1, exponent), high.select(fraction * 0.5, fraction)
    shift, tiny = fraction_bits(x), x < least_normal(x)
    bits = tiny.select(x * 2.0**shift, x).bits
    whole = bits - x.lift(math.sqrt(0.5)).bits >> shift
    exponent = tiny.select(whole - shift, whole).to(I32).to(x.type)
    exponent = x.eq(0).select(-INF, x.eq(INF).select(x, (x > 0).select(exponent, NAN)))
    return exponent, (bits - (whole << shift)).view(x.type)


def log(kernel: Emitter, x: Expr, base: str = "e", bits: int = 0) -> Expr:
    if _may_flush(kernel, x):
        return kernel.libm(f"log{base}", [x])
    exponent, fraction = _exponent_and_fraction(kernel, x)
    f = fraction - 1
    if x.type is FLOAT:
        near = (f * f).fma(f.polynomial(coefficients("log1p", _precision(x, bits))), f)
    else:  # log(1 + f) = 2 atanh(s) = f - s (f - 2 s^2 P)
        s = f / (f + 2)
        tail = (s * s).polynomial([2 * c for c in coefficients("atanh", _precision(x, bits))])
        near = s.fma((s * s).fma(tail, -f), f)
    if base == "2":
        return near.fma(float(1 / LN2), exponent)
    return exponent.fma(float(LN2 / LOGS[base]), near if base == "e" else near * float(1 / LN10))


def log1p(kernel: Emitter, x: Expr, bits: int) -> Expr:
    """For a double that came from a float."""
    return (abs(x) < 2.0**-20).select(x * x.fma(-0.5, 1), log(kernel, x + 1, "e", bits))


def odd_series(name: str, x: Expr, bits: int = 0) -> Expr:
    square = x * x
    return (square * x).fma(square.polynomial(coefficients(name, _precision(x, bits))), x)


def by_quadrant(rest: Expr, quadrant: Expr) -> tuple[Expr, Expr]:
    sine = odd_series("sin", rest)
    cosine = (rest * rest).polynomial([1, *coefficients("cos", _precision(rest, 0))])
    odd = (quadrant & 1).ne(0)

    def signed(value: Expr, turn: Expr) -> Expr:
        return (value.bits ^ (turn & 2) << rest.width - 2).view(rest.type)

    first = signed(odd.select(cosine, sine), quadrant)
    return first, signed(odd.select(sine, cosine), quadrant + 1)


def sincos(kernel: Emitter, x: Expr) -> tuple[Expr, Expr]:
    turns, quadrant = _nearest(x, float(1 / HALF_PI))
    digits = fraction_bits(x) + 1
    terms = _terms(HALF_PI, [digits] * 3) if kernel.has_fma else _short_terms(HALF_PI, digits)
    sine, cosine = by_quadrant(_reduced(x, turns, terms), quadrant)
    far = abs(x) > (LARGEST_ANGLE if kernel.has_fma else LARGEST_UNFUSED_ANGLE)
    return kernel.libm("sin", [x], far, x.eq(0).select(x, sine)), kernel.libm(
        "cos", [x], far, cosine
    )


def sincos_pi(x: Expr) -> tuple[Expr, Expr]:
    """Of x times pi. A sine of zero has the sign of x, and a cosine of zero is positive."""
    within = x - (x * 0.5).call("trunc") * 2
    turns, quadrant = _nearest(within, 2)
    sine, cosine = by_quadrant(turns.fma(-0.5, within) * math.pi, quadrant)
    return sine.eq(0).select(with_sign(x.lift(0), x), sine), cosine + 0


def atan2(y: Expr, x: Expr, bits: int = 0) -> Expr:
    steep = abs(y) > abs(x)
    small, large = steep.select(abs(x), abs(y)), steep.select(abs(y), abs(x))
    scale = (large > 2.0**100).select(0.25, x.lift(1))  # so that their sum is finite
    low, high = small * scale, large * scale
    far = low > high * math.tan(math.pi / 8)
    ratio = far.select(low - high, low) / far.select(low + high, high)
    angle = odd_series("atan", ratio, bits) + far.select(math.pi / 4, x.lift(0))
    angle = large.eq(0).select(small, small.eq(large).select(math.pi / 4, angle))
    angle = steep.select(math.pi / 2 - angle, angle)
    return with_sign((x.bits < 0).select(math.pi - angle, angle), y)


def rsqrt(kernel: Emitter, x: Expr) -> Expr:
    if x.type is not FLOAT or "rsqrt14" not in kernel.natives:
        return 1 / x.call("sqrt")
    guess = kernel.native("rsqrt14", FLOAT, [x.value])
    error = (x * guess).fma(-guess, 1)  # NaN for 0 and infinity, where the guess is exact
    return error.is_nan.select(guess, (guess * 0.5).fma(error, guess))
