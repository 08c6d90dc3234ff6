"""The sine and cosine of a large angle, and the inverse sine and cosine."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from spv2llvm.ir import constants, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32
from spv2llvm.ir.values import Variable
from spv2llvm.library.maths.elementary import HALF_PI, by_quadrant
from spv2llvm.library.maths.floats import NAN, bias, frexp, is_finite, power_of_two, with_sign
from spv2llvm.library.maths.libm.pairs import Pair, digits
from spv2llvm.library.maths.libm.rounding import to_integer
from spv2llvm.library.maths.series import coefficients
from spv2llvm.mapping.storage import SPACE

BITS = 12  # in a digit, so that a sum of a few products fits a word
BASE = 1 << BITS
LEADING = 6  # zeros before the digits of 2 / pi, as many as an angle has digits


@cache
def _two_over_pi(count: int) -> list[int]:
    """Its first digits after the point, by Machin's formula."""
    one = 1 << ((BITS * count) + 64)

    def arccot(n: int) -> int:
        return sum(
            (-1) ** k * (one // n ** ((2 * k) + 1) // ((2 * k) + 1)) for k in range(3 * count + 16)
        )

    scaled = (2 * BASE**count * one) // (4 * ((4 * arccot(5)) - arccot(239)))
    return [(scaled >> (BITS * at)) % BASE for at in reversed(range(count))]


def _window(start: Expr, count: int, most: int) -> list[Expr]:
    """So many digits from a table, the first of which is at most at the place `most`."""
    b, listed = start.b, [0] * LEADING + _two_over_pi(most + count)
    type = types.array(I32, len(listed))
    table = Variable(b.module, type, "two_over_pi", SPACE["Private"])
    table.initializer = constants.Aggregate(type, [constants.i32(each) for each in listed])
    table.linkage, table.global_constant = "internal", True
    places = [b.gep(type, table, [constants.i32(0), (start + at).value]) for at in range(count)]
    return [Expr(b, b.load(I32, place)) for place in places]


def _reduced(x: Expr) -> tuple[Expr, Expr]:
    """Payne and Hanek's method: what is left of a finite |x| > 1, and its quarter turns.

    Only the digits of 2 / pi that reach the product's last whole digit and those after it are used.
    """
    fraction, exponent = frexp(abs(x))
    first, rest, own = exponent.udiv(BITS), fraction * power_of_two(x, exponent.urem(BITS)), []
    for _ in range(1 + -(-digits(x) // BITS)):  # x is the sum of own[i] * BASE ** (first - i)
        whole = rest.call("floor")
        own.append(to_integer(whole))
        rest = (rest - whole) * BASE
    columns = 3 + ((2 * digits(x)) + 12) // BITS  # a result may start with as many zeros as digits
    window = _window(first + (LEADING - len(own)), len(own) + columns - 1, (bias(x) + 1) // BITS)
    product, carry = [], first.lift(0)
    for column in reversed(range(columns)):
        for at, digit in enumerate(reversed(own)):
            carry += digit * window[column + at]
        product.append(carry & (BASE - 1))
        carry = carry.lshr(BITS)
    *after, turns = product  # the least significant first
    goes_up, total = after[-1] >= BASE // 2, Pair(x.lift(0))
    for digit in after:
        total = (total + goes_up.select(BASE - 1 - digit, digit).to(x.type)).scaled(1 / BASE)
    angle = (total * HALF_PI).high
    return goes_up.select(-angle, angle), goes_up.select(turns + 1, turns)


def _far(x: Expr, is_sine: bool) -> Expr:
    angle, turns = _reduced(x)
    sine, cosine = by_quadrant(angle, turns.to(x.bits.type))
    return is_finite(x).select((x < 0).select(-sine, sine) if is_sine else cosine, NAN)


def _arcsine(x: Expr) -> tuple[Expr, Pair]:
    """Whether |x| is above a half; if so asin(sqrt((1 - |x|) / 2)), and else asin(|x|)."""
    is_far = abs(x) > 0.5
    s = Pair(abs(x)).unless(is_far, Pair((1 - abs(x)) * 0.5).sqrt())
    square = s.high * s.high
    return is_far, s + (s.high * square * square.polynomial(coefficients("asin", digits(x) + 2)))


def asin(x: Expr) -> Expr:
    is_far, angle = _arcsine(x)
    return with_sign(angle.unless(is_far, -angle.scaled(2) + HALF_PI).high, x)


def acos(x: Expr) -> Expr:
    is_far, angle = _arcsine(x)
    near = (-angle).unless(x < 0, angle) + HALF_PI
    far = angle.scaled(2).unless(x < 0, -angle.scaled(2) + (2 * HALF_PI))
    return near.unless(is_far, far).high


ROUTINES: dict[str, Callable[..., Expr]] = {
    "sin": lambda x: _far(x, True), "cos": lambda x: _far(x, False), "asin": asin, "acos": acos,
}  # fmt: skip
