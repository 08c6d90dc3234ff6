"""Operations across the lanes of a subgroup, from the four that the vectoriser has."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import reduce

from spv2llvm.cpu.flat import Flat
from spv2llvm.cpu.forms.scalar import ACROSS_LANES
from spv2llvm.cpu.library import ids
from spv2llvm.cpu.library.integers import limits_of
from spv2llvm.cpu.library.registry import Call, Vector, pick, whole
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.transforms.loop_form import LOOP_TOKEN
from spv2llvm.ir.types import I1, I8, I32, I64, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping.opcodes import SCOPE

ARITHMETIC = {
    "IAdd": "add", "FAdd": "fadd", "IMul": "mul", "FMul": "fmul", "SMin": "smin", "UMin": "umin",
    "FMin": "fmin", "SMax": "smax", "UMax": "umax", "FMax": "fmax", "BitwiseAnd": "and",
    "BitwiseOr": "or", "BitwiseXor": "xor", "LogicalAnd": "and", "LogicalOr": "or",
    "LogicalXor": "xor",
}  # fmt: skip
# Those that SPIR-V 1.0 has for groups, and AMD's extension too.
FIRST_ARITHMETIC = [name for name in ARITHMETIC if name.endswith(("Add", "Min", "Max"))]
STEPS = {f"GroupNonUniform{name}": step for name, step in ARITHMETIC.items()}
STEPS |= {f"Group{name}NonUniformAMD": ARITHMETIC[name] for name in FIRST_ARITHMETIC}
REDUCE, INCLUSIVE, CLUSTERED, PARTITIONED = 0, 1, 3, 6  # of GroupOperation
SCANS = ("reduce", "inclusive", "exclusive", "reduce")


def identity(step: str, type: Type) -> Value:
    is_float = type.kind == "float"
    least, most = (-math.inf, math.inf) if is_float else limits_of(type.width, step[0] == "s")
    values = {"mul": 1, "and": -1, "min": most, "max": least}
    return constants.number(type, values.get(step[-3:], 0))


def _across(flat: Flat, name: str, x: Expr, *others: Expr) -> Expr:
    """Bools travel as bytes."""
    carried = x.to(I8) if x.type is I1 else x
    operands = [each.value for each in (carried, *others)]
    result = flat.pseudo(f"lanes.{name}", carried.type, operands, ACROSS_LANES)
    return result.to(I1) if x.type is I1 else result


def ballot(flat: Flat, condition: Expr) -> Expr:
    return flat.pseudo("lanes.ballot", I64, [condition.value], ACROSS_LANES)


def active(flat: Flat) -> Expr:
    return ballot(flat, flat.number(I1, 1))


def read(flat: Flat, x: Expr, lane: Expr) -> Expr:
    return _across(flat, "read", x, lane.to(I32, False))


def first(flat: Flat, x: Expr) -> Expr:
    return _across(flat, "first", x)


def _bit(bits: Expr, lane: Expr) -> Expr:
    return bits.lshr(lane.to(I64, False) & 63).to(I1)


def _bits(flat: Flat, words: Vector) -> Expr:
    """Of a ballot: only those of lanes that there can be."""
    bits = words[0].to(I64, False)
    if len(words) > 1:
        bits |= words[1].to(I64, False) << 32
    return bits & (1 << flat.settings.subgroup_size) - 1


def _scanned(flat: Flat, bits: Expr, scan: int) -> Expr:
    """Those of these lanes that count towards this one's result."""
    if scan == REDUCE:
        return bits
    return bits & ids.lanes_where(flat, "Le" if scan == INCLUSIVE else "Lt")


def _over_lanes(flat: Flat, start: Vector, step: Callable[[Vector, Expr], Vector]) -> Vector:
    """A loop that takes each lane's number in turn."""
    b, before, body = flat.b, flat.b.block, flat.b.new_block()
    b.jump(body)
    b.move(body)
    lane, *carried = (
        b.phi(each.type, [(each.value, before)]) for each in [flat.number(I32, 0), *start]
    )
    outer = flat.notes.token
    if outer:
        token = b.call(b.declare(LOOP_TOKEN, types.TOKEN, []), [])
        token.token, flat.notes.token = outer, token
    results = step([flat.expr(each) for each in carried], flat.expr(lane))
    flat.notes.token, following = outer, flat.expr(lane) + 1
    for phi, value in zip([lane, *carried], [following, *results]):
        phi.add(value.value, body)
    after = b.new_block()
    b.branch(following.below(flat.settings.subgroup_size).value, body, after)
    b.move(after)
    return results


