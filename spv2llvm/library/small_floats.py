"""Floats of 8 bits and fewer, which LLVM holds as integers. These work on vectors too."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.floats import BIAS, FRACTION_BITS
from spv2llvm.ir.types import FLOAT, I8, I16, I32


class Format(NamedTuple):
    """A sign, an exponent and a fraction, with subnormal numbers, as in IEEE 754."""

    exponent_bits: int
    fraction_bits: int
    # What the largest magnitudes stand for: all as in IEEE 754, the last for NaN, or all numbers.
    specials: Literal["ieee", "nan", "none"]

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def sign(self) -> int:
        """The sign's bit."""
        return 1 << (self.exponent_bits + self.fraction_bits)

    @property
    def largest(self) -> int:
        """The bits of the largest number."""
        reserved = {"ieee": 1 << self.fraction_bits, "nan": 1, "none": 0}
        return self.sign - 1 - reserved[self.specials]

    @property
    def least(self) -> float:
        """The distance between subnormal numbers."""
        return 2.0 ** (1 - self.bias - self.fraction_bits)


FORMATS = {
    "E4M3": Format(4, 3, "nan"), "E5M2": Format(5, 2, "ieee"), "E2M3": Format(2, 3, "none"),
    "E3M2": Format(3, 2, "none"), "E2M1": Format(2, 1, "none"),
    "half": Format(5, 10, "ieee"),  # for a shader that has no such type
}  # fmt: skip


def _format(encoding: str, direction: str) -> Format:
    if encoding not in FORMATS:
        raise UnsupportedError(f"a conversion {direction} the encoding {encoding} cannot be run")
    return FORMATS[encoding]


def decode(x: Expr, encoding: str) -> Expr:
    """As a float, which holds each of them exactly."""
    bits = x.to(I32, False)
    if encoding == "MXInt8":  # an integer, with six bits after the point
        return x.to(FLOAT) * 2.0**-6
    if encoding == "E8M0":  # a float's exponent alone, of which 0 is no zero and 255 a NaN
        is_end = bits.eq(0) | bits.eq(255)
        return ((bits << FRACTION_BITS[FLOAT]) | is_end.select(1 << 22, bits.lift(0))).view(FLOAT)
    format = _format(encoding, "from")
    magnitude = bits & (format.sign - 1)
    rebiased = magnitude + ((BIAS[FLOAT] - format.bias) << format.fraction_bits)
    normal = (rebiased << (FRACTION_BITS[FLOAT] - format.fraction_bits)).view(FLOAT)
    is_subnormal = magnitude < (1 << format.fraction_bits)
    value = is_subnormal.select(magnitude.to(FLOAT) * format.least, normal)
    if format.specials != "none":
        value = (magnitude > format.largest).select(math.nan, value)
    if format.specials == "ieee":
        value = magnitude.eq(format.largest + 1).select(math.inf, value)
    return (value.bits | ((bits & format.sign) << (32 - format.sign.bit_length()))).view(FLOAT)


def encode(x: Expr, encoding: str, rounding: str = "", saturates: bool = False) -> Expr:
    """From a float or a double. One that is too large saturates, or becomes infinity or NaN."""
    format, real = _format(encoding, "to"), x.type.scalar
    fraction_bits, bias = FRACTION_BITS[real], BIAS[real]
    is_negative, size = x.bits < 0, abs(x).min(2.0 ** (format.bias + 2))
    # Scaled so that the numbers of the format, between the same powers of two, are the integers.
    exponent = size.bits.lshr(fraction_bits).max(bias + 1 - format.bias)
    scale = ((2 * bias + format.fraction_bits - exponent) << fraction_bits).view(real)
    scaled = size * scale
    steps = scaled.call("roundeven")
    is_cut = is_negative.lift(0)  # whether it is rounded towards zero
    if rounding not in ("", "rte"):
        is_cut = {"rtz": ~is_cut, "rtp": is_negative, "rtn": ~is_negative}[rounding]
        steps = is_cut.select(scaled.call("floor"), scaled.call("ceil"))
    above = (exponent - (bias + 1 - format.bias)).to(I32)
    magnitude = (above << format.fraction_bits) + steps.to(I32)
    limit = magnitude.lift(format.largest)
    if not saturates and format.specials != "none":
        limit = (is_cut & (abs(x) < math.inf)).select(limit, format.largest + 1)
    magnitude = x.is_nan.select(format.sign - 1, magnitude.min(limit))
    signed = is_negative.select(magnitude | format.sign, magnitude)
    return signed.to(I8 if format.sign < 256 else I16)
