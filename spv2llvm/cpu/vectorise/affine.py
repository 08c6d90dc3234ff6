"""Sees an index as a start and a stride, so that a vector of accesses needs no gather.

Some steps hold only for most vectors: a clamp that clamps nothing, a quotient that all lanes share,
a sum that does not wrap. Those come with conditions, which are tested once for the vector.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from spv2llvm.cpu.abi import SMALL
from spv2llvm.cpu.analysis.counters import constant_factor
from spv2llvm.cpu.analysis.ranges import SIGNED, Ranges
from spv2llvm.cpu.forms.inputs import Pattern
from spv2llvm.cpu.forms.scalar import Operation, called, operation
from spv2llvm.cpu.vectorise.context import Affine, Context
from spv2llvm.ir import constants, op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call, is_sum
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Inst, Value

LARGEST_STRIDE = 1 << 16


def _ends(ctx: Context, start: Value, stride: int) -> tuple[Expr, Expr]:
    """The values of a row's first and last active lanes."""
    first, last = (ctx.b.expr(start) + lane.to(start.type) * stride for lane in ctx.ends())
    return first, last


def derive(ctx: Context, value: Value, depth: int = 24) -> Affine | None:
    if value not in ctx.varying:
        return Affine((ctx.get(value),))
    if (given := ctx.kernel.inputs.get(value)) and isinstance(given.source, Pattern):
        return Affine((constants.zero(value.type),), offsets=given.source.lanes)
    if (
        value not in ctx.values.affine
        and depth
        and value.type.kind == "int"
        and operation(value) in RULES
    ):
        numbers = value.operands[1:] if value.opcode is op.SELECT else value.operands
        operands = [derive(ctx, each, depth - 1) for each in numbers]
        known = [operand for operand in operands if operand]
        ctx.values.affine[value] = _derived(ctx, value, known) if all(operands) else None
    result: Affine | None = ctx.values.affine.get(value)
    return result


def _derived(ctx: Context, value: Value, operands: list[Affine]) -> Affine | None:
    if any(each.offsets for each in operands) and (found := _with_offsets(ctx, value, operands)):
        return found
    rows = [found for each in operands if (found := linear(ctx, each))]
    rule = RULES[operation(value)]
    found = rule(ctx, value, *rows) if len(rows) == len(operands) else None
    if found and rule is not _resized:
        ctx.values.guesses |= set(found.conditions).difference(*(each.conditions for each in rows))
    return found if found and _is_short(ctx, found.stride, value.type) else None