def _require_subgroup(call: Call, scope: Vector) -> None:
    if call.literal(scope, "scope") != SCOPE["Subgroup"]:
        raise UnsupportedError(f"Op{call.name} cannot be run at another scope than Subgroup")


def fold(call: Call, step: str, operation: int, x: Vector, extra: Vector | None) -> Vector:
    flat = call.flat
    if operation < PARTITIONED:
        cluster = flat.settings.subgroup_size
        if extra and operation == CLUSTERED:
            cluster = min(call.literal(extra, "cluster size"), cluster)
        return [_across(flat, f"fold.{step}.{SCANS[operation]}.{cluster}", lane) for lane in x]
    members = _scanned(flat, _bits(flat, extra or []) & active(flat), operation - PARTITIONED)

    def add_lane(totals: Vector, lane: Expr) -> Vector:
        counts = _bit(members, lane)
        return [
            counts.select(combine(step, t, read(flat, own, lane)), t) for t, own in zip(totals, x)
        ]

    return _over_lanes(flat, [flat.expr(identity(step, lane.type)) for lane in x], add_lane)


@whole(" ".join(STEPS))
def arithmetic(
    call: Call, scope: Vector, operation: Vector, x: Vector, extra: Vector | None = None
) -> Vector:
    _require_subgroup(call, scope)
    return fold(call, STEPS[call.name], call.literal(operation, "operation"), x, extra)


def _same(x: Vector, y: Vector) -> Expr:
    return reduce(Expr.__and__, map(Expr.eq, x, y))


@whole("GroupNonUniformPartitionEXT")
def partition(call: Call, x: Vector) -> Vector:
    flat = call.flat

    def add_lane(found: Vector, lane: Expr) -> Vector:
        same = _same(x, [read(flat, own, lane) for own in x])
        return [found[0] | same.to(I64) << lane.to(I64)]

    # A NaN equals nothing, but its lane is still in its own set.
    (bits,) = _over_lanes(flat, [ids.lanes_where(flat, "Eq")], add_lane)
    return ids.ballot_words(bits & active(flat))


def _all(flat: Flat, condition: Expr) -> Expr:
    return ballot(flat, ~condition).eq(0)


def _rotated(lane: Expr, delta: Expr, size: Expr | int = 64) -> Expr:
    return lane & -lane.lift(size) | lane + delta & lane.lift(size) - 1


# Each takes the operands after the scope.
VOTES: dict[str, Callable[..., Expr | Vector]] = {
    "Elect": lambda flat: first(flat, ids.lane(flat)).eq(ids.lane(flat)),
    "All": lambda flat, x: _all(flat, x[0]),
    "Any": lambda flat, x: ballot(flat, x[0]).ne(0),
    "AllEqual": lambda flat, x: _all(flat, _same(x, [first(flat, lane) for lane in x])),
    "BroadcastFirst": lambda flat, x: [first(flat, lane) for lane in x],
    "Ballot": lambda flat, x: ids.ballot_words(ballot(flat, x[0])),
    "InverseBallot": lambda flat, words: _bit(_bits(flat, words), ids.lane(flat)),
    "BallotBitExtract": lambda flat, words, at: _bit(_bits(flat, words), at[0]),
    "BallotFindLSB": lambda flat, words: _bits(flat, words).count_zeros("cttz"),
    "BallotFindMSB": lambda flat, words: 63 - _bits(flat, words).count_zeros("ctlz"),
}
# The lane to read, from this one and the operands after the value.
SOURCES: dict[str, Callable[..., Expr]] = {
    "Broadcast": lambda _, other: other,
    "Shuffle": lambda _, other: other,
    "ShuffleXor": lambda lane, mask: lane ^ mask,
    "ShuffleUp": lambda lane, delta: lane - delta,
    "ShuffleDown": lambda lane, delta: lane + delta,
    "RotateKHR": _rotated,
    "QuadBroadcast": lambda lane, index: lane & -4 | index & 3,
    "QuadSwap": lambda lane, direction: lane ^ direction + 1,
}
OLDER_NAMES = {
    "SubgroupBallotKHR": "Ballot", "SubgroupFirstInvocationKHR": "BroadcastFirst",
    "SubgroupAllKHR": "All", "SubgroupAnyKHR": "Any", "SubgroupAllEqualKHR": "AllEqual",
    "SubgroupReadInvocationKHR": "Broadcast", "SubgroupShuffleINTEL": "Shuffle",
    "SubgroupShuffleXorINTEL": "ShuffleXor",
}  # fmt: skip


