"""A SPIR-V module in memory, and its binary encoding."""

from __future__ import annotations

import struct
import sys
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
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
        self._instructions = instructions
        self.bound, self.version, self.generator = bound, version, generator
        self.lines = lines  # of each instruction, if the module came from text

    @property
    def header(self) -> list[int]:
        return [MAGIC, self.version, self.generator, self.bound, 0]

    @property
    def instructions(self) -> list[Instruction]:
        return self._instructions

    # A position is where an instruction stands. Only this class and `Binary` know its unit.

    @property
    def extent(self) -> tuple[int, int]:
        """The first position, and the one after the last."""
        return 0, len(self._instructions)

    def positions(self) -> dict[int, list[int]]:
        """Of all instructions, by their first word."""
        found: dict[int, list[int]] = {}
        for at, inst in enumerate(self._instructions):
            found.setdefault(inst[0], []).append(at)
        return found

    def following(self, position: int) -> int:
        return position + 1

    def opcode(self, position: int) -> int:
        return self._instructions[position][0] & 0xFFFF

    def span(self, start: int, end: int) -> list[Instruction]:
        """The instructions from one position up to another."""
        return self._instructions[start:end]

    def release(self, start: int, end: int) -> None:
        """Says that no instruction of this span will have to be located."""

    def _place(self, inst: Instruction) -> str:
        offset = len(self.header)
        for index, other in enumerate(self._instructions):
            if other is inst:
                return f" at line {self.lines[index]}" if self.lines else f" at word {offset}"
            offset += len(other)
        return ""

    def locate(self, inst: Instruction) -> str:
        """Such as `OpIAdd %12 at word 87`."""
        entry = OP.by_number.get(inst[0] & 0xFFFF)
        text = f"Op{entry.name}" if entry else f"opcode {inst[0] & 0xFFFF}"
        if entry and entry.has_result and len(inst) > 1 + entry.has_type:
            text += f" %{inst[1 + entry.has_type]}"
        return text + self._place(inst)


class Binary(Module):
    """A module whose words stay packed until they are asked for. A position counts words."""

    def __init__(self, words: array[int]) -> None:
        super().__init__([], bound=words[3], version=words[1], generator=words[2])
        self._words = words
        self._spans: dict[tuple[int, int], list[Instruction]] = {}
        self._positions: dict[int, list[int]] = {}
        at, end = self.extent
        while at < end:
            first: int = words[at]
            following = at + (first >> 16)
            if not at < following <= end:
                problem = "has a word count of 0" if following == at else "runs past the end"
                raise InvalidModuleError(f"Op{OP.name(first & 0xFFFF)} at word {at} {problem}")
            if others := self._positions.get(first):
                others.append(at)
            else:
                self._positions[first] = [at]
            at = following

    @property
    def instructions(self) -> list[Instruction]:
        return self.span(*self.extent)

    @property
    def extent(self) -> tuple[int, int]:
        return len(self.header), len(self._words)

    def positions(self) -> dict[int, list[int]]:
        return self._positions

    def following(self, position: int) -> int:
        return position + (self._words[position] >> 16)

    def opcode(self, position: int) -> int:
        return self._words[position] & 0xFFFF

    def span(self, start: int, end: int) -> list[Instruction]:
        if (start, end) not in self._spans:
            words, at = tuple(self._words[start:end].tolist()), 0
            self._spans[start, end] = found = []
            while at < end - start:
                found.append(words[at : (at := at + (words[at] >> 16))])
        return self._spans[start, end]

    def release(self, start: int, end: int) -> None:
        self._spans.pop((start, end), None)

    def _place(self, inst: Instruction) -> str:
        for (at, _), insts in self._spans.items():
            for other in insts:
                if other is inst:
                    return f" at word {at}"
                at += len(other)
        return ""


def instruction(opcode: int, operands: Sequence[int]) -> Instruction:
    if len(operands) >= MOST_WORDS:
        raise UnsupportedError(f"Op{OP.name(opcode)} would have more than {MOST_WORDS} words")
    return (((len(operands) + 1) << 16) | opcode, *operands)


def decode(data: bytes) -> Module:
    if len(data) < 20 or len(data) % 4:
        raise InvalidModuleError(f"the module is cut short at byte {len(data)}")
    words = array("I", data)
    if words[0] != MAGIC:
        words.byteswap()
    return Binary(words)


def encode(module: Module) -> bytes:
    """An array of words may stand for a run of instructions."""
    words = array("I", module.header)
    for kind, run in groupby(module.instructions, type):
        if kind is array:
            for each in run:
                words.extend(each)
        else:
            words.fromlist([*chain.from_iterable(run)])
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
