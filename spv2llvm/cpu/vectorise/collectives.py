"""The four operations across lanes, on which the library builds the rest. See `forms.scalar`."""

from __future__ import annotations

from spv2llvm.cpu.vectorise import matrix_calls
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.ir import constants, types
from spv2llvm.ir.instructions import ExtractElement
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.types import I32
from spv2llvm.ir.values import Value
from spv2llvm.library.reductions import identity

MATRIX = "lanes.matrix."


def fold(ctx: Context, step: str, scan: str, cluster: int, vector: Value) -> Value:
    """A reduction or a scan of the active lanes of each cluster."""
    b, width = ctx.b, ctx.width
    nothing = b.spread(identity(step, vector.type.element))
    total = b.select(ctx.mask, vector, nothing)

    def merged(first: Value, second: Value) -> Value:
        return combine(step, b.expr(first), b.expr(second)).value

    def shifted(value: Value, by: int) -> Value:
        return b.shuffle(nothing, value, range(width - by, 2 * width - by))

    distances = [1 << k for k in range(cluster.bit_length() - 1)]
    if scan == "reduce" and cluster == width:
        for half in reversed(distances):
            total = merged(*b.slices(total, half))
        return b.extract(total, 0)
    total = shifted(total, 1) if scan == "exclusive" else total
    for distance in distances:
        if scan == "reduce":
            total = merged(b.shuffle(total, None, [k ^ distance for k in range(width)]), total)
        else:
            total = merged(shifted(total, distance), total)
    return total


def _permute(ctx: Context, vector: Value, lanes: Value) -> Value:
    b, type = ctx.b, vector.type.element
    lanes = b.and_(lanes, ctx.width - 1)
    if constants.is_literal(lanes):
        return b.shuffle(vector, None, [lane.known or 0 for lane in constants.parts(lanes)])
    count = ctx.target.permuted_lanes(type)
    if not 0 < count <= ctx.width:

        def one(_: object, lane: Value) -> list[Value]:
            return [b.pure(ExtractElement(vector, lane))]

        return ctx.each_lane(ctx.mask, [lanes], [type], one)[0]
    word = types.integer(type.width)
    sources, pieces = b.slices(b.expr(vector).bits.value, count), []

    def from_pair(at: int, wanted: Value) -> Value:
        low, high = sources[at], sources[(at + 1) % len(sources)]
        return ctx.target.permute_pair(b, low, high, wanted)

    for wanted in b.slices(b.resize(lanes, word), count):
        chosen = from_pair(0, wanted)
        for at in range(2, len(sources), 2):
            found = from_pair(at, wanted)
            chosen = b.select(b.compare("uge", wanted, at * count), found, chosen)
        pieces.append(chosen)
    return b.bitcast(b.concatenate(pieces), vector.type)


def emit(ctx: Context, name: str, operands: list[Value]) -> Value | None:
    b, value = ctx.b, operands[0]
    if name.startswith(MATRIX):
        matrix_calls.emit(ctx, name.removeprefix(MATRIX), operands)
        return None
    if name == "lanes.ballot":
        bits = b.bits(b.both(ctx.mask, b.spread(value)))
        return bits.to(types.integer(max(ctx.width, 64)), False).value
    if name == "lanes.first":
        return b.lane(value, ctx.first())
    if name == "lanes.read":
        if value.type.lanes and operands[1].type.lanes:
            return _permute(ctx, value, operands[1])
        return b.lane(value, b.expr(operands[1]).to(I32)) if value.type.lanes else value
    _, _, step, scan, cluster = name.split(".")
    return fold(ctx, step, scan, int(cluster), b.spread(value))
