"""Chooses how many lanes a vector has, and how they lie over the invocations."""

from __future__ import annotations

import math

from spv2llvm.cpu.analysis.profile import Profile
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.unit import ADDRESSED, SIZED, Unit
from spv2llvm.cpu.targets.target import Target
from spv2llvm.cpu.tiles import Tile
from spv2llvm.ir.layout import power_of_two
from spv2llvm.ir.passes import as_pass


def _registers(profile: Profile, target: Target) -> int:
    """How many make up a vector."""
    work, size = profile.work, profile.size
    if size > target.large_kernel:
        return 1
    if target.gather_cost * (work["scattered"] + work["rows"]) > work["arithmetic"]:
        # In a small loop, a gather is mostly waited for. Rows need all the registers.
        is_small_loop = profile.has_loops and size <= target.small_gather_loop
        return 4 if is_small_loop and not work["rows"] else 1
    if size > target.small_kernel:
        return 2
    if profile.has_loops:  # further registers hide the latency of what a loop carries
        return 4 if profile.most_carried <= target.few_carried_values else 2
    return 4 if profile.accesses <= target.few_accesses else 2


def _width(kernel: ScalarKernel, profile: Profile) -> int:
    description, target, work = kernel.description, kernel.target, profile.work
    if description.uses_subgroups:
        return description.subgroup_size
    if description.waits:  # a lock that one lane holds would stop its whole vector
        return 1
    if description.is_quick or description.checks:
        return target.lanes
    if description.width:
        return description.width
    if work["arithmetic"] < target.uneven_gather_cost * work["uneven"]:
        return 1
    return min(target.lanes * _registers(profile, target), target.widest)


def _tile(kernel: ScalarKernel, width: int) -> Tile:
    """A vector shrinks where the grid or the work-group would not fill it."""
    description, target = kernel.description, kernel.target
    is_fixed, most_rows = description.uses_subgroups, target.most_rows
    if description.group:
        total = math.prod(description.group)
        across = next((size for size in description.group if size > 1), 1)
        width = width if is_fixed else min(width, power_of_two(total))
        row = width if across == total else min(across & -across, width)
        if target.lanes <= row * most_rows < width and not is_fixed:
            width = row * most_rows
        return Tile(width, row if row * most_rows >= width else width)
    if is_fixed or description.row >= width:
        return Tile(width, width)
    if description.row >= 4:
        return Tile(min(width, description.row * most_rows), description.row)
    return Tile(min(width, target.lanes), 1)


def _other_widths(kernel: ScalarKernel, profile: Profile) -> list[int]:
    """The neighbours of the chosen width, and one lane: first, where addresses lie apart."""
    description, target, width = kernel.description, kernel.target, kernel.facts.tile.width
    if description.uses_subgroups or description.waits or description.checks:
        return []
    wanted = [width // 2, width * 2] if width > 1 else [target.lanes]
    found = [each for each in wanted if target.lanes <= each <= target.widest]
    if width > 1:
        is_likely = width == target.lanes and (profile.work["scattered"] or profile.work["rows"])
        found.insert(0 if is_likely else len(found), 1)
    return [each for each in found if _tile(kernel, each).width == each]


@as_pass("choose-width", ADDRESSED, SIZED)
def choose_width(unit: Unit) -> None:
    """Chooses the lanes of a vector, and those of each of its rows."""
    kernel = unit.kernel
    profile = kernel.analysis(Profile)
    kernel.facts.tile = _tile(kernel, _width(kernel, profile))
    kernel.facts.other_widths = _other_widths(kernel, profile)
    kernel.facts.cost = profile.work.total()
