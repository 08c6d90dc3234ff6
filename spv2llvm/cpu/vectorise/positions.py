"""Which invocation each lane is: the values of the inputs that `forms.inputs.Position` names."""

from __future__ import annotations

import math
from typing import NamedTuple

from spv2llvm.cpu import tiles
from spv2llvm.cpu.abi import AXES
from spv2llvm.cpu.tiles import Tile
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.cpu.vectorise.context import Affine
from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.values import Value


class Coordinate(NamedTuple):
    """One position of all the lanes."""

    value: Value  # a scalar if they share it
    affine: Affine | None = None


def _counting(b: VectorBuilder, starts: list[Expr], stride: int, steps: list[int]) -> Coordinate:
    """`steps` are from the first start to each lane."""
    if not any(steps):
        return Coordinate(starts[0].value)
    vector = b.add(b.spread(starts[0].value), constants.vector_of(starts[0].type, steps))
    return Coordinate(vector, Affine(tuple(start.value for start in starts), stride))


def _in_order(b: VectorBuilder, tile: Tile, start: Expr) -> Coordinate:
    starts = [start + (row * tile.row_lanes) for row in range(tile.rows)]
    return _counting(b, starts, 1, list(range(tile.width)))


def in_tile(b: VectorBuilder, tile: Tile, place: list[Expr], quads: bool) -> dict[str, Coordinate]:
    """For the vector at this place among those that cover the grid."""
    corner = [at * step for at, step in zip(place, (*tiles.tile_size(*tile, quads), 1))]
    across, down = map(list, zip(*tiles.tile(*tile, quads)))
    found = {
        "x": _counting(b, corner[:1], 1, across),
        "y": _counting(b, [corner[1] + row for row in range(tile.rows)], 0, down),
        "z": Coordinate(corner[2].value),
    }
    if quads or tile.row_lanes == 1 < tile.width:  # there are no rows in which x counts up
        found = {name: Coordinate(each.value) for name, each in found.items()}
    found |= {f"tile_{axis}": Coordinate(at.value) for axis, at in zip("xy", place)}
    lane = _in_order(b, tile, corner[0].lift(0))
    return found | {"lane": lane, "copy": lane, "vector": Coordinate(corner[0].lift(0).value)}


def in_group(
    b: VectorBuilder,
    tile: Tile,
    local: tuple[int, ...],
    group: list[Expr],
    vector: Expr,
    keeps_private: bool,
) -> dict[str, Coordinate]:
    """For one vector of a work-group. `keeps_private` gives each vector its own private memory."""
    (width, row_lanes), total = tile, math.prod(local)
    varying, first = tiles.varying_in_group(local, width), vector * width
    index, lane = _in_order(b, tile, first), _in_order(b, tile, first.lift(0))
    found = {f"group_{axis}": Coordinate(each.value) for axis, each in zip(AXES, group)}
    found |= {
        "local_index": index,
        "lane": lane,
        "copy": index if keeps_private else lane,
        "vector": Coordinate(vector.value),
    }
    for axis, size in enumerate(local):
        name, inner = f"local_{AXES[axis]}", math.prod(local[:axis])

        def along(linear: Expr, inner: int = inner, size: int = size) -> Expr:
            is_last = inner * size == total and total % width == 0
            return linear.udiv(inner) if is_last else linear.udiv(inner).urem(size)

        if name not in varying:
            found[name] = Coordinate(along(first).value)
        elif inner == 1 and size == total and tile.rows == 1:
            found[name] = index
        else:
            starts = tuple(along(first + (row * row_lanes)).value for row in range(tile.rows))
            counts = inner == 1 and size % row_lanes == 0
            if counts and size == row_lanes:
                found[name] = _counting(b, [first.lift(0)], 1, [k % size for k in range(width)])
            else:
                affine = Affine(starts, int(counts)) if counts or inner % row_lanes == 0 else None
                found[name] = Coordinate(along(b.expr(index.value)).value, affine)
    return found
