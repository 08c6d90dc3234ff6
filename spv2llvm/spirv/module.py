"""A SPIR-V module in memory, and its binary encoding."""

from __future__ import annotations

import struct
import sys
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from spv2llvm import limits
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.spirv.grammar import LATEST, OP, version_text

MAGIC = 0x07230203
MAGIC_BYTES = (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))
MOST_WORDS = 0xFFFF

# An instruction is its words, the first of which holds the word count and the opcode.
Instruction = Sequence[int]


class Module:
    """The header's fields, and a flat list of instructions."""

    def __init__(
        self,
        instructions: list[Instruction],
        bound: int,
        version: int = LATEST,
        generator: int = 0,
        lines: list[int] | None = None,
    ) -> None:
        if bound > limits.ID_BOUND:
            raise UnsupportedError(f"the id bound {bound} is past the limit of {limits.ID_BOUND}")
        if not 0x10000 <= version <= LATEST:
            raise UnsupportedError(f"the header asks for SPIR-V {version_text(version)}")
        self.instructions = instructions
        self.bound, self.version, self.generator = bound, version, generator
        self.lines = lines  # of each instruction, if the module came from text

    @property
    def header(self) -> list[int]:
        return [MAGIC, self.version, self.generator, self.bound, 0]

    def locate(self, inst: Instruction) -> str:
        """Such as `OpIAdd %12 at word 87`."""
        entry = OP.by_number.get(inst[0] & 0xFFFF)
        text = f"Op{entry.name}" if entry else f"opcode {inst[0] & 0xFFFF}"
        if entry and entry.has_result and len(inst) > 1 + entry.has_type:
            text += f" %{inst[1 + entry.has_type]}"
        offset = len(self.header)
        for index, other in enumerate(self.instructions):
            if other is inst:
                place = f"line {self.lines[index]}" if self.lines else f"word {offset}"
                return f"{text} at {place}"
            offset += len(other)
        return text


def instruction(opcode: int, operands: Sequence[int]) -> Instruction:
    if len(operands) >= MOST_WORDS:
        raise UnsupportedError(f"Op{OP.name(opcode)} would have more than {MOST_WORDS} words")
    return (((len(operands) + 1) << 16) | opcode, *operands)


def decode(data: bytes) -> Module:
    if len(data) < 20 or len(data) % 4:
        raise InvalidModuleError(f"the module is cut short at byte {len(data)}")
    order = "<" if data.startswith(MAGIC_BYTES[0]) else ">"
    words = struct.unpack(f"{order}{len(data) // 4}I", data)
    instructions: list[Instruction] = []
    module = Module(instructions, bound=words[3], version=words[1], generator=words[2])
    at, end, append = 5, len(words), instructions.append
    while at < end:
        following = at + (words[at] >> 16)
        if not at < following <= end:
            problem = "has a word count of 0" if following == at else "runs past the end"
            raise InvalidModuleError(f"Op{OP.name(words[at] & 0xFFFF)} at word {at} {problem}")
        append(words[at:following])
        at = following
    return module


def encode(module: Module) -> bytes:
    words = array("I", module.header)
    words.fromlist([*chain.from_iterable(module.instructions)])
    if sys.byteorder == "big":
        words.byteswap()
    return words.tobytes()


def pack_bytes(data: bytes) -> tuple[int, ...]:
    """Zero-padded to whole words."""
    data += bytes(-len(data) % 4)
    return struct.unpack(f"<{len(data) // 4}I", data)


def pack_string(text: str) -> tuple[int, ...]:
    return pack_bytes(text.encode(errors="surrogateescape") + b"\0")


def unpack_string(words: Sequence[int]) -> tuple[str, int]:
    """The string that starts these words, and how many of them it takes."""
    text, end, _ = struct.pack(f"<{len(words)}I", *words).partition(b"\0")
    if not end:
        raise InvalidModuleError("a string has no end")
    return text.decode(errors="surrogateescape"), len(text) // 4 + 1


def join_words(words: Iterable[int]) -> int:
    """A wide literal, whose low word comes first."""
    value = shift = 0
    for word in words:
        value, shift = value | (word << shift), shift + 32
    return value


def split_words(value: int, bits: int) -> list[int]:
    return [(value >> at) & 0xFFFFFFFF for at in range(0, bits, 32)]


class Typed(NamedTuple):
    """A spec constant's value with a type, as llvm-spirv takes it: it gives the constant's bits."""

    value: int | float
    width: int
    bits: int
