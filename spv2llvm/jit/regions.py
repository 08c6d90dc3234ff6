"""Where a kernel's regions lie in one launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from spv2llvm import limits
from spv2llvm.errors import LaunchError, UnsupportedError
from spv2llvm.jit import abi
from spv2llvm.jit.abi import Plan, Region, Row
from spv2llvm.jit.arguments import Array, Memory
from spv2llvm.jit.program import Program, Slot, variable_label
from spv2llvm.llvm.data import initial_bytes
from spv2llvm.llvm.layout import round_up

Other = tuple[int, int, str]  # an array that is reached only by address: its start, size and name


def _data_address(number: int, regions: Sequence[Region]) -> int:
    """With 32-bit pointers, a program-scope variable's address. It never changes."""
    return 4096 + sum(
        round_up((each.size or 0) + 1, 128) for each in regions[:number] if each.kind == "buffer"
    )


def program_data(program: Program) -> list[tuple[Slot, Array]]:
    """Program-scope variables, which keep their values from one launch to the next."""
    slots = {slot.about: slot for slot in program.slots_of("data")}
    contents = {variable: initial_bytes(variable, program.layout) for variable in slots}
    arrays = {variable: np.frombuffer(data, np.uint8) for variable, (data, _) in contents.items()}
    width = program.layout.pointers[0] // 8
    for variable, (data, pointers) in contents.items():
        for at, target, offset in pointers:
            if target not in slots:
                raise UnsupportedError(
                    f"the initialiser of {slots[variable].label} has the address of "
                    f"{variable_label(target)}, which differs between launches or invocations"
                )
            start = arrays[target].ctypes.data
            if width == 4:
                start = _data_address(slots[target].region, program.regions)
            data[at : at + width] = ((start + offset) % (1 << 8 * width)).to_bytes(width, "little")
        arrays[variable].flags.writeable = not variable.global_constant
    return [(slot, arrays[variable]) for variable, slot in slots.items()]


def _span(region: Region, words: Sequence[Any], memory: Memory) -> tuple[int, int]:
    at, size = region.word - len(abi.HEADER), region.size or 0
    if region.kind == "launch":
        padded = words[at].ljust(round_up(size, 8), b"\0") if size else b""
        return memory.keep(memoryview(padded).cast("Q").tolist()), size
    if region.word:
        return words[at], words[at + 1]
    return (0, 0) if region.start < 0 else (region.start, size)


def table_rows(
    plan: Plan, words: Sequence[Any], memory: Memory, others: Sequence[Other], pointer_bits: int
) -> list[Row]:
    """`words` are the launch's, after the header."""
    narrow, rows = pointer_bits == 32, []
    made_up = _data_address(len(plan.regions), plan.regions) if narrow else 0xFFFF << 48
    spans = [(*_span(region, words, memory), region) for region in plan.regions]
    spans += [(start, size, Region(name, "buffer")) for start, size, name in others]
    for number, (start, size, region) in enumerate(spans):
        if region.kind == "buffer" and not (narrow and start):
            address = start
        elif region.kind == "buffer" and region.size is not None:
            address = _data_address(number, plan.regions)
        else:
            address, made_up = made_up, made_up + round_up(size + 1, 128)
        is_fixed = region.kind == "launch" or (region.name, start) in memory.read_only
        writable, in_scratch = 0 if is_fixed else size, region.kind in ("local", "private")
        row = Row(address, size, writable, start, in_scratch, region.lane_stride, region.name)
        rows.append(row)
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
