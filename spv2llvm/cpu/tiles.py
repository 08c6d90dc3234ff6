"""How the lanes of a vector lie over the invocations."""

from __future__ import annotations

import math
from typing import NamedTuple

from spv2llvm.cpu.abi import AXES


class Tile(NamedTuple):
    """A vector is `rows` rows of `row_lanes` lanes. Within a row, x counts up."""

    width: int
    row_lanes: int

    @property
    def rows(self) -> int:
        return self.width // self.row_lanes


def tile(width: int, row_lanes: int, quads: bool) -> list[tuple[int, int]]:
    """Each lane's x and y within a vector, where there are no work-groups to keep together."""
    if quads:
        return [(((lane // 4) * 2) + (lane % 2), (lane // 2) % 2) for lane in range(width)]
    return [(lane % row_lanes, lane // row_lanes) for lane in range(width)]


def tile_size(width: int, row_lanes: int, quads: bool) -> tuple[int, int]:
    return (width // 2, 2) if quads else (row_lanes, width // row_lanes)


def varying_in_tile(width: int, row_lanes: int, quads: bool) -> set[str]:
    """The names of the positions that differ between lanes, without work-groups."""
    across, down = tile_size(width, row_lanes, quads)
    counts = {"x": across, "y": down, "lane": width, "copy": width}
    return {name for name, count in counts.items() if count > 1}


def varying_in_group(local: tuple[int, ...], width: int) -> set[str]:
    """The same in a work-group of this size."""
    found = {
        f"local_{AXES[axis]}"
        for axis in range(3)
        if local[axis] > 1 and math.prod(local[:axis]) % width
    }
    return found | ({"local_index", "lane", "copy"} if width > 1 else set())
