"""Which invocation each lane is."""

from __future__ import annotations

import math
from typing import NamedTuple

from spv2llvm.cpu.abi import AXES
from spv2llvm.cpu.vectorise.lanes import Affine, Lanes
from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.values import Value


class Coordinate(NamedTuple):
    value: Value  # a scalar if all lanes share it
    shape: Affine | None = None


def tile(width: int, row_lanes: int, quads: bool) -> list[tuple[int, int]]:
    """Each lane's x and y within a vector, where there are no work-groups to keep together."""
    if quads:
        return [(lane // 4 * 2 + lane % 2, lane // 2 % 2) for lane in range(width)]
    return [(lane % row_lanes, lane // row_lanes) for lane in range(width)]


def tile_size(width: int, row_lanes: int, quads: bool) -> tuple[int, int]:
    return (width // 2, 2) if quads else (row_lanes, width // row_lanes)


def _counting(x: Lanes, starts: list[Expr], stride: int, steps: list[int]) -> Coordinate:
    """`steps` are from the first start to each lane."""
    if not any(steps):
        return Coordinate(starts[0].value)
    vector = x.b.add(x.spread(starts[0].value), constants.vector_of(starts[0].type, steps))
    return Coordinate(vector, Affine(tuple(start.value for start in starts), stride))


def _in_order(x: Lanes, start: Expr) -> Coordinate:
    starts = [start + row * x.row_lanes for row in range(x.rows)]
    return _counting(x, starts, 1, list(range(x.width)))


def in_tile(x: Lanes, corner: list[Expr], quads: bool) -> dict[str, Coordinate]:
    across, down = map(list, zip(*tile(x.width, x.row_lanes, quads)))
    found = {
        "x": _counting(x, corner[:1], 1, across),
        "y": _counting(x, [corner[1] + row for row in range(x.rows)], 0, down),
        "z": Coordinate(corner[2].value),
    }
    if quads or x.row_lanes == 1 < x.width:
        found = {name: Coordinate(position.value) for name, position in found.items()}
    lane = _in_order(x, corner[0].lift(0))
    return found | {"lane": lane, "copy": lane, "vector": Coordinate(corner[0].lift(0).value)}


def varying_in_tile(width: int, row_lanes: int, quads: bool) -> set[str]:
    across, down = tile_size(width, row_lanes, quads)
    counts = {"x": across, "y": down, "lane": width, "copy": width}
    return {name for name, count in counts.items() if count > 1}


def varying_in_group(local: tuple[int, ...], width: int) -> set[str]:
    found = {
        f"local_{AXES[axis]}"
        for axis in range(3)
        if local[axis] > 1 and math.prod(local[:axis]) % width
    }
    return found | ({"local_index", "lane", "copy"} if width > 1 else set())


def in_group(
    x: Lanes, local: tuple[int, ...], group: list[Expr], vector: Expr, keeps_private: bool
) -> dict[str, Coordinate]:
    total, varying, first = math.prod(local), varying_in_group(local, x.width), vector * x.width
    index, lane = _in_order(x, first), _in_order(x, first.lift(0))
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
            is_last = inner * size == total and total % x.width == 0
            return linear.udiv(inner) if is_last else linear.udiv(inner).urem(size)

        if name not in varying:
            found[name] = Coordinate(along(first).value)
        elif inner == 1 and size == total and x.rows == 1:
            found[name] = index
        else:
            starts = tuple(along(first + row * x.row_lanes).value for row in range(x.rows))
            counts = inner == 1 and size % x.row_lanes == 0
            if counts and size == x.row_lanes:
                found[name] = _counting(x, [first.lift(0)], 1, [k % size for k in range(x.width)])
            else:
                shape = Affine(starts, int(counts)) if counts or inner % x.row_lanes == 0 else None
                found[name] = Coordinate(along(x.expr(index.value)).value, shape)
    return found
