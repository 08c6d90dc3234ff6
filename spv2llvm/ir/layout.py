"""Sizes, alignments and offsets under a module's data layout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from spv2llvm import limits
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value

DEFAULT = "p0:64:64-i1:8-i8:8-i16:16-i32:32-i64:32"
MOST_ALIGNMENT = 1 << 31  # LLVM gives a null pointer twice this, which does not fit 32 bits


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def align_at(align: int, offset: int) -> int:
    """Of what lies so far into something with this alignment."""
    either = (align or 1) | offset
    return either & -either


def power_of_two(value: int) -> int:
    """The least one that is no smaller."""
    return 1 << max(value - 1, 0).bit_length()


def units_of(size: int) -> list[tuple[int, Type]]:
    """So many bytes as integers of the usual widths, each with its offset.

    The units shrink, as LLVM 22 may abort when it joins equal ones into a truncated value.
    """
    sizes = [8] * (size // 8) + [each for each in (4, 2, 1) if size & each]
    return [(at, types.integer(8 * each)) for at, each in zip(accumulate(sizes, initial=0), sizes)]


@lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[dict[int, int], dict[str, dict[int, int]]]:
    """The bits of pointers by address space, and the alignments of each kind by width."""
    pointers: dict[int, int] = {}
    aligns: dict[str, dict[int, int]] = {"i": {}, "f": {}, "v": {}}
    for kind, key, value in re.findall(r"(?:^|-)([pifv])(\d*):(\d+)", f"{DEFAULT}-{text}"):
        if kind == "p":
            pointers[int(key or 0)] = int(value)
        else:
            aligns[kind][int(key)] = max(int(value) // 8, 1)
    return pointers, aligns


class DataLayout:
    """The sizes, alignments and offsets of types, by a module's data layout string."""

    def __init__(self, text: str) -> None:
        self.pointers, self.aligns = _parsed(text)
        self._structs: dict[Type, tuple[list[int], int, int]] = {}

    def bits(self, type: Type) -> int:
        """Of a scalar or a vector. A target type is a handle as wide as a pointer."""
        scalar = type.scalar
        width = scalar.width or self.pointers.get(scalar.addrspace, self.pointers[0])
        return width * (type.lanes or 1)

    def store_size(self, type: Type) -> int:
        return self.size(type) if type.is_aggregate else (self.bits(type) + 7) // 8

    def size(self, type: Type) -> int:
        """The distance between neighbours in an array."""
        if type.kind == "struct":
            size = self._struct(type)[1]
        elif type.kind == "array":
            size = type.count * self.size(type.element)
        else:
            return round_up(self.store_size(type), self.align(type))
        if size > limits.TYPE_BYTES:
            raise UnsupportedError(
                f"a type of {size} bytes is past the limit of {limits.TYPE_BYTES}"
            )
        return size

    def align(self, type: Type) -> int:
        if type.kind == "struct":
            return self._struct(type)[2]
        if type.kind == "array":
            return self.align(type.element)
        bits, table = self.bits(type), self.aligns.get(type.kind[0], {})
        if type.kind == "int":
            return table[min((width for width in table if width >= bits), default=max(table))]
        return table.get(bits) or power_of_two((bits + 7) // 8)

    def offset(self, type: Type, index: int) -> int:
        if type.kind == "struct":
            return self._struct(type)[0][index]
        return index * (self.store_size(type.element) if type.lanes else self.size(type.element))

    def is_bit_packed(self, type: Type) -> bool:
        """Whether it is a vector whose lanes lie closer than an array's: of i1 or i24, say."""
        return bool(type.lanes) and self.bits(type.element) != 8 * self.size(type.element)

    def _struct(self, type: Type) -> tuple[list[int], int, int]:
        if type not in self._structs:
            offsets, end, strictest = [], 0, 1
            for field in type.fields:
                align = 1 if type.packed else self.align(field)
                offsets.append(round_up(end, align))
                end, strictest = offsets[-1] + self.size(field), max(strictest, align)
            self._structs[type] = offsets, round_up(end, strictest), strictest
        return self._structs[type]

    def leaves(self, type: Type, start: int = 0) -> Iterator[tuple[int, Type]]:
        """The offset and type of each scalar in a value, in order."""
        if type.lanes or type.is_aggregate:
            for index in constants.members(type):
                yield from self.leaves(type.member(index), start + self.offset(type, index))
        else:
            yield start, type

    def steps(self, type: Type, indices: Sequence[Value]) -> tuple[int, list[tuple[Value, int]]]:
        """A getelementptr's bytes: a constant, and each other index with its stride."""
        constant, terms = 0, []
        for position, index in enumerate(indices):
            if position and type.kind == "struct":
                constant += self.offset(type, index.known or 0)
                type = type.fields[index.known or 0]
                continue
            type = type.element if position else type
            if index.known is None:
                terms.append((index, self.size(type)))
            else:
                constant += constants.signed(index) * self.size(type)
        return constant, terms
