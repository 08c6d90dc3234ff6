"""The table through which a kernel follows pointers whose region is not known when compiling.

It starts with the place of its index, and goes on with the words of each `Row`. The index has a
count, and then entries in order of address: the first address of a range, the row for reading
through a pointer in that range, and the row for writing through it.

A pointer that was kept as a number does not say which array it came from. Where arrays overlap, or
one ends where the next starts, it may reach all the arrays that it could have come from.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Plan, Region, Row
from spv2llvm.cpu.launch.arguments import Memory
from spv2llvm.cpu.launch.regions import data_address
from spv2llvm.errors import LaunchError
from spv2llvm.ir.layout import round_up

Other = tuple[int, int, str]  # an array that is reached only by address: its start, size and name
Span = tuple[int, int, Region]  # a start and a size


def _span(region: Region, words: Sequence[Any], memory: Memory) -> tuple[int, int]:
    at, size = region.word - len(abi.HEADER), region.size or 0
    if region.kind == "launch":
        padded = words[at].ljust(round_up(size, 8), b"\0") if size else b""
        return memory.keep(memoryview(padded).cast("Q").tolist()), size
    if region.word:
        return words[at] + (region.start * words[at + 1]), words[at + 1]
    return (0, 0) if region.start < 0 else (region.start, size)


def _is_array(span: Span) -> bool:
    """Whether it is one of the caller's, and no null pointer."""
    start, _, region = span
    return bool(start) and region.kind == "buffer" and region.size is None


def _narrow_addresses(spans: Sequence[Span], free: int) -> tuple[dict[int, int], int]:
    """A 32-bit address for each array's start, and the next free one.

    Arrays that touch or overlap keep their distances, so that their pointers compare rightly.
    """
    found, end, shift = {}, -1, 0
    for start, size in sorted(span[:2] for span in spans if _is_array(span)):
        if start > end:
            shift = free - start
        end = max(end, start + size)
        found[start], free = start + shift, round_up(end + shift + 1, 128)
    return found, free


class Table:
    """The regions of one launch. `words` are the launch's, after the header."""

    def __init__(
        self,
        plan: Plan,
        words: Sequence[Any],
        memory: Memory,
        others: Sequence[Other],
        pointer_bits: int,
    ) -> None:
        spans = [(*_span(region, words, memory), region) for region in plan.regions]
        spans += [(start, size, Region(name, "buffer")) for start, size, name in others]
        is_narrow, free = pointer_bits == 32, 0xFFFF << 48
        moved: dict[int, int] = {}
        if is_narrow:
            moved, free = _narrow_addresses(spans, data_address(len(plan.regions), plan.regions))
        self.rows: list[Row] = []
        for number, (start, size, region) in enumerate(spans):
            if region.kind != "buffer":
                address, free = free, free + round_up(size + 1, 128)
            elif is_narrow and start and region.size is not None:
                address = data_address(number, plan.regions)
            else:
                address = moved.get(start, start)
            is_fixed = region.kind == "launch" or (region.name, start) in memory.read_only
            writable, in_scratch = 0 if is_fixed else size, region.kind in ("local", "private")
            row = Row(address, size, writable, start, in_scratch, region.lane_stride, region.name)
            self.rows.append(row)
        if is_narrow and free >= 1 << 32 and plan.needs_table:
            raise LaunchError("the arrays do not fit the addresses of a 32-bit kernel")
        self.index = self._index() if plan.needs_table else []

    def _index(self) -> list[tuple[int, int, int]]:
        """A pointer to the end of a region still belongs to it."""
        rows = self.rows
        placed = sorted(
            (row.address, row.address + row.size, number)
            for number, row in enumerate(rows)
            if row.address
        )
        points = sorted({0, *(at for start, end, _ in placed for at in (start, end + 1))})
        writable = [each for each in placed if rows[each[2]].writable_size]
        reads = self._owners(placed, points)
        writes = self._owners(writable, points) if len(writable) < len(placed) else reads
        return [(at, read, write or read) for at, read, write in zip(points, reads, writes)]

    def _owners(self, placed: list[tuple[int, int, int]], points: list[int]) -> list[int]:
        """For each address, a row that covers all the regions that hold it, or 0."""
        found = []
        first = started = 0  # of the regions that have not ended, and that have not started
        last_start, last_end, last = 0, -1, 0  # of the one that reaches furthest so far
        for point in points:
            while started < len(placed) and placed[started][0] <= point:
                if placed[started][1] > last_end:
                    last_start, last_end, last = placed[started]
                started += 1
            while first < started and placed[first][1] < point:
                first += 1
            if first == started:
                found.append(0)
            elif placed[first][0] == last_start:
                found.append(last)
            else:
                found.append(self._joined(self.rows[placed[first][2]], self.rows[last]))
        return found

    def _joined(self, low: Row, high: Row) -> int:
        size = high.address + high.size - low.address
        writable = size if low.writable_size and high.writable_size else 0
        name = f"{low.name} together with {high.name}"
        self.rows.append(low._replace(size=size, writable_size=writable, name=name))
        return len(self.rows) - 1

    def words(self) -> list[int]:
        rows = [word for row in self.rows for word in row[:-1]]
        entries = [word for entry in self.index for word in entry]
        return [1 + len(rows), *rows, len(self.index), *entries]
