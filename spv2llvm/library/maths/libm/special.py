"""The error function and the gamma function."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction

from spv2llvm.ir.expr import Expr
from spv2llvm.library.maths.elementary import HALF_PI, sincos_pi
from spv2llvm.library.maths.floats import INF, NAN, with_sign
from spv2llvm.library.maths.libm.exponentials import exp, log, series
from spv2llvm.library.maths.libm.pairs import Pair, digits, exact_product, exact_sum
from spv2llvm.library.maths.series import erf_term

SMALL = 0.75  # up to which erf's own series is used
STEP = 0.5  # of the trapezoidal rule, whose error is then below a double's last digit
SHIFT = 10  # from which on Stirling's series is exact enough
HALF_LOG_TAU = Fraction("0.91893853320467274178032973640561763986139747363778")
BERNOULLI = ["1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6", "-3617/510"]
STIRLING = [float(Fraction(each) / (2 * k * (2 * k - 1))) for k, each in enumerate(BERNOULLI, 1)]


def _near_erf(x: Expr) -> Expr:
    return x * series(x * x, erf_term, SMALL**2, digits(x) + 3)


def _far_erfc(x: Expr) -> Expr:
    """For an x that is not `SMALL`: Matta and Reichel's trapezoidal rule."""
    x = x.lift(30).min(x)  # where the result is 0 in any type
    square, total = exact_product(x, x), x.lift(0)
    for n in range(math.ceil(math.sqrt(digits(x) * math.log(2)) / STEP), 0, -1):
        total += math.exp(-((n * STEP) ** 2)) / (square.high + (n * STEP) ** 2)
    factor = ((x + x) * total) + (1 / x)
    result = exp(-square, factor * (STEP / math.pi))
    pole = 2 / (exp(Pair(x * (2 * math.pi / STEP))) - 1)
    return (x < math.pi / STEP).select(result - pole, result)


def erf(x: Expr) -> Expr:
    return (abs(x) < SMALL).select(_near_erf(x), with_sign(1 - _far_erfc(abs(x)), x))


def erfc(x: Expr) -> Expr:
    far = _far_erfc(abs(x))
    return (abs(x) < SMALL).select(1 - _near_erf(x), (x < 0).select(2 - far, far))


def _log_gamma(x: Expr) -> Pair:
    """Of the size of gamma(x), for an x that is no pole and is neither tiny nor huge."""
    size, is_low = abs(x), abs(x) < SHIFT
    product = Pair(size)
    for step in range(1, SHIFT):
        product *= exact_sum(size, x.lift(step))
    divisor = Pair(x.lift(1)).unless(is_low, product)
    # For a negative x, gamma(x) gamma(-x) = -pi / (x sin(pi x)).
    reflected = divisor * (2 * HALF_PI) / exact_product(size, abs(sincos_pi(x)[0]))
    z = exact_sum(size, is_low.select(SHIFT, x.lift(0)))
    inverse = 1 / z.high
    tail = inverse * (inverse * inverse).polynomial(STIRLING)
    stirling = ((z - 0.5) * log(z)) - z + HALF_LOG_TAU + tail
    difference = stirling - log(divisor.unless(x < 0, reflected))
    return difference.unless(x < 0, -difference)


def _is_pole(x: Expr) -> Expr:
    return (x <= 0) & x.call("floor").eq(x)


def _is_tiny(x: Expr) -> Expr:
    """Whether gamma(x) is 1 / x."""
    return abs(x) < 2.0 ** -(digits(x) + 2)


def tgamma(x: Expr) -> Expr:
    size = (x > 200).select(INF, exp(_log_gamma(x)))
    signed = (x < 0).select(with_sign(size, sincos_pi(x)[0]), size)
    return _is_tiny(x).select(1 / x, _is_pole(x).select(NAN, signed))


def lgamma(x: Expr) -> Expr:
    plain = log(Pair(abs(x))).high
    result = (x > 2.0 ** (digits(x) + 8)).select(x * (plain - 1), _log_gamma(x).high)
    result = (x.eq(1) | x.eq(2)).select(0, _is_tiny(x).select(-plain, result))
    return (_is_pole(x) | x.eq(INF)).select(INF, result)


ROUTINES: dict[str, Callable[..., Expr]] = {
    each.__name__: each for each in (erf, erfc, tgamma, lgamma)
}
