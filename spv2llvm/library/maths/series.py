"""Polynomials for the elementary functions: Taylor series, shortened with Chebyshev's."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

Coefficients = tuple[float, ...]


def _economise(terms: list[float], low: float, high: float, tolerance: float) -> Coefficients:
    """Drops leading terms while the error over [low, high] stays within the tolerance."""
    middle, radius = (low + high) / 2, (high - low) / 2
    # Monic Chebyshev polynomials of the interval. That of degree n is at most 2 (radius / 2)^n.
    monic = [[2.0], [-middle, 1.0]]
    while len(monic) < len(terms):
        last, before = monic[-1], [*monic[-2], 0, 0]
        monic.append(
            [a - middle * b - radius**2 / 4 * c for a, b, c in zip([0, *last], [*last, 0], before)]
        )
    while (tolerance := tolerance - abs(terms[-1]) * 2 * (radius / 2) ** (len(terms) - 1)) > 0:
        terms = [term - terms[-1] * each for term, each in zip(terms[:-1], monic[len(terms) - 1])]
    return tuple(terms)


def _tanh_term(k: int) -> float:
    """From t' = 1 - t^2."""
    terms = [1.0]
    for n in range(1, k + 2):
        terms.append(-sum(terms[i] * terms[n - 1 - i] for i in range(n)) / (2 * n + 1))
    return terms[-1]


def erf_term(k: int) -> float:
    return 2 / math.sqrt(math.pi) * (-1 if k % 2 else 1) / math.factorial(k) / (2 * k + 1)


_QUARTER = (math.pi / 4 * 1.01) ** 2
# The k-th coefficient, how many to start from, the interval, and how much of the polynomial's
# error reaches the function's relative error.
SERIES: dict[str, tuple[Callable[[int], float], int, float, float, float]] = {
    # e^r = 1 + r P(r)
    "exp": (lambda k: 1 / math.factorial(k + 1), 16, -0.35, 0.35, 0.5),
    # log(1 + f) = f + f^2 P(f)
    "log1p": (lambda k: (-1) ** (k + 1) / (k + 2), 30, -0.293, 0.415, 0.5),
    # atanh s = s + s^3 P(s^2), and likewise the next four
    "atanh": (lambda k: 1 / (2 * k + 3), 14, 0, 0.0295, 0.03),
    "sin": (lambda k: (-1) ** (k + 1) / math.factorial(2 * k + 3), 10, 0, _QUARTER, 0.7),
    "atan": (lambda k: (-1) ** (k + 1) / (2 * k + 3), 26, 0, 0.1716, 0.2),
    "asin": (lambda k: math.comb(2 * k + 2, k + 1) / 4 ** (k + 1) / (2 * k + 3), 30, 0, 0.25, 0.3),
    "tanh": (_tanh_term, 14, 0, 0.625**2, 0.5),
    # cos r = 1 + r^2 P(r^2)
    "cos": (lambda k: (-1) ** (k + 1) / math.factorial(2 * k + 2), 10, 0, _QUARTER, 0.9),
    # erf x = x P(x^2)
    "erf": (erf_term, 64, 0, 16, 4),
}


@cache
def coefficients(name: str, bits: int) -> Coefficients:
    """Good for a relative error of 2^-bits."""
    term, count, low, high, weight = SERIES[name]
    return _economise([term(k) for k in range(count)], low, high, 2.0**-bits / weight)