@whole(" ".join([*OLDER_NAMES, *(f"GroupNonUniform{name}" for name in [*VOTES, *SOURCES])]))
def vote_or_shuffle(call: Call, *operands: Vector) -> Expr | Vector:
    flat = call.flat
    name = OLDER_NAMES.get(call.name) or re.sub("Group(NonUniform)?", "", call.name)
    if call.name not in OLDER_NAMES:
        _require_subgroup(call, operands[0])
        operands = operands[1:]
    if name in VOTES:
        result = VOTES[name](flat, *operands)
        return result.to(call.type) if isinstance(result, Expr) else result
    source = SOURCES[name](ids.lane(flat), *(each[0].to(I32, False) for each in operands[1:]))
    return [read(flat, lane, source) for lane in operands[0]]


@whole("GroupNonUniformBallotBitCount")
def count_ballot(call: Call, scope: Vector, operation: Vector, words: Vector) -> Expr:
    bits, scan = _bits(call.flat, words), call.literal(operation, "operation")
    return _scanned(call.flat, bits, scan).call("ctpop").to(call.type)


@whole("GroupNonUniformQuadAllKHR GroupNonUniformQuadAnyKHR")
def quad_vote(call: Call, x: Vector) -> Expr:
    wants_all = "All" in call.name
    votes = ballot(call.flat, ~x[0] if wants_all else x[0])
    quad = votes.lshr((ids.lane(call.flat) & -4).to(I64)) & 15
    return quad.eq(0) if wants_all else quad.ne(0)


@whole("SubgroupShuffleDownINTEL SubgroupShuffleUpINTEL")
def shuffle_two(call: Call, low: Vector, high: Vector, delta: Vector) -> Vector:
    """From two values laid end to end."""
    flat, size = call.flat, call.flat.settings.subgroup_size
    at = ids.lane(flat) + (delta[0] if "Down" in call.name else size - delta[0])
    return [at.below(size).select(read(flat, a, at), read(flat, b, at)) for a, b in zip(low, high)]


@whole("SubgroupBlockReadINTEL SubgroupBlockWriteINTEL")
def block_access(call: Call, address: Vector, data: Vector | None = None) -> Vector:
    flat, type = call.flat, data[0].type if data else call.type.scalar
    size, count = flat.layout.size(type), len(data) if data else call.type.lanes or 1
    places = [
        flat.offset(address[0].value, (ids.lane(flat) + at * flat.settings.subgroup_size) * size)
        for at in range(count)
    ]
    for place, lane in zip(places, data or ()):
        flat.store_scalar(lane.value, type, place)
    return [] if data else [flat.read(type, place) for place in places]


@whole("amd_MbcntAMD")
def count_below(call: Call, mask: Vector) -> Expr:
    return (mask[0].to(I64, False) & ids.lanes_where(call.flat, "Lt")).call("ctpop").to(call.type)


@whole("amd_WriteInvocationAMD")
def write_invocation(call: Call, x: Vector, new: Vector, lane: Vector) -> Vector:
    return [ids.lane(call.flat).eq(lane[0]).select(b, a) for a, b in zip(x, new)]


@whole("amd_ SwizzleInvocationsAMD SwizzleInvocationsMaskedAMD")
def swizzle(call: Call, x: Vector, pattern: Vector) -> Vector:
    flat, lane = call.flat, ids.lane(call.flat)
    if "Masked" in call.name:
        source = (lane & pattern[0] | pattern[1]) & 31 ^ pattern[2] & 31 | lane & 32
    else:
        source = (lane & -4) + pick(pattern, lane & 3)
    return [_bit(active(flat), source).select(read(flat, own, source), 0) for own in x]