def _is_short(ctx: Context, stride: int, type: Type) -> bool:
    """A row's ends show whether it wraps only if it is shorter than the type's range."""
    return abs(stride) <= min(LARGEST_STRIDE, ((1 << type.width) - 1) // ctx.row_lanes)


def lane_offsets(ctx: Context, form: Affine) -> tuple[int, ...]:
    """What each lane of the vector adds to its row's start."""
    return form.offsets or tuple((lane % ctx.row_lanes) * form.stride for lane in range(ctx.width))


def linear(ctx: Context, form: Affine) -> Affine | None:
    """The same with a stride, if its offsets have one."""
    offsets, lanes = form.offsets, ctx.row_lanes
    if not offsets:
        return form
    stride, firsts = offsets[1] - offsets[0] if lanes > 1 else 0, offsets[::lanes]
    if any(
        each != firsts[at // lanes] + ((at % lanes) * stride) for at, each in enumerate(offsets)
    ):
        return None
    count = max(len(form.starts), len(firsts) if len(set(firsts)) > 1 else 1)
    starts = [ctx.b.add(form.starts[row % len(form.starts)], firsts[row]) for row in range(count)]
    found = Affine(tuple(starts), stride, form.conditions)
    return found if _is_short(ctx, stride, starts[0].type) else None


def _with_offsets(ctx: Context, value: Value, operands: list[Affine]) -> Affine | None:
    """The operations that need no stride: sums, multiples, and extensions that do not wrap."""
    columns, factor = [lane_offsets(ctx, each) for each in operands], constant_factor(value)
    if is_sum(value) or value.opcode is op.SUB:
        apply = operator.sub if value.opcode is op.SUB else operator.add
        offsets = tuple(map(apply, *columns))
        found = _by_row(ctx, tuple(operands), 0, lambda a, b: (apply(a, b), []))
    elif factor is not None or value.opcode in (op.TRUNC, op.FREEZE):
        offsets = tuple(each * (1 if factor is None else factor) for each in columns[0])
        found = _exactly(ctx, value, 0, *operands)
    elif value.opcode in (op.ZEXT, op.SEXT) and value.operands[0].type.width >= 32:
        offsets, low, high = columns[0], min(columns[0]), max(columns[0])

        def step(start: Expr) -> tuple[Expr, list[Expr]]:
            first, last = (_apply(ctx, value, start + each) for each in (low, high))
            return first - low, [(last - first).eq(high - low)]

        found = _by_row(ctx, tuple(operands), 0, step)
    else:
        return None
    return found._replace(offsets=offsets)


Step = Callable[..., tuple[Expr, list[Expr]]]  # from each operand's start: a start, and conditions


def _by_row(ctx: Context, operands: tuple[Affine, ...], stride: int, step: Step) -> Affine:
    count = max(len(operand.starts) for operand in operands)
    rows = [
        step(*(ctx.b.expr(o.starts[row % len(o.starts)]) for o in operands)) for row in range(count)
    ]
    conditions = [each for operand in operands for each in operand.conditions]
    conditions += [each.value for _, own in rows for each in own]
    return Affine(tuple(start.value for start, _ in rows), stride, tuple(dict.fromkeys(conditions)))


def _apply(ctx: Context, value: Value, *operands: Expr) -> Expr:
    """The operands may be anything: a row may be idle, or an earlier condition may have failed."""
    assert isinstance(value, Inst)
    if isinstance(value, Call):
        return operands[0].call(called(value).removeprefix("llvm."), *operands[1:])
    if value.opcode in op.DIVISIONS:
        left, right = operands
        operands = left, right.safe_divisor(left, signed=value.opcode in op.SIGNED)
    result = ctx.b.expr(ctx.b.pure(value.like(value.type, [operand.value for operand in operands])))
    may_be_poison = value.opcode in op.SHIFTS and not operands[1].value.is_constant
    return result.frozen() if may_be_poison else result


def _exactly(ctx: Context, value: Value, stride: int, *operands: Affine) -> Affine:
    return _by_row(ctx, operands, stride, lambda *starts: (_apply(ctx, value, *starts), []))


def _additive(ctx: Context, value: Value, left: Affine, right: Affine) -> Affine | None:
    if value.opcode is op.SUB:
        return _exactly(ctx, value, left.stride - right.stride, left, right)
    if is_sum(value):
        return _by_row(ctx, (left, right), left.stride + right.stride, lambda a, b: (a + b, []))
    if value.opcode is op.XOR and value.operands[1].known == (1 << value.type.width) - 1:
        return _exactly(ctx, value, -left.stride, left, right)
    if not (left.stride or right.stride):
        return _exactly(ctx, value, 0, left, right)
    # Flipping or setting only bits above those in which the lanes differ keeps their order.
    moving, fixed = (right, left) if right.stride else (left, right)
    return _keeps_stride(ctx, value, moving, fixed)


def _keeps_stride(ctx: Context, value: Value, moving: Affine, fixed: Affine) -> Affine | None:
    span = moving.stride * ctx.row_lanes
    if fixed.stride or span <= 0 or span & (span - 1):
        return None

    def step(start: Expr, bits: Expr) -> tuple[Expr, list[Expr]]:
        moved = _apply(ctx, value, start, bits)
        return moved, [((start | bits) & (span - moving.stride)).eq(0) & (bits & (span - 1)).eq(0)]

    return _by_row(ctx, (moving, fixed), moving.stride, step)


def _scaled(ctx: Context, value: Value, left: Affine, right: Affine) -> Affine | None:
    if not (left.stride or right.stride):
        return _exactly(ctx, value, 0, left, right)
    factor = constant_factor(value)
    return None if factor is None else _exactly(ctx, value, left.stride * factor, left, right)


def _same_slope(ctx: Context, value: Value, moving: Affine, *others: Affine) -> Affine:
    """For an operation that keeps the distance between lanes, except across a jump."""

    def step(start: Expr, *rest: Expr) -> tuple[Expr, list[Expr]]:
        before = _ends(ctx, start.value, moving.stride)
        (first, last), lanes = (_apply(ctx, value, end, *rest) for end in before), ctx.ends()
        places = [lane.to(value.type) * moving.stride for lane in lanes]
        conditions = [(last - first).eq(places[1] - places[0])]
        return first - places[0], conditions + ([_in_order(value, moving, *before)] if rest else [])

    return _by_row(ctx, (moving, *others), moving.stride, step)


def _in_order(value: Value, moving: Affine, first: Expr, last: Expr) -> Expr:
    """Whether the row does not wrap, in the sense that the operation reads it."""
    low, high = (first, last) if moving.stride > 0 else (last, first)
    return low <= high if operation(value) in SIGNED else ~low.above(high)


def _resized(ctx: Context, value: Value, source: Affine) -> Affine | None:
    operand = value.operands[0]
    is_small = ctx.kernel.analysis(Ranges).most(operand) < (1 << (operand.type.width - 1))
    if not source.stride:
        return _exactly(ctx, value, 0, source)
    is_short = min(value.type.width, operand.type.width) < 32
    if is_short and not (is_small and value.opcode is op.TRUNC):
        return None
    if value.opcode in (op.TRUNC, op.FREEZE) or (is_small and not source.conditions):
        return _exactly(ctx, value, source.stride, source)
    return _same_slope(ctx, value, source)


def _is_mostly_below(ctx: Context, value: Value) -> bool | None:
    """Whether most values of the first operand lie below the second, if that can be told."""
    ranges, limit = ctx.kernel.analysis(Ranges), value.operands[1].known
    low, high = ranges.of(value.operands[0])
    return None if limit is None or max(high, limit) >= SMALL - 1 else low + high < 2 * limit


def _limited(ctx: Context, value: Value, left: Affine, right: Affine) -> Affine | None:
    if not (left.stride or right.stride):
        return _exactly(ctx, value, 0, left, right)
    moving, limit = (left, right) if left.stride else (right, left)
    if limit.stride:
        return None
    is_low = _is_mostly_below(ctx, value) if left.stride else None
    if is_low is not None and is_low == called(value).endswith("max"):
        return _level(ctx, value, left, right)

    def step(start: Expr, bound: Expr) -> tuple[Expr, list[Expr]]:
        first, last = _ends(ctx, start.value, moving.stride)
        nearest = last if (moving.stride > 0) == called(value).endswith("min") else first
        is_free = _apply(ctx, value, nearest, bound).eq(nearest)
        return start, [is_free, _in_order(value, moving, first, last)]

    return _by_row(ctx, (moving, limit), moving.stride, step)


def _saturated(ctx: Context, value: Value, left: Affine, right: Affine) -> Affine | None:
    if right.stride:
        return None
    if left.stride and _is_mostly_below(ctx, value):
        return _level(ctx, value, left, right)
    return (
        _same_slope(ctx, value, left, right)
        if left.stride
        else _exactly(ctx, value, 0, left, right)
    )


def _divided(ctx: Context, value: Value, left: Affine, right: Affine) -> Affine | None:
    opcode, known = value.opcode, value.operands[1].known
    if right.stride:
        return None
    if not left.stride:
        return _exactly(ctx, value, 0, left, right)
    is_remainder, period = opcode in op.REMAINDERS, known
    if opcode is op.AND:
        if known is None:
            return _low_bits(ctx, value, left, right)
        # One run of ones acts as a remainder if it starts at bit 0, and else as a quotient.
        lowest = known & -known
        if (known + lowest) & known:
            return None
        is_remainder = lowest <= 1
        period = known + 1 if is_remainder else lowest
    elif opcode in op.SHIFTS and known is not None:
        period = 1 << min(known, 64)
    if period is not None and period < abs(left.stride) * ctx.row_lanes:
        return None
    if is_remainder:
        return _same_slope(ctx, value, left, right)
    return _level(ctx, value, left, right)


def _level(ctx: Context, value: Value, moving: Affine, other: Affine) -> Affine:
    """For an operation that never falls, and usually gives all of a row the same result."""

    def step(start: Expr, operand: Expr) -> tuple[Expr, list[Expr]]:
        before = _ends(ctx, start.value, moving.stride)
        first, last = (_apply(ctx, value, end, operand) for end in before)
        return first, [first.eq(last), _in_order(value, moving, *before)]

    return _by_row(ctx, (moving, other), 0, step)


def _low_bits(ctx: Context, value: Value, left: Affine, mask: Affine) -> Affine:
    """`i & (n - 1)`, for a power of two that is not known when compiling."""
    found = _same_slope(ctx, value, left, mask)
    tests = [(ctx.b.expr(bits) & (ctx.b.expr(bits) + 1)).eq(0).value for bits in mask.starts]
    return found._replace(conditions=(*found.conditions, *tests))


def _selected(ctx: Context, value: Value, yes: Affine, no: Affine) -> Affine | None:
    condition = ctx.get(value.operands[0])
    taken, agreed = ctx.b.expr(condition), ctx.b.expr(constants.TRUE)
    if condition.type.lanes:
        bits = ctx.b.bits(ctx.b.both(ctx.mask, condition))
        taken, agreed = bits.ne(0), bits.eq(0) | bits.eq(ctx.bits())
    if yes.stride == no.stride:
        return _by_row(ctx, (yes, no), yes.stride, lambda a, b: (taken.select(a, b), [agreed]))
    if yes.stride and no.stride:
        return None
    moving = yes if yes.stride else no
    is_chosen = agreed & (taken if yes.stride else ~taken)
    return moving._replace(conditions=(*moving.conditions, is_chosen.value))


FAMILIES: dict[tuple[Operation, ...], Callable[..., Affine | None]] = {
    (op.ADD, op.SUB, op.OR, op.XOR): _additive,
    (op.MUL, op.SHL): _scaled,
    (op.ZEXT, op.SEXT, op.TRUNC, op.FREEZE): _resized,
    ("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax"): _limited,
    (*op.DIVISIONS, op.LSHR, op.ASHR, op.AND): _divided,
    ("llvm.usub.sat",): _saturated,
    (op.SELECT,): _selected,
}
RULES = {name: rule for names, rule in FAMILIES.items() for name in names}
