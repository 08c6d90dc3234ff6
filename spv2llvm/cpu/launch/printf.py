"""Formats what `printf` and `debugPrintfEXT` recorded."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Sequence

# OpenCL C puts a vector's length before the size; GLSL may put the size after the conversion's `u`.
START = (
    r"%(?P<flags>[-+ #0]*)(?P<width>\d{0,4})(?:\.(?P<precision>\d{0,4}))?"
    r"(?:v\d+)?(?P<size>hh|hl|h|ll|l)?"
)
IN_KERNELS = re.compile(START + r"(?P<kind>[diouxXfFeEgGaAcsp%])")
IN_SHADERS = re.compile(START + r"(?P<kind>ul|[diouxXfFeEgGaAcsp%])")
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
    if zeros and "0" in flags:
        return sign + digits.rjust(width - len(sign), "0")
    return (sign + digits).rjust(width)


def _sign(is_negative: bool, flags: str) -> str:
    return "-" if is_negative else next((flag for flag in "+ " if flag in flags), "")


def _real(value: float, kind: str, flags: str, width: int, precision: int | None) -> str:
    sign = _sign(math.copysign(1, value) < 0 and not math.isnan(value), flags)
    if kind in "aA" and math.isfinite(value):
        sign += "0x" if kind == "a" else "0X"
        digits = _hex_float(value, precision)
    else:
        places, style = 6 if precision is None else precision, kind.lower().replace("a", "f")
        digits = format(abs(value), f"{'#' if '#' in flags else ''}.{places}{style}")
    digits = digits.upper() if kind.isupper() else digits
    return _padded(sign, digits, flags, width, math.isfinite(value))


def _integer(number: int, kind: str, flags: str, width: int, precision: int | None) -> str:
    digits = format(abs(number), kind if kind in "oxX" else "d") if number else ""
    digits = digits.rjust(1 if precision is None else precision, "0")
    prefix = _sign(number < 0, flags) if kind in "di" else ""
    if "#" in flags and kind == "o" and not digits.startswith("0"):
        prefix = "0"
    elif "#" in flags and kind in "xX" and number:
        prefix = "0" + kind
    return _padded(prefix, digits, flags, width, precision is None)


def _one(match: re.Match[str], type: str, word: int, string_at: Callable[[int], str]) -> str:
    flags, kind, width = match["flags"], match["kind"][0], int(match["width"] or 0)
    precision = None if match["precision"] is None else int(match["precision"] or 0)
    if kind == "s":
        return _padded("", string_at(word)[:precision], flags, width, False)
    if kind in "cp":
        return _padded("", chr(word & 255) if kind == "c" else hex(word), flags, width, False)
    if kind in "fFeEgGaA":
        layout = FLOATS.get(type, "<f" if type == "i32" else "<d")
        (value,) = struct.unpack_from(layout, word.to_bytes(8, "little"))
        return _real(value, kind, flags, width, precision)
    bits = SIZES.get(match["size"]) or (int(type[1:]) if type[0] == "i" else 64)
    number = word % (1 << bits)
    if kind in "di" and bits > 1 and number >> bits - 1:
        number -= 1 << bits
    return _integer(number, kind, flags, width, precision)


def formatted(
    arguments: Sequence[Sequence[tuple[str, int]]], string_at: Callable[[int], str], is_shader: bool
) -> str:
    """Each argument is the type and the bits of its lanes. The first is the format's address."""
    conversion, separator = (IN_SHADERS, ", ") if is_shader else (IN_KERNELS, ",")
    pending = iter(arguments)
    ((_, address),) = next(pending)

    def replace(match: re.Match[str]) -> str:
        if match["kind"] == "%":
            return "%"
        lanes = next(pending, None)
        if not lanes:
            return match[0]
        return separator.join(_one(match, type, word, string_at) for type, word in lanes)

    return conversion.sub(replace, string_at(address))
