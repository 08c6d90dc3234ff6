"""Finds the few bases from which all the lanes of an index are a constant away."""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.cpu.analysis.counters import without_constant
from spv2llvm.cpu.vectorise import affine
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.ir import constants, op
from spv2llvm.ir.instructions import is_sum
from spv2llvm.ir.types import I32
from spv2llvm.ir.values import Value

FARTHEST = 1 << 28  # from a base, so that an index that is inside its region has not wrapped


class Spread(NamedTuple):
    """Where the conditions hold, each active lane's index is one of the bases plus an offset."""

    bases: list[Value]
    lanes: list[tuple[int, int] | None]  # the number of its base, and its offset; None if idle
    conditions: tuple[Value, ...]
    swap: Value | None = None  # if given, lane i has the index of lane `i ^ swap` instead

    def offsets(self, base: int) -> list[int]:
        return [lane[1] for lane in self.lanes if lane and lane[0] == base]


def _peeled(value: Value) -> tuple[Value, int]:
    """Constants all have the base 0."""
    base, constant = without_constant(value)
    if base.known is not None:
        return constants.zero(base.type), constant + constants.signed(base)
    return base, constant


def _exchange(ctx: Context, index: Value) -> Spread | None:
    """For `base + (i ^ j)`, as in a sorting network: each register reads a block of its own."""
    b, lanes, added = ctx.b, ctx.target.permuted_lanes(I32), constants.zero(index.type)
    if is_sum(index) and not all(each in ctx.varying for each in index.operands):
        shared, index = sorted(index.operands, key=ctx.varying.__contains__)
        added = ctx.get(shared)
    if index.opcode is not op.XOR or index.type is not I32 or not 0 < lanes <= ctx.row_lanes:
        return None
    bits, counter = sorted(index.operands, key=ctx.varying.__contains__)
    form = None if bits in ctx.varying else affine.derive(ctx, counter)
    form = form and affine.linear(ctx, form)
    if not form or form.stride != 1 or ctx.rows > 1:
        return None
    start, flips = b.expr(form.starts[0]), b.expr(ctx.get(bits))
    blocks = [(start + at) ^ (flips & -lanes) for at in range(0, ctx.width, lanes)]
    conditions = (*form.conditions, (start & (lanes - 1)).eq(0).value)
    own: list[tuple[int, int] | None] = [divmod(lane, lanes) for lane in range(ctx.width)]
    bases = [b.add(block.value, added) for block in blocks]
    return Spread(bases, own, conditions, (flips & (lanes - 1)).value)


def find(ctx: Context, index: Value, may_swap: bool) -> Spread | None:
    if may_swap and (found := _exchange(ctx, index)):
        return found
    form = affine.derive(ctx, index)
    if not form:
        return None
    starts = [_peeled(start) for start in form.starts]
    bases = list(dict.fromkeys(base for base, _ in starts))
    is_active = ctx.active_lanes or [True] * ctx.width
    lanes: list[tuple[int, int] | None] = []
    for lane, offset in enumerate(affine.lane_offsets(ctx, form)):
        base, constant = starts[(lane // ctx.row_lanes) % len(starts)]
        lanes.append((bases.index(base), offset + constant) if is_active[lane] else None)
    is_near = all(abs(lane[1]) < FARTHEST for lane in lanes if lane)
    return Spread(bases, lanes, form.conditions) if is_near and any(lanes) else None
