"""Numbers of twice a type's precision, each the sum of two floats. The methods are Dekker's."""

from __future__ import annotations

from fractions import Fraction

from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.library.maths.floats import fraction_bits


def digits(x: Expr) -> int:
    return fraction_bits(x) + 1


class Pair:
    """`high` is the nearest float, and `low` the rest. Both must stay far from overflow."""

    def __init__(self, high: Expr, low: Expr | float = 0) -> None:
        self.high, self.low = high, high.lift(low)

    def lift(self, other: Pair | Expr | Fraction | float) -> Pair:
        if isinstance(other, Pair):
            return other
        if isinstance(other, Expr):
            return Pair(other)
        nearest = self.high.lift(float(other))
        assert isinstance(nearest.value, constants.Float)
        return Pair(nearest, float(Fraction(other) - Fraction(nearest.value.real)))

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __add__(self, other: Pair | Expr | Fraction | float) -> Pair:
        other = self.lift(other)
        total = exact_sum(self.high, other.high)
        return exact_sum(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: Pair | Expr | Fraction | float) -> Pair:
        return self + -self.lift(other)

    def __mul__(self, other: Pair | Expr | Fraction | float) -> Pair:
        other = self.lift(other)
        product = exact_product(self.high, other.high)
        crossed = (self.high * other.low) + (self.low * other.high)
        return _ordered_sum(product.high, product.low + crossed)

    def __truediv__(self, other: Pair | Expr | Fraction | float) -> Pair:
        other = self.lift(other)
        guess = self.high / other.high
        return _ordered_sum(guess, (self - (other * guess)).high / other.high)

    def scaled(self, power_of_two: Expr | float) -> Pair:
        return Pair(self.high * power_of_two, self.low * power_of_two)

    def sqrt(self) -> Pair:
        guess = self.high.call("sqrt")
        step = (self - exact_product(guess, guess)).high / (guess + guess)
        return _ordered_sum(guess, guess.eq(0).select(0, step))

    def unless(self, condition: Expr, other: Pair) -> Pair:
        """The other one where the condition holds."""
        return Pair(condition.select(other.high, self.high), condition.select(other.low, self.low))


def exact_sum(x: Expr, y: Expr) -> Pair:
    total = x + y
    of_y = total - x
    return Pair(total, (x - (total - of_y)) + (y - of_y))


def _ordered_sum(large: Expr, small: Expr) -> Pair:
    total = large + small
    return Pair(total, small - (total - large))


def _halves(x: Expr) -> tuple[Expr, Expr]:
    """Two floats with half the digits each, so that their products are exact."""
    spread = x * (2.0 ** ((digits(x) + 1) // 2) + 1)
    high = spread - (spread - x)
    return high, x - high


def exact_product(x: Expr, y: Expr) -> Pair:
    (x1, x0), (y1, y0), product = _halves(x), _halves(y), x * y
    return Pair(product, ((((x1 * y1) - product) + (x1 * y0)) + (x0 * y1)) + (x0 * y0))
