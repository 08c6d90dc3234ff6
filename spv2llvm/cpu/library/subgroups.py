"""Operations across the lanes of a subgroup, from the four that the vectoriser has."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce

from spv2llvm.cpu.abi import SUBGROUP_SIZES, Site
from spv2llvm.cpu.check import marks
from spv2llvm.cpu.forms.scalar import ACROSS_LANES
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library import ids
from spv2llvm.cpu.library.registry import Call, whole
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.layout import power_of_two
from spv2llvm.ir.transforms.loop_form import LOOP_TOKEN
from spv2llvm.ir.types import I1, I8, I32
from spv2llvm.library.reductions import (
    ARITHMETIC,
    CLUSTERED,
    FIRST_ARITHMETIC,
    INCLUSIVE,
    PARTITIONED,
    PLAIN_SCANS,
    REDUCE,
    identity,
)
from spv2llvm.library.registry import Vector, pick, union
from spv2llvm.mapping.opcodes import SCOPE

STEPS = {f"GroupNonUniform{name}": step for name, step in ARITHMETIC.items()}
STEPS |= {f"Group{name}NonUniformAMD": ARITHMETIC[name] for name in FIRST_ARITHMETIC}
SCANS = ("reduce", "inclusive", "exclusive", "reduce")


def _across(kernel: KernelBuilder, name: str, x: Expr, *others: Expr) -> Expr:
    """Bools travel as bytes."""
    carried = x.to(I8) if x.type is I1 else x
    operands = [each.value for each in (carried, *others)]
    result = kernel.pseudo(f"lanes.{name}", carried.type, operands, ACROSS_LANES)
    return result.to(I1) if x.type is I1 else result


def ballot(kernel: KernelBuilder, condition: Expr) -> Expr:
    return kernel.pseudo("lanes.ballot", ids.ballot_type(kernel), [condition.value], ACROSS_LANES)


def active(kernel: KernelBuilder) -> Expr:
    return ballot(kernel, kernel.number(I1, 1))


def read(kernel: KernelBuilder, x: Expr, lane: Expr) -> Expr:
    return _across(kernel, "read", x, lane.to(I32, False))


def first(kernel: KernelBuilder, x: Expr) -> Expr:
    return _across(kernel, "first", x)


def _bit(bits: Expr, lane: Expr) -> Expr:
    return bits.lshr(lane.to(bits.type, False) & (bits.width - 1)).to(I1)


def _last(bits: Expr) -> Expr:
    return (bits.width - 1) - bits.count_zeros("ctlz")


def _bits(kernel: KernelBuilder, words: Vector) -> Expr:
    """Of a ballot: only those of lanes that there can be."""
    type = ids.ballot_type(kernel)
    bits = union(word.to(type, False) << at for at, word in zip(range(0, type.width, 32), words))
    return bits & (1 << kernel.settings.subgroup_size) - 1


def _scanned(kernel: KernelBuilder, bits: Expr, scan: int) -> Expr:
    """Those of these lanes that count towards this one's result."""
    if scan == REDUCE:
        return bits
    return bits & ids.lanes_where(kernel, "Le" if scan == INCLUSIVE else "Lt")


def _over_lanes(
    kernel: KernelBuilder, start: Vector, step: Callable[[Vector, Expr], Vector]
) -> Vector:
    """A loop that takes each lane's number in turn."""
    b, before, body = kernel.b, kernel.b.block, kernel.b.new_block()
    b.jump(body)
    b.move(body)
    lane, *carried = (
        b.phi(each.type, [(each.value, before)]) for each in [kernel.number(I32, 0), *start]
    )
    outer = kernel.token
    if outer:
        token = b.call(b.declare(LOOP_TOKEN, types.TOKEN, []), [])
        token.token, kernel.token = outer, token
    results = step([kernel.expr(each) for each in carried], kernel.expr(lane))
    kernel.token, following = outer, kernel.expr(lane) + 1
    for phi, value in zip([lane, *carried], [following, *results]):
        phi.add(value.value, body)
    after = b.new_block()
    b.branch(following.below(kernel.settings.subgroup_size).value, body, after)
    b.move(after)
    return results


