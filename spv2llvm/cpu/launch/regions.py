"""Where a kernel's regions lie in one launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from spv2llvm import limits
from spv2llvm.cpu.abi import Plan, Region
from spv2llvm.cpu.launch.arguments import Array
from spv2llvm.cpu.program import Program, Slot, variable_label
from spv2llvm.errors import LaunchError, UnsupportedError
from spv2llvm.ir.data import initial_bytes
from spv2llvm.ir.layout import round_up
from spv2llvm.ir.values import Variable


def data_address(number: int, regions: Sequence[Region]) -> int:
    """With 32-bit pointers, a program-scope variable's address. It never changes."""
    sizes = [each.size for each in regions[:number] if each.kind == "buffer"]
    return 4096 + sum(round_up(size + 1, 128) for size in sizes if size is not None)


def program_data(program: Program, arrays: dict[Variable, Array]) -> list[tuple[Slot, Array]]:
    """Program-scope variables, which keep their values from one launch to the next.

    Those that are not yet in `arrays` are made, and added to it.
    """
    slots = {slot.variable: slot for slot in program.slots_of("data")}
    contents = {
        variable: initial_bytes(variable, program.layout)
        for variable in slots
        if variable not in arrays
    }
    arrays |= {variable: np.frombuffer(data, np.uint8) for variable, (data, _) in contents.items()}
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
                start = data_address(slots[target].region, program.regions)
            data[at : at + width] = ((start + offset) % (1 << 8 * width)).to_bytes(width, "little")
        arrays[variable].flags.writeable = not variable.global_constant
    return [(slot, arrays[variable]) for variable, slot in slots.items()]


def place_locals(plan: Plan, words: list[Any], places: Sequence[int]) -> int:
    """Puts the local arguments after the kernel's own scratch memory. Gives the size of it all."""
    end = plan.scratch
    copies = 1 + max(each.start * (each.size is None) for each in plan.regions)
    for at in places:
        words[at], end = end, end + round_up(copies * words[at + 1], 128)
    if end > limits.SCRATCH_BYTES:
        raise LaunchError(
            f"{end} bytes of local memory are past the limit of {limits.SCRATCH_BYTES}"
        )
    return end
