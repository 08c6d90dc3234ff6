"""The formats of floats, and conversions between floats and wide integers.

Neither SPIR-V nor LLVM's Arm target converts an integer of more than 64 bits.
"""

from __future__ import annotations

from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, I32, I64, Type

FRACTION_BITS = {HALF: 10, BFLOAT: 7, FLOAT: 23, DOUBLE: 52}
BIAS = {HALF: 15, BFLOAT: 127, FLOAT: 127, DOUBLE: 1023}


def widest_converted(target: Type) -> int:
    """The widest integer that every target of LLVM rounds rightly. A bfloat comes from a float."""
    return FRACTION_BITS[FLOAT] + 1 if target is BFLOAT else 64


def from_wide_integer(x: Expr, target: Type, signed: bool) -> Expr:
    """The top bits, with the lowest one set if any below them is, round as the whole does."""
    if signed:
        size = from_wide_integer(abs(x), target, False)
        return (x < 0).select(-size, size)
    excess = (x.width - widest_converted(target) - x.count_zeros("ctlz").to(I32)).max(0)
    top = x.lshr(excess.to(x.type, False))
    value = (top.to(I64) | (top << excess.to(x.type, False)).ne(x).to(I64)).to(target, False)
    # Where the scale is cut down to the largest power of two, the product is infinite all the same.
    exponent = (excess.min(BIAS[target]) + BIAS[target]).to(types.integer(target.width))
    return value * (exponent << FRACTION_BITS[target]).view(target)


def to_wide_integer(x: Expr, target: Type) -> Expr:
    """Rounds towards zero. A number that does not fit gives poison."""
    x = x.to(FLOAT) if x.type is BFLOAT else x
    fraction, bias = FRACTION_BITS[x.type.scalar], BIAS[x.type.scalar]
    bits = abs(x).bits
    shift = bits.lshr(fraction).to(I32, False) - (bias + fraction)
    digits = ((bits & ((1 << fraction) - 1)) | (1 << fraction)).to(target, False)
    size = (shift > 0).select(digits << shift.to(target), digits.lshr((-shift).min(63).to(target)))
    return (x < 0).select(-size, size)
