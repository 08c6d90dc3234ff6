"""Formats what `printf` and `debugPrintfEXT` recorded."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Sequence

# OpenCL C puts a vector's length before the size; GLSL may put the size after the conversion's `u`.
CONVERSION = re.compile(
    r"%([-+ #0]*)(\d{0,4})(?:\.(\d{0,4}))?(?:v(\d+))?(hh|hl|h|ll|l)?(ul|[diouxXfFeEgGaAcsp%])"
)
FLOATS = {"half": "<e", "float": "<f", "double": "<d"}
SIZES = {"hh": 8, "h": 16}


def _hex_float(value: float, precision: int | None) -> str:
    fraction, exponent = math.frexp(abs(value))
    digits = 13 if precision is None else precision
    text = f"{round(fraction * 2 * 16**digits):0{digits + 1}x}"
    tail = text[1:].rstrip("0") if precision is None else text[1:]
    return f"{text[0]}{'.' * bool(tail)}{tail}p{exponent - 1 if value else 0:+}"


def _padded(sign: str, digits: str, flags: str, width: int, zeros: bool) -> str:
    if "-" in flags:
        return (sign + digits).ljust(width)
    return (
        sign + digits.rjust(width - len(sign), "0")
        if zeros and "0" in flags
        else (sign + digits).rjust(width)
    )


def _sign(is_negative: bool, flags: str) -> str:
    return "-" if is_negative else "+" if "+" in flags else " " if " " in flags else ""


def _one(match: re.Match[str], type: str, word: int, string_at: Callable[[int], str]) -> str:
    flags, kind = match[1], match[6][0]
    width, precision = int(match[2] or 0), None if match[3] is None else int(match[3] or 0)
    if kind in "scp":
        text = (
            string_at(word)[:precision]
            if kind == "s"
            else chr(word & 255)
            if kind == "c"
            else hex(word)
        )
        return _padded("", text, flags, width, False)
    if kind in "fFeEgGaA":
        layout = FLOATS.get(type, "<f" if type == "i32" else "<d")
        (value,) = struct.unpack_from(layout, word.to_bytes(8, "little"))
        sign = _sign(math.copysign(1, value) < 0 and not math.isnan(value), flags)
        if kind in "aA" and math.isfinite(value):
            sign, digits = sign + ("0x" if kind == "a" else "0X"), _hex_float(value, precision)
        else:
            places, style = 6 if precision is None else precision, kind.lower().replace("a", "f")
            digits = format(abs(value), f"{'#' * ('#' in flags)}.{places}{style}")
        return _padded(
            sign, digits.upper() if kind.isupper() else digits, flags, width, math.isfinite(value)
        )
    bits = SIZES.get(match[5]) or (int(type[1:]) if type[0] == "i" else 64)
    number = word % (1 << bits)
    number -= (kind in "di" and bits > 1 and number >> bits - 1) << bits
    digits = format(abs(number), kind if kind in "oxX" else "d") * bool(number or precision != 0)
    digits = digits.rjust(precision or 0, "0")
    prefix = {"x": "0x", "X": "0X", "o": "0"}.get(kind, "") * ("#" in flags and number != 0)
    return _padded(
        _sign(number < 0, flags) if kind in "di" else prefix,
        digits,
        flags,
        width,
        precision is None,
    )


def formatted(
    types: Sequence[str], words: Sequence[int], string_at: Callable[[int], str], separator: str
) -> str:
    """`types` has each argument's lane count and scalar type; the first is the format's address."""
    rest, arguments = iter(words[1:]), []
    for each in types[1:]:
        count, type = each.split(" ", 1)
        arguments.append([(type, next(rest)) for _ in range(int(count))])
    pending = iter(arguments)

    def replace(match: re.Match[str]) -> str:
        lanes = None if match[6] == "%" else next(pending, None)
        if not lanes:
            return "%" if match[6] == "%" else match[0]
        return separator.join(_one(match, type, word, string_at) for type, word in lanes)

    return CONVERSION.sub(replace, string_at(words[0]))
