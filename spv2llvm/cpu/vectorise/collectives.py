"""The four operations across lanes, on which the library builds the rest.

lanes.ballot(bool)          a bit for each active lane in which it holds
lanes.first(x)              x in the first active lane
lanes.read(x, lane)         x in that lane
lanes.fold.STEP.SCAN.N(x)   a reduction or a scan over the active lanes of each N
"""

from __future__ import annotations

from spv2llvm.cpu.library.subgroups import identity
from spv2llvm.cpu.vectorise.lanes import Lanes
from spv2llvm.ir import constants, types
from spv2llvm.ir.instructions import ExtractElement
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.types import I32, I64
from spv2llvm.ir.values import Value


def is_varying(name: str, width: int) -> bool | None:
    """None where it depends on the operands."""
    if name == "lanes.read":
        return None
    return name.startswith("lanes.fold") and not name.endswith(f".reduce.{width}")


def fold(x: Lanes, step: str, scan: str, cluster: int, vector: Value) -> Value:
    b, width = x.b, x.width
    nothing = x.spread(identity(step, vector.type.element))
    total = b.select(x.mask, vector, nothing)

    def merged(first: Value, second: Value) -> Value:
        return combine(step, x.expr(first), x.expr(second)).value

    def shifted(value: Value, by: int) -> Value:
        return b.shuffle(nothing, value, range(width - by, 2 * width - by))

    distances = [1 << k for k in range(cluster.bit_length() - 1)]
    if scan == "reduce" and cluster == width:
        for half in reversed(distances):
            total = merged(*x.slices(total, half))
        return b.extract(total, 0)
    total = shifted(total, 1) if scan == "exclusive" else total
    for distance in distances:
        if scan == "reduce":
            total = merged(b.shuffle(total, None, [k ^ distance for k in range(width)]), total)
        else:
            total = merged(shifted(total, distance), total)
    return total


def _permute(x: Lanes, vector: Value, lanes: Value) -> Value:
    b, type = x.b, vector.type.element
    lanes = b.and_(lanes, x.width - 1)
    if constants.is_literal(lanes):
        return b.shuffle(vector, None, [lane.known or 0 for lane in constants.parts(lanes)])
    count = 512 // type.width
    if not x.machine.has_avx512 or type.width < 16 or count > x.width:

        def one(_: object, lane: Value) -> list[Value]:
            return [b.pure(ExtractElement(vector, lane))]

        return x.each_lane(x.mask, [lanes], [type], one)[0]
    word = types.integer(type.width)
    sources, pieces = x.slices(x.expr(vector).bits.value, count), []
    name = f"llvm.x86.avx512.vpermi2var.{ {16: 'hi', 32: 'd', 64: 'q'}[type.width] }.512"

    def from_pair(at: int, wanted: Value) -> Value:
        low, high = sources[at], sources[(at + 1) % len(sources)]
        return x.intrinsic(name, wanted.type, [low, wanted, high])

    for wanted in x.slices(b.resize(lanes, word), count):
        chosen = from_pair(0, wanted)
        for at in range(2, len(sources), 2):
            found = from_pair(at, wanted)
            chosen = b.select(b.compare("uge", wanted, at * count), found, chosen)
        pieces.append(chosen)
    return b.bitcast(x.concatenate(pieces), vector.type)


def emit(x: Lanes, name: str, operands: list[Value]) -> Value:
    value = operands[0]
    if name == "lanes.ballot":
        return x.bits(x.both(x.mask, x.spread(value))).to(I64, False).value
    if name == "lanes.first":
        return x.lane(value, x.first())
    if name == "lanes.read":
        if value.type.lanes and operands[1].type.lanes:
            return _permute(x, value, operands[1])
        return x.lane(value, x.expr(operands[1]).to(I32)) if value.type.lanes else value
    _, _, step, scan, cluster = name.split(".")
    return fold(x, step, scan, int(cluster), x.spread(value))