def _require_subgroup(call: Call, scope: Vector) -> None:
    if call.literal(scope, "scope") != SCOPE["Subgroup"]:
        raise UnsupportedError(f"Op{call.name} cannot be run at another scope than Subgroup")


def fold(call: Call, step: str, operation: int, x: Vector, extra: Vector | None) -> Vector:
    kernel = call.kernel
    if operation < PARTITIONED:
        cluster = kernel.settings.subgroup_size
        if extra and operation == CLUSTERED:
            cluster = min(call.literal(extra, "cluster size"), cluster)
            call.require(
                cluster == power_of_two(cluster), "needs a power of two as its cluster size"
            )
        return [_across(kernel, f"fold.{step}.{SCANS[operation]}.{cluster}", lane) for lane in x]
    members = _scanned(kernel, _bits(kernel, extra or []) & active(kernel), operation - PARTITIONED)

    def add_lane(totals: Vector, lane: Expr) -> Vector:
        counts = _bit(members, lane)
        return [
            counts.select(combine(step, t, read(kernel, own, lane)), t) for t, own in zip(totals, x)
        ]

    return _over_lanes(kernel, [kernel.expr(identity(step, lane.type)) for lane in x], add_lane)


@whole(" ".join(STEPS))
def arithmetic(
    call: Call, scope: Vector, operation: Vector, x: Vector, extra: Vector | None = None
) -> Vector:
    _require_subgroup(call, scope)
    known = [*PLAIN_SCANS, CLUSTERED, *(PARTITIONED + scan for scan in PLAIN_SCANS if extra)]
    return fold(call, STEPS[call.name], call.enumerant(operation, "operation", known), x, extra)


def _same(x: Vector, y: Vector) -> Expr:
    return reduce(Expr.__and__, map(Expr.eq, x, y))


@whole("GroupNonUniformPartitionEXT")
def partition(call: Call, x: Vector) -> Vector:
    kernel = call.kernel

    def add_lane(found: Vector, lane: Expr) -> Vector:
        same = _same(x, [read(kernel, own, lane) for own in x])
        return [found[0] | same.to(found[0].type) << lane.to(found[0].type)]

    # A NaN equals nothing, but its lane is still in its own set.
    (bits,) = _over_lanes(kernel, [ids.lanes_where(kernel, "Eq")], add_lane)
    return ids.ballot_words(bits & active(kernel))


def _all(kernel: KernelBuilder, condition: Expr) -> Expr:
    return ballot(kernel, ~condition).eq(0)


def _rotated(lane: Expr, delta: Expr, size: Expr | int = SUBGROUP_SIZES[-1]) -> Expr:
    return lane & -lane.lift(size) | lane + delta & lane.lift(size) - 1


