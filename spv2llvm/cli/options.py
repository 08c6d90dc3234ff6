"""Options that several subcommands share."""

from __future__ import annotations

import argparse
import struct
from functools import partial
from typing import Any

from spv2llvm.languages import Build
from spv2llvm.spirv.module import Typed

FLOAT_BITS = {"f16": "<e", "f32": "<f", "f64": "<d"}
INTEGER_TYPES = ("i1", "i8", "i16", "i32", "i64")


class Parser(argparse.ArgumentParser):
    """The parser of one subcommand."""

    def __init__(self, program: str, usage: str, description: str, examples: str) -> None:
        super().__init__(
            program,
            usage,
            description,
            examples,
            formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=100),
            allow_abbrev=False,
        )

    def flag(self, name: str, help: str, **how: Any) -> None:
        """Adds an option that takes one dash or two, as those of llvm-spirv do."""
        self.add_argument(f"--{name}", help=help, **how)
        self.add_argument(f"-{name}", help=argparse.SUPPRESS, **how)

    def spec_constants(self) -> None:
        self.flag(
            "spec-const",
            "spec constants, each as ID=VALUE, NAME=VALUE or ID:TYPE:VALUE",
            action="extend",
            type=_spec_constants,
            default=[],
            metavar="VALUES",
        )


def number(text: str) -> int | float:
    if text in ("true", "false"):
        return text == "true"
    if "0x" in text.lower():
        return float.fromhex(text) if "p" in text.lower() else int(text, 16)
    return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _typed(type: str, text: str) -> Typed:
    """A value with a type such as `i32`. An integer must fit as a signed or an unsigned one."""
    width = int(type[1:])
    if type in INTEGER_TYPES:
        value = number(text)
        if isinstance(value, float) or not (-(1 << (width - 1)) <= value < (1 << width)):
            raise ValueError(text)
        return Typed(value, width, value % (1 << width))
    code = FLOAT_BITS[type]
    if text.startswith("0x") and "p" not in text:  # the bits
        data = int(text, 16).to_bytes(width // 8, "little")
        value = struct.unpack(code, data)[0]
    else:
        value = float(number(text))
        data = struct.pack(code, value)
    return Typed(value, width, int.from_bytes(data, "little"))


def _spec_constant(text: str) -> tuple[int | str, int | float | Typed]:
    if "=" in text:
        key, value = text.rsplit("=", 1)
        return int(key) if key.isdecimal() else key, number(value)
    key, type, value = text.split(":")
    return int(key), _typed(type, value)


def _spec_constants(text: str) -> list[tuple[int | str, int | float | Typed]]:
    try:
        return [_spec_constant(each) for each in text.replace(",", " ").split()]
    except (ValueError, KeyError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0=64 or 0:i32:64") from None


def add_choice_of_code(parser: Parser) -> None:
    add = parser.add_argument
    add("--target", choices=["vulkan"], help="turns each kernel into a compute shader")
    add("--entry", metavar="NAME", help="keeps only this entry point, which may be any function")


def add_compiler_options(parser: Parser) -> None:
    add = parser.add_argument
    add("-D", action="append", default=[], metavar="NAME[=VALUE]", help="a macro for source code")
    add("-I", action="append", default=[], metavar="FOLDER", help="where its includes are")


def build_of(given: argparse.Namespace) -> Build:
    words = [*(f"-D{each}" for each in given.D), *(f"-I{each}" for each in given.I)]
    return Build(words, given.entry)
