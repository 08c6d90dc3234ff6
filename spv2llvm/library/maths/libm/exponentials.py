"""Powers, and the functions that are made from an exponential or a logarithm."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from spv2llvm.ir.expr import Expr
from spv2llvm.library.maths.elementary import LN2, LOGS
from spv2llvm.library.maths.floats import INF, NAN, bias, is_finite, power_of_two, with_sign
from spv2llvm.library.maths.libm.pairs import Pair, digits, exact_product, exact_sum
from spv2llvm.library.maths.libm.rounding import frexp, is_zero, ldexp, to_integer


def series(x: Expr, term: Callable[[int], float], reach: float, bits: int) -> Expr:
    """With as many terms as count, for an x of up to `reach`."""
    terms = [term(0)]
    while abs(term(len(terms))) * reach ** len(terms) > 2.0**-bits:
        terms.append(term(len(terms)))
    return x.polynomial(terms)


def _exp_parts(z: Pair) -> tuple[Expr, Pair]:
    """k and m, where e^z = 2^k (1 + m)."""
    x = z.high
    limit = (bias(x) + digits(x) + 3) * math.log(2)
    z = z.unless(abs(x) > limit, Pair(with_sign(x.lift(limit), x)))
    turns = (z.high * (1 / math.log(2))).call("roundeven")
    rest = z - (z.lift(LN2) * turns)
    r = rest.high
    tail = series(r, lambda k: 1 / math.factorial(k + 2), 0.35, digits(x) + 2)
    return to_integer(turns), rest + (r * ((r * tail) + rest.low))


def exp(z: Pair, factor: Expr | float = 1) -> Expr:
    """The factor counts before the result can overflow, or lose digits as a subnormal number."""
    exponent, rest = _exp_parts(z)
    return ldexp((rest + 1).high * factor, exponent)


def _expm1(x: Expr) -> Pair:
    """For an x that is clamped to where the result is no longer felt beside 1."""
    reach = digits(x)
    exponent, rest = _exp_parts(Pair(x.lift(reach).min(x.lift(-reach).max(x))))
    scale = power_of_two(x, exponent)
    return rest.scaled(scale) + exact_sum(scale, x.lift(-1))


def log(x: Pair) -> Pair:
    """Of a positive, finite number, with about 12 bits more than a float has."""
    fraction, exponent = frexp(x.high)
    exponent = (fraction < math.sqrt(0.5)).select(exponent - 1, exponent)
    near = Pair(ldexp(x.high, -exponent), ldexp(x.low, -exponent))
    s = (near - 1) / (near + 1)  # log(near) = 2 atanh(s)
    square = s * s
    tail = series(square.high, lambda k: 2 / ((2 * k) + 5), 0.0295, digits(fraction) + 4)
    factor = s.lift(Fraction(2, 3)) + (square.high * tail)
    return (s.lift(LN2) * exponent.to(fraction.type)) + (s.scaled(2) + (s * square * factor))


def _is_tiny(x: Expr, order: int) -> Expr:
    """Whether x to this power is too small to be felt beside 1."""
    return abs(x) < 2.0 ** -((digits(x) + 2) // order)


def _power(x: Expr, y: Pair) -> Expr:
    """Of an x that is not negative."""
    most = 2.0 ** (digits(x) + 14)  # beyond which only 1 gives a finite result other than 0
    y = y.unless(abs(y.high) > most, Pair(with_sign(x.lift(most), y.high)))
    limit = ((x > 1) ^ (y.high < 0)).select(INF, x.lift(0))
    result = (is_zero(x) | x.eq(INF)).select(limit, exp(log(Pair(x)) * y))
    return (x.is_nan | y.high.is_nan).select(NAN, y.high.eq(0).select(1, result))


def _as_pair(n: Expr, like: Expr) -> Pair:
    return exact_sum((n & -256).to(like.type), (n & 255).to(like.type))


def expm1(x: Expr) -> Expr:
    return _is_tiny(x, 1).select(x, (x > digits(x)).select(exp(Pair(x)), _expm1(x).high))


def sinh(x: Expr) -> Expr:
    grown = _expm1(abs(x))
    near = (grown + (grown / (grown + 1))).high * 0.5
    size = (abs(x) > digits(x)).select(exp(Pair(abs(x)), 0.5), near)
    return _is_tiny(x, 2).select(x, with_sign(size, x))


def cosh(x: Expr) -> Expr:
    half = exp(Pair(abs(x)), 0.5)
    return half + (0.25 / half)


def tanh(x: Expr) -> Expr:
    grown = _expm1(abs(x) * 2)
    return _is_tiny(x, 2).select(x, with_sign((grown / (grown + 2)).high, x))


def _logarithm(base: Fraction, x: Expr) -> Expr:
    """`base` is the natural logarithm of the base."""
    finite = (x.bits < 0).select(NAN, is_finite(x).select((log(Pair(x)) * (1 / base)).high, x))
    return is_zero(x).select(-INF, finite)


def log1p(x: Expr) -> Expr:
    result = (x > -1).select(log(exact_sum(x, x.lift(1))).high, x.eq(-1).select(-INF, x.lift(NAN)))
    return (_is_tiny(x, 1) | x.eq(INF)).select(x, result)


def _inverse_hyperbolic(x: Expr, addend: int) -> Expr:
    """log(x + sqrt(x^2 + addend)). Where the addend is not felt, the square could overflow."""
    is_far = x > 2.0 ** ((digits(x) // 2) + 2)
    near = (exact_product(x, x) + addend).sqrt() + x
    total = log(near.unless(is_far, Pair(x)))
    return is_finite(x).select(total.unless(is_far, total + LN2).high, x)


def asinh(x: Expr) -> Expr:
    return _is_tiny(x, 2).select(x, with_sign(_inverse_hyperbolic(abs(x), 1), x))


def atanh(x: Expr) -> Expr:
    size, one = abs(x), x.lift(1)
    inside = log(exact_sum(one, size) / exact_sum(one, -size)).high * 0.5
    result = (size < 1).select(inside, size.eq(1).select(INF, x.lift(NAN)))
    return _is_tiny(x, 2).select(x, with_sign(result, x))


def hypot(x: Expr, y: Expr) -> Expr:
    _, exponent = frexp(abs(x).max(abs(y)))
    left, right = ldexp(x, -exponent), ldexp(y, -exponent)
    root = (exact_product(left, left) + exact_product(right, right)).sqrt().high
    return (abs(x).eq(INF) | abs(y).eq(INF)).select(INF, ldexp(root, exponent))


ROUTINES: dict[str, Callable[..., Expr]] = {
    "pow": lambda x, y: _power(x, Pair(y)),
    "pown": lambda x, n: _power(x, _as_pair(n, x)),
    "rootn": lambda x, n: _power(x, Pair(x.lift(1)) / _as_pair(n, x)),
    **{f"log{name}": partial(_logarithm, base) for name, base in LOGS.items()},
    "acosh": lambda x: (x >= 1).select(_inverse_hyperbolic(x, -1), NAN),
    **{each.__name__: each for each in (expm1, log1p, sinh, cosh, tanh, asinh, atanh, hypot)},
}
