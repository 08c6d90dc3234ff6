"""The functions whose results are exact, or are rounded only once."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import DOUBLE, I32
from spv2llvm.library.maths import floats
from spv2llvm.library.maths.floats import NAN, bias, is_finite, power_of_two, with_sign
from spv2llvm.library.maths.libm.pairs import digits, exact_product, exact_sum


def is_zero(x: Expr) -> Expr:
    """A device that flushes subnormal numbers would compare one as equal to zero."""
    return (x.bits << 1).eq(0)


def frexp(x: Expr) -> tuple[Expr, Expr]:
    """This and `ldexp` take and give a subnormal double by its bits, so that it is not flushed."""
    if x.type is not DOUBLE:
        return floats.frexp(x)
    is_tiny = (abs(x) < floats.least_normal(x)) & ~is_zero(x)
    one = with_sign(x.lift(1), x)
    fraction, exponent = floats.frexp(is_tiny.select((x.bits | one.bits).view(DOUBLE) - one, x))
    return fraction, is_tiny.select(exponent + (1 - bias(x)), exponent)


def ldexp(x: Expr, exponent: Expr) -> Expr:
    """It rounds only once."""
    fraction, own = frexp(x)
    limit = bias(x) + digits(x) + 2
    total = (own + exponent).max(-limit).min(limit)
    result = fraction * power_of_two(x, total >> 1) * power_of_two(x, total - (total >> 1))
    if x.type is not DOUBLE:
        return result
    below_one = abs(fraction) * power_of_two(x, (total + (bias(x) - 1)).min(0))
    tiny = with_sign(((below_one + 1).bits - x.lift(1).bits).view(DOUBLE), x)
    return (is_finite(x) & (total <= 1 - bias(x))).select(tiny, result)


def sum_rounded_to_odd(x: Expr, y: Expr) -> Expr:
    """An inexact sum gets an odd last digit, so that rounding it again is like rounding once."""
    total = exact_sum(x, y)
    bits, is_outwards = total.high.bits, (total.high < 0).eq(total.low < 0)
    must_move = (abs(total.low) > 0) & (bits & 1).eq(0)
    return must_move.select(is_outwards.select(bits + 1, bits - 1), bits).view(x.type)


def fma(x: Expr, y: Expr, addend: Expr) -> Expr:
    """Boldo and Melquiond's method, on numbers that are scaled to lie near 1."""
    (left, first), (right, second), (small, third) = map(frexp, (x, y, addend))
    exponent, count = first + second, digits(x)
    gap = third - exponent
    product = exact_product(left, right)
    # An addend that is smaller still only decides a tie.
    head = exact_sum(small * power_of_two(x, gap.max(-2 * count - 8).min(count + 4)), product.high)
    total = exact_sum(head.high, sum_rounded_to_odd(head.low, product.low))
    result = ldexp(total.high, exponent)
    kept = ldexp(result, -exponent)  # A subnormal result has just been rounded twice.
    lost, least = total.high - kept, 2 - bias(x) - count
    is_tie = (abs(lost) * 2).eq(ldexp(x.lift(1), least - exponent)) & lost.ne(0)
    is_beyond = is_tie & total.low.ne(0) & (total.low < 0).eq(lost < 0)
    result = is_beyond.select(ldexp(kept + (lost * 2), exponent), result)
    is_ordinary = is_finite(x) & is_finite(y) & x.ne(0) & y.ne(0)
    is_addend = ~is_finite(addend) | (addend.ne(0) & (gap > count + 3))
    return is_ordinary.select(is_addend.select(addend, result), (x * y) + addend)


def _divided(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """The remainder of |x| / |y|, and whether the quotient is odd. Each turn finds one bit."""
    b, size, unit = x.b, abs(x), abs(y)
    (start, high), (divisor, low) = frexp(size), frexp(unit)
    turns = high - low
    before, loop, after = b.block, b.new_block(), b.new_block()
    b.jump(loop)
    b.move(loop)
    held, left = (b.phi(each.type, [(each.value, before)]) for each in (start, turns))
    fits = Expr(b, held) >= divisor
    rest = fits.select(Expr(b, held) - divisor, Expr(b, held))
    held.add((rest + rest).value, loop)
    left.add((Expr(b, left) - 1).value, loop)
    b.branch((Expr(b, left) > 0).value, loop, after)
    b.move(after)
    is_undefined = ~is_finite(x) | ~(unit > 0)
    return is_undefined.select(NAN, (size < unit).select(size, ldexp(rest, low))), fits & (
        size >= unit
    )


def fmod(x: Expr, y: Expr) -> Expr:
    return with_sign(_divided(x, y)[0], x)


def remainder(x: Expr, y: Expr) -> Expr:
    rest, is_odd = _divided(x, y)
    twice = rest + rest
    goes_up = is_finite(y) & ((twice > abs(y)) | (twice.eq(abs(y)) & is_odd))
    nearest = goes_up.select(rest - abs(y), rest)
    return (x.bits < 0).select(-nearest, nearest)


def to_integer(x: Expr) -> Expr:
    """Of a whole number in range, or else any integer."""
    return x.to(I32).frozen()


ROUTINES: dict[str, Callable[..., Expr]] = {
    "ldexp": ldexp, "fma": fma, "fmod": fmod, "remainder": remainder,
}  # fmt: skip
