"""Numeric literals of the assembly syntax, to and from their bits."""

from __future__ import annotations

import re
from fractions import Fraction

from spv2llvm.errors import InvalidModuleError
from spv2llvm.spirv.grammar import table
from spv2llvm.spirv.operands import NumberType

WORD = NumberType(32)
ENCODING = table("FPEncoding")
E4M3, E8M0, MXINT8 = (
    ENCODING[name] for name in ("Float8E4M3EXT", "Float8UnsignedE8M0EXT", "MXInt8EXT")
)
# By width and FPEncoding: the bits of the exponent.
EXPONENT_BITS = {
    (16, None): 5,
    (32, None): 8,
    (64, None): 11,
    (16, ENCODING["BFloat16KHR"]): 8,
    (8, E4M3): 4,
    (8, ENCODING["Float8E5M2EXT"]): 5,
    (6, ENCODING["Float6E2M3EXT"]): 2,
    (6, ENCODING["Float6E3M2EXT"]): 3,
    (4, ENCODING["Float4E2M1EXT"]): 2,
}
HEX_FLOAT = re.compile(r"0[xX]([\da-fA-F]*)\.?([\da-fA-F]*)[pP]([-+]?\d{1,5})")
DECIMAL_FLOAT = re.compile(r"(\d{1,999}\.?\d{0,999}|\.\d{1,999})([eE][-+]?\d{1,4})?")


def parse_integer(token: str, type: NumberType) -> int:
    """The literal's words as one unsigned number: sign-extended only for a signed type."""
    digits = token.lstrip("+-").lower()
    base = 10
    if digits.startswith("0"):
        base = 16 if digits.startswith("0x") else 8
    try:
        value = int(token, base)
    except ValueError:
        raise InvalidModuleError(f"'{token[:40]}' is not an integer") from None
    if not -(1 << (type.bits - 1)) <= value < (1 << type.bits):
        raise InvalidModuleError(f"{token[:40]} does not fit in {type.bits} bits")
    value %= 1 << type.bits
    return signed(value, type) % (1 << ((type.bits + 31) // 32 * 32))


def signed(bits: int, type: NumberType) -> int:
    bits %= 1 << type.bits
    return bits - (1 << type.bits) if type.signed and (bits >> (type.bits - 1)) else bits


def _fields(type: NumberType) -> tuple[int, int]:
    """The bits of the fraction, and the exponent's bias."""
    exponent = EXPONENT_BITS.get((type.bits, type.encoding))
    if exponent is None:
        raise InvalidModuleError(f"there are no {type.bits}-bit float literals of this encoding")
    return type.bits - 1 - exponent, (1 << (exponent - 1)) - 1


def _listed(type: NumberType) -> list[Fraction]:
    """The value of each byte, in the encodings that lack a sign or an exponent. Else empty."""
    if (type.bits, type.encoding) == (8, E8M0):  # whose last is a NaN
        return [Fraction(2) ** (bits - 127) for bits in range(256)]
    if (type.bits, type.encoding) == (8, MXINT8):
        return [Fraction((bits ^ 128) - 128, 64) for bits in range(256)]
    return []


def parse_float(token: str, type: NumberType) -> int:
    """Rounds to nearest. One past the largest exponent, a hex float is an infinity or a NaN."""
    sign, digits = token.startswith("-") << (type.bits - 1), token.lstrip("+-")
    hexadecimal = HEX_FLOAT.fullmatch(digits)
    if hexadecimal:
        whole, fraction, power = hexadecimal.groups()
        value = int("0" + whole + fraction, 16) * Fraction(2) ** (int(power) - 4 * len(fraction))
    elif DECIMAL_FLOAT.fullmatch(digits):
        value = Fraction(digits)
    else:
        raise InvalidModuleError(f"'{token[:40]}' is not a float")
    if listed := _listed(type):
        if (value := -value if sign else value) not in listed:
            raise InvalidModuleError(f"{token[:40]} is not a value of its encoding")
        return listed.index(value)
    fraction_bits, bias = _fields(type)
    if not value:
        return sign
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent = max(exponent - (value < Fraction(2) ** exponent), 1 - bias)
    scaled = value / Fraction(2) ** (exponent - fraction_bits)
    # spirv-as cuts 16-bit and smaller floats towards zero.
    steps = round(scaled) if type.bits > 16 else int(scaled * (1 + Fraction(1, 1 << 24)))
    bits = ((exponent + bias - 1) << fraction_bits) + steps
    largest_field = 2 * bias + (type.encoding == E4M3 or type.bits < 8)  # which have no infinities
    if (bits >> (type.bits - 1)) or (not hexadecimal and (bits >> fraction_bits) > largest_field):
        raise InvalidModuleError(f"{token[:40]} does not fit in a {type.bits}-bit float")
    return sign | bits


def format_float(bits: int, type: NumberType) -> str:
    if listed := _listed(type):
        return re.sub(r"\.?0*p", "p", float(listed[bits]).hex())
    fraction_bits, bias = _fields(type)
    sign = "-" * ((bits >> (type.bits - 1)) & 1)
    field, fraction = divmod(bits % (1 << (type.bits - 1)), 1 << fraction_bits)
    if type.bits >= 32 and field <= 2 * bias and (field or not fraction):
        value = (bool(field) + fraction / 2**fraction_bits) * 2.0 ** (field - bias)
        for digits in range(6, 18):
            text = f"{sign}{value:.{digits}g}"
            if parse_float(text, type) == bits:
                return text
    places = (fraction_bits + 3) // 4
    tail = f".{fraction << (4 * places - fraction_bits):0{places}x}".rstrip("0").rstrip(".")
    return f"{sign}0x{int(field > 0)}{tail}p{max(field, 1) - bias if field or fraction else 0:+}"
