"""The shape of a launch, and its division into units."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from spv2llvm import limits
from spv2llvm.cpu import tiles
from spv2llvm.cpu.abi import SMALL, WIDTHS, Plan
from spv2llvm.cpu.launch.arguments import misuse
from spv2llvm.errors import LaunchError
from spv2llvm.ir.layout import power_of_two, round_up
from spv2llvm.reflection import EntryPoint

Triple = tuple[int, int, int]
ONES, ZEROS = (1, 1, 1), (0, 0, 0)
LARGEST_DEFAULT_GROUP = 256
WIDEST = max(WIDTHS)
SIZES = {
    "Kernel": ("global_size", "local_size", "global_offset"),
    "GLCompute": ("groups",),
    "Fragment": (),
    "Vertex": ("global_offset",),
}
# Roughly in instructions: what is worth waking a thread for, and the least that one takes at once.
WORTH_SHARING, CHUNK = 60_000, 20_000


def triple(name: str, given: Any, rest: int, least: int = 0) -> tuple[Triple, int]:
    """With the number of axes that were given."""
    try:
        values = list(map(operator.index, given if hasattr(given, "__len__") else [given]))
    except TypeError:
        values = []
    if not 1 <= len(values) <= 3 or not least <= min(values) <= max(values) < 1 << 62:
        raise LaunchError(
            f"{name} takes one to three whole numbers of at least {least}, not {given!r}"
        )
    x, y, z, *_ = [*values, rest, rest]
    return (x, y, z), len(values)


class Grid(NamedTuple):
    size: Triple
    local: Triple
    offset: Triple = ZEROS
    axes: int = 3

    def checked(self) -> Grid:
        if math.prod(self.local) > limits.GROUP_SIZE:
            raise LaunchError(
                f"a work-group of {self.local} is past the limit of {limits.GROUP_SIZE} invocations"
            )
        if math.prod(self.size) >= 1 << 62:
            raise LaunchError(f"a launch of {self.size} has too many invocations to count")
        return self

    @property
    def groups(self) -> list[int]:
        return [-(-size // local) for size, local in zip(self.size, self.local)]

    @property
    def is_large(self) -> bool:
        ends = [size + at for size, at in zip(self.size, self.offset)]
        return max(ends) >= SMALL - limits.GROUP_SIZE

    @property
    def is_even(self) -> bool:
        return not any(map(operator.mod, self.size, self.local))

    @property
    def row(self) -> int:
        return min(power_of_two(self.size[0]), WIDEST) if self.size[1] > 1 else WIDEST

    def words(self, first_group: Triple) -> list[int]:
        """The header from `work_dim` to its end."""
        return [self.axes, *self.size, *self.offset, *self.local, *self.groups, *first_group]

    def pieces(self) -> Iterator[tuple[Triple, Triple, Triple]]:
        """The size, the first and the count of like work-groups. At an edge they may be smaller."""
        choices = []
        for size, local in zip(self.size, self.local):
            whole, rest = divmod(size, local)
            parts = (local, 0, whole), (rest, whole, 1)
            choices.append([(each, first, count) for each, first, count in parts if each and count])
        for x, y, z in product(*choices):
            sizes, firsts, counts = zip(x, y, z)
            yield sizes, firsts, counts


def _default_local(size: Triple) -> Triple:
    """Powers of two that divide the size, so that few sizes need code of their own."""
    room, found = LARGEST_DEFAULT_GROUP, []
    for each in size:
        found.append(min(each & -each or 1, room))
        room //= found[-1]
    return found[0], found[1], found[2]


def requested(
    entry: EntryPoint,
    global_size: Any,
    local_size: Any,
    global_offset: Any,
    groups: Any,
    rows: Triple | None,
) -> Grid:
    """From a call's keywords. `rows` are a shader's pixels or vertices."""
    names = ("global_size", "local_size", "global_offset", "groups")
    for name, value in zip(names, (global_size, local_size, global_offset, groups)):
        if value is not None and name not in SIZES[entry.stage]:
            raise misuse(entry.stage, name)
    offset = ZEROS if global_offset is None else triple("global_offset", global_offset, 0)[0]
    if rows:
        return Grid(rows, ONES, offset).checked()
    if global_size is None and groups is None:
        raise LaunchError(f"a {entry.stage} entry point needs {SIZES[entry.stage][0]}")
    stated = entry.local_size
    required = triple("the work-group size", stated, 1, 1)[0] if stated else None
    if groups is not None:
        local = required or ONES
        x, y, z = map(operator.mul, triple("groups", groups, 1)[0], local)
        return Grid((x, y, z), local).checked()
    whole, axes = triple("global_size", global_size, 1)
    if local_size is None:
        return Grid(whole, required or _default_local(whole), offset, axes).checked()
    local, local_axes = triple("local_size", local_size, 1, 1)
    if local_axes != axes:
        raise LaunchError(f"global_size has {axes} dimensions, and local_size has {local_axes}")
    if required and local != required:
        raise LaunchError(f"the kernel requires a local_size of {required}, not {local}")
    return Grid(whole, local, offset, axes).checked()


class Piece(NamedTuple):
    """The part of a grid that one call of the runtime covers."""

    grid: Grid
    local: Triple | None  # if its units are work-groups
    first: Triple
    units: Triple
    lanes: list[tuple[int, int]]  # otherwise, the x and y of each lane

    @staticmethod
    def of_tiles(grid: Grid, plan: Plan) -> Piece:
        across, down = tiles.tile_size(plan.width, plan.row_lanes, plan.quads)
        units = -(-grid.size[0] // across), -(-grid.size[1] // down), grid.size[2]
        lanes = tiles.tile(plan.width, plan.row_lanes, plan.quads)
        return Piece(grid, None, ZEROS, units, lanes)

    def words(self, plan: Plan) -> list[int]:
        """The header from `grain` to `units_y`."""
        return [max(CHUNK // max(plan.cost, 1), 1), *self.units[:2]]

    @property
    def tile(self) -> tuple[int, int]:
        """The invocations that a unit covers across and down, or 1 and 1 for a work-group."""
        x, y = self.lanes[-1] if self.lanes else (0, 0)
        return x + 1, y + 1

    def seam(self, unit: int) -> int:
        """The first unit, from this one on, before which vectors of any width end together."""
        if self.local:
            return unit
        (across, down), (columns, rows, _) = self.tile, self.units
        whole, step = columns, max(WIDEST // across, 1)
        if self.grid.row < WIDEST:
            whole, step = columns * rows, columns * (WIDEST // down)
        return unit - (unit % whole) + min(round_up(unit % whole, step), whole)

    def unit_at(self, other: Piece, seam: int) -> int:
        """The unit that starts where a seam of the other piece's lies."""
        x, y, z = _unravel(seam, other.units)
        x, y = (at * theirs // own for at, theirs, own in zip((x, y), other.tile, self.tile))
        return (((z * self.units[1]) + y) * self.units[0]) + x

    def invocation(self, plan: Plan, unit: int, vector: int, lane: int) -> tuple[int, ...]:
        """Its global id."""
        place = _unravel(unit, self.units)
        if self.local:
            within = _unravel(vector * plan.width + lane, self.local)
            ids = [
                (at + first) * size + own
                for at, first, size, own in zip(place, self.first, self.grid.local, within)
            ]
        else:
            ids = [
                at * (last + 1) + own
                for at, last, own in zip(place, (*self.lanes[-1], 0), (*self.lanes[lane], 0))
            ]
        return tuple(map(operator.add, ids, self.grid.offset))


def _unravel(index: int, sizes: Triple) -> Triple:
    return index % sizes[0], index // sizes[0] % sizes[1], index // (sizes[0] * sizes[1])