# Each takes the operands after the scope.
VOTES: dict[str, Callable[..., Expr | Vector]] = {
    "Elect": lambda kernel: first(kernel, ids.lane(kernel)).eq(ids.lane(kernel)),
    "All": lambda kernel, x: _all(kernel, x[0]),
    "Any": lambda kernel, x: ballot(kernel, x[0]).ne(0),
    "AllEqual": lambda kernel, x: _all(kernel, _same(x, [first(kernel, lane) for lane in x])),
    "BroadcastFirst": lambda kernel, x: [first(kernel, lane) for lane in x],
    "Ballot": lambda kernel, x: ids.ballot_words(ballot(kernel, x[0])),
    "InverseBallot": lambda kernel, words: _bit(_bits(kernel, words), ids.lane(kernel)),
    "BallotBitExtract": lambda kernel, words, at: _bit(_bits(kernel, words), at[0]),
    "BallotFindLSB": lambda kernel, words: _bits(kernel, words).count_zeros("cttz"),
    "BallotFindMSB": lambda kernel, words: _last(_bits(kernel, words)),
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
    kernel = call.kernel
    name = OLDER_NAMES.get(call.name) or re.sub("Group(NonUniform)?", "", call.name)
    if call.name not in OLDER_NAMES:
        _require_subgroup(call, operands[0])
        operands = operands[1:]
    if name in VOTES:
        result = VOTES[name](kernel, *operands)
        return result.to(call.type) if isinstance(result, Expr) else result
    source = SOURCES[name](ids.lane(kernel), *(each[0].to(I32, False) for each in operands[1:]))
    found = [read(kernel, lane, source) for lane in operands[0]]
    if "undefined" in kernel.settings.checks:
        is_there = source.below(kernel.settings.subgroup_size) & _bit(active(kernel), source)
        return [marks.undefined(kernel, each, ~is_there, Site("undefined")) for each in found]
    return found


@whole("GroupNonUniformBallotBitCount")
def count_ballot(call: Call, scope: Vector, operation: Vector, words: Vector) -> Expr:
    bits, scan = _bits(call.kernel, words), call.literal(operation, "operation")
    return _scanned(call.kernel, bits, scan).call("ctpop").to(call.type)


@whole("GroupNonUniformQuadAllKHR GroupNonUniformQuadAnyKHR")
def quad_vote(call: Call, x: Vector) -> Expr:
    wants_all = "All" in call.name
    votes = ballot(call.kernel, ~x[0] if wants_all else x[0])
    quad = votes.lshr((ids.lane(call.kernel) & -4).to(votes.type)) & 15
    return quad.eq(0) if wants_all else quad.ne(0)


@whole("SubgroupShuffleDownINTEL SubgroupShuffleUpINTEL")
def shuffle_two(call: Call, low: Vector, high: Vector, delta: Vector) -> Vector:
    """From two values laid end to end."""
    kernel, size = call.kernel, call.kernel.settings.subgroup_size
    at = ids.lane(kernel) + (delta[0] if "Down" in call.name else size - delta[0])
    return [
        at.below(size).select(read(kernel, a, at), read(kernel, b, at)) for a, b in zip(low, high)
    ]


@whole("SubgroupBlockReadINTEL SubgroupBlockWriteINTEL")
def block_access(call: Call, address: Vector, data: Vector | None = None) -> Vector:
    kernel, type = call.kernel, data[0].type if data else call.type.scalar
    size, count = kernel.layout.size(type), len(data) if data else call.type.lanes or 1
    places = [
        kernel.offset(
            address[0].value, (ids.lane(kernel) + at * kernel.settings.subgroup_size) * size
        )
        for at in range(count)
    ]
    for place, lane in zip(places, data or ()):
        kernel.store_scalar(lane.value, type, place)
    return [] if data else [kernel.read(type, place) for place in places]


@whole("amd_MbcntAMD")
def count_below(call: Call, mask: Vector) -> Expr:
    below = ids.lanes_where(call.kernel, "Lt")
    return (mask[0].to(below.type, False) & below).call("ctpop").to(call.type)


@whole("amd_WriteInvocationAMD")
def write_invocation(call: Call, x: Vector, new: Vector, lane: Vector) -> Vector:
    return [ids.lane(call.kernel).eq(lane[0]).select(b, a) for a, b in zip(x, new)]


@whole("amd_ SwizzleInvocationsAMD SwizzleInvocationsMaskedAMD")
def swizzle(call: Call, x: Vector, pattern: Vector) -> Vector:
    kernel, lane = call.kernel, ids.lane(call.kernel)
    if "Masked" in call.name:
        source = (lane & pattern[0] | pattern[1]) & 31 ^ pattern[2] & 31 | lane & -32
    else:
        source = (lane & -4) + pick(pattern, lane & 3)
    return [_bit(active(kernel), source).select(read(kernel, own, source), 0) for own in x]
