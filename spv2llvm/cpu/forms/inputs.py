"""What the arguments of a kernel stand for, once it is scalar. The vectoriser supplies them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class LaunchValue:
    """The value that lies so many bytes into the launch."""

    byte: int


@dataclass(frozen=True)
class RegionStart:
    """The address of a region's first byte."""

    region: int


@dataclass(frozen=True)
class ScratchStart:
    """The address of the worker's scratch memory, as a number."""


@dataclass(frozen=True)
class Position:
    """Where the invocation is. The names are:

    x, y, z                 in the grid, if work-groups need not be kept together
    tile_x, tile_y          its vector in the grid, likewise
    group_x, ...            its work-group in the grid
    local_x, ...            in its work-group
    local_index             the same, as one number
    vector                  its vector in its work-group
    lane                    in its vector
    copy                    which of the copies of private memory is its own
    """

    name: str


@dataclass(frozen=True)
class Pattern:
    """A constant for each lane of a vector."""

    lanes: tuple[int, ...]


Source = LaunchValue | RegionStart | ScratchStart | Position | Pattern


class Input(NamedTuple):
    """One argument: where its value comes from, and the most that it can be."""

    source: Source
    most: int | None = None
