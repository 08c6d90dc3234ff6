"""One variant of a kernel, ready to launch."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

from spv2llvm import limits
from spv2llvm.errors import LaunchError
from spv2llvm.jit import abi, cache, grids
from spv2llvm.jit.abi import Plan, Region, Site
from spv2llvm.jit.addresses import lane_stride
from spv2llvm.jit.arguments import Memory
from spv2llvm.jit.grids import Piece
from spv2llvm.jit.machine import Machine
from spv2llvm.jit.reports import Row
from spv2llvm.jit.runtime import runtime
from spv2llvm.llvm.layout import round_up


def plan_from_json(fields: list[Any]) -> Plan:
    plan = Plan(*fields)
    return plan._replace(
        regions=[Region(*each) for each in plan.regions], sites=[Site(*each) for each in plan.sites]
    )


class Compiled:
    def __init__(self, entry: cache.Entry, target: Machine) -> None:
        self.plan = plan_from_json(entry[1])
        self.library = runtime().link(entry[0], target)
        self.run: int = self.library["run"]


class Step:
    """A variant and the piece of a grid that it runs: all that does not depend on the arguments."""

    def __init__(self, variant: abi.Variant, compiled: Compiled, piece: Piece) -> None:
        self.variant, self.compiled, self.plan, self.piece = variant, compiled, compiled.plan, piece
        words = piece.words(self.plan)
        self.header = struct.pack(f"{len(words) + 1}Q", compiled.run, *words)
        units = math.prod(piece.units)
        self.most_threads = units if units * self.plan.cost >= grids.WORTH_SHARING else 1


def data_address(number: int, regions: Sequence[Region]) -> int:
    """With 32-bit pointers, a program-scope variable's address. It never changes."""
    return 4096 + sum(
        round_up((each.size or 0) + 1, 128) for each in regions[:number] if each.kind == "buffer"
    )


def table_rows(
    plan: Plan,
    words: Sequence[Any],
    memory: Memory,
    others: Sequence[tuple[int, int, str]],
    pointer_bits: int,
) -> list[Row]:
    """`words` are the launch's, after the header. `others` are arrays that have no region."""
    narrow, rows = pointer_bits == 32, []
    made_up = data_address(len(plan.regions), plan.regions) if narrow else 0xFFFF << 48
    extra = [Region(name, "buffer", -1 - at) for at, (_, _, name) in enumerate(others)]
    for number, region in enumerate([*plan.regions, *extra]):
        at, size, start = region.word - len(abi.HEADER), region.size or 0, region.start
        if region.kind == "launch":
            start = memory.keep(
                list(
                    struct.unpack(
                        f"{round_up(size, 8) // 8}Q", words[at].ljust(round_up(size, 8), b"\0")
                    )
                )
            )
        elif region.word:
            start, size = others[-1 - region.word][:2] if region.word < 0 else words[at : at + 2]
        size = 0 if start < 0 else size
        if region.kind == "buffer" and not (narrow and start):
            address = start
        elif region.kind == "buffer" and region.size is not None:
            address = data_address(number, plan.regions)
        else:
            address, made_up = made_up, made_up + round_up(size + 1, 128)
        in_scratch = region.kind in ("local", "private")
        is_fixed = region.kind == "launch" or (start in memory.read_only and not in_scratch)
        stride = lane_stride(region) if region.kind == "private" else 0
        rows.append(
            Row(
                address,
                size,
                0 if is_fixed else size,
                max(start, 0),
                in_scratch,
                stride,
                region.name,
            )
        )
    if narrow and made_up >= 1 << 32 and plan.needs_table:
        raise LaunchError("the arrays do not fit the addresses of a 32-bit kernel")
    return rows


def place_locals(plan: Plan, words: list[Any], places: Sequence[int]) -> int:
    """Puts the local arguments after the kernel's own scratch memory. Gives the size of it all."""
    end = plan.scratch
    for at in places:
        words[at], end = end, end + round_up(words[at + 1], 128)
    if end > limits.SCRATCH_BYTES:
        raise LaunchError(
            f"{end} bytes of local memory are past the limit of {limits.SCRATCH_BYTES}"
        )
    return end
