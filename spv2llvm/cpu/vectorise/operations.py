"""One instruction of the scalar kernel, for a whole vector."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from spv2llvm.cpu.forms.addressed import Atomic, Part, RegionAccess, is_pure
from spv2llvm.cpu.forms.scalar import called, operation
from spv2llvm.cpu.vectorise import affine, collectives, hooks
from spv2llvm.cpu.vectorise.atomics import Updater
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.cpu.vectorise.memory import Mover
from spv2llvm.ir import constants, op
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call, Fence, callee_name
from spv2llvm.ir.intrinsics import SUFFIXES
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import DOUBLE, FLOAT, I32, I64, PTR
from spv2llvm.ir.values import Inst, Value

# Intrinsics whose second operand is the same for all lanes.
WITH_IMMEDIATE = {"llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.is.fpclass"}


def _divide(opcode: Opcode, left: Expr, right: Expr) -> Value:
    """No CPU divides vectors of integers, but a float with enough bits gives the exact quotient."""
    signed, real = opcode in op.SIGNED, FLOAT if left.width <= 16 else DOUBLE
    quotient = (left.to(real, signed) / right.to(real, signed)).to(left.type.scalar, signed)
    quotient = quotient.frozen()
    return (left - quotient * right if opcode in op.REMAINDERS else quotient).value


def _plain(ctx: Context, inst: Inst, operands: list[Value]) -> Value:
    if inst not in ctx.varying:
        return ctx.b.pure(inst.like(inst.type, _safe(ctx, inst, operands)))
    keep = int(inst.opcode is op.SELECT)
    operands = operands[:keep] + [ctx.b.spread(operand) for operand in operands[keep:]]
    if inst.opcode in op.DIVISIONS and not operands[1].is_constant and inst.type.width <= 32:
        return _divide(inst.opcode, *map(ctx.b.expr, operands))
    return ctx.b.pure(inst.like(ctx.b.wide(inst.type), _safe(ctx, inst, operands)))


def _safe(ctx: Context, inst: Inst, operands: list[Value]) -> list[Value]:
    """LLVM may have dropped the guard of a division that it knew was not reached with a zero."""
    if inst.opcode not in op.DIVISIONS or operands[1].known not in (None, 0):
        return operands
    left, right = (ctx.b.expr(each).frozen() for each in operands)
    return [left.value, right.safe_divisor(left, signed=inst.opcode in op.SIGNED).value]


def _intrinsic(ctx: Context, inst: Inst, operands: list[Value]) -> Value:
    name, type, symbol = called(inst), inst.type, callee_name(inst)
    if inst in ctx.varying:
        operands = [
            v if at and name in WITH_IMMEDIATE else ctx.b.spread(v) for at, v in enumerate(operands)
        ]
        suffixes = SUFFIXES.search(symbol)
        symbol = name + suffixes[0].replace(".", f".v{ctx.width}") if suffixes else name
        type = ctx.b.wide(type)
    return ctx.b.pure(Call(ctx.b.declare(symbol, type, operands), operands))


def _native(ctx: Context, inst: Inst, operands: list[Value]) -> Value:
    """On whole registers, which a narrower vector or a scalar is repeated to fill."""
    b, name = ctx.b, called(inst).rpartition(".")[2]
    count = (32 * ctx.target.lanes) // inst.type.width
    lanes = ctx.width if inst in ctx.varying else 1
    total, columns = max(lanes, count), []
    for operand in operands:
        vector = operand if operand.type.lanes else b.splat(operand, total)
        repeated = b.shuffle(vector, None, [k % vector.type.lanes for k in range(total)])
        columns.append(ctx.b.slices(repeated, count))
    whole = b.concatenate([ctx.target.native(b, name, row) for row in zip(*columns)])
    return b.shuffle(whole, None, range(lanes)) if inst in ctx.varying else b.extract(whole, 0)


def _libm(ctx: Context, inst: Inst, operands: list[Value]) -> Value:
    wanted, otherwise, *arguments = operands
    name = called(inst).rpartition(".")[2]

    def one(_: object, *own: Value) -> list[Value]:
        return [ctx.b.resize(ctx.b.call_runtime(name, DOUBLE, own), inst.type)]

    if inst not in ctx.varying:
        return ctx.choose(ctx.b.not_(wanted), lambda: [otherwise], lambda: one(None, *arguments))[0]
    mask, otherwise = ctx.b.both(ctx.mask, ctx.b.spread(wanted)), ctx.b.spread(otherwise)

    def some() -> list[Value]:
        return [ctx.b.select(mask, ctx.each_lane(mask, arguments, [inst.type], one)[0], otherwise)]

    if wanted.known:
        return some()[0]
    return ctx.choose(ctx.b.bits(mask).eq(0).value, lambda: [otherwise], some)[0]


def _per_lane(action: Callable[..., Value]) -> Callable[[Context, Inst, list[Value]], Value]:
    def emit(ctx: Context, inst: Inst, operands: list[Value]) -> Value:
        if inst not in ctx.varying:
            return action(ctx, *operands)
        found = ctx.each_lane(ctx.mask, operands, [inst.type], lambda _, *own: [action(ctx, *own)])
        return found[0]

    return emit


def _peek(ctx: Context, address: Value) -> Value:
    return ctx.b.load(I64, ctx.b.cast(op.INTTOPTR, address, PTR), 8)


def _print(ctx: Context, inst: Inst, operands: list[Value]) -> None:
    """A record has its site, its unit, its vector, its lane, and then the arguments."""
    site, *words = operands

    def one(lane: Expr, *own: Value) -> list[Value]:
        record = [site, ctx.invocations.unit, ctx.invocations.vector, lane.value, *own]
        address = ctx.b.call_runtime(
            "spv2llvm_reserve", PTR, [ctx.run.worker, i64(8 * len(record))]
        )
        for at, value in enumerate(record):
            ctx.b.store(ctx.b.resize(value, I64), ctx.b.offset(address, 8 * at), 8)
        return []

    ctx.each_lane(ctx.mask, words, [], one)


def _barrier(ctx: Context, inst: Inst, operands: list[Value]) -> None:
    """The lanes are together already. All that is left is to check that none is missing."""
    ctx.require(
        ctx.bits().eq(ctx.b.bits(ctx.invocations.present)).value,
        lambda: ctx.run.fault(ctx.b, operands[0], ctx.bits()),
    )


def _fence(ctx: Context, inst: Inst, operands: list[Value]) -> None:
    if operands[0].known:
        ctx.b.emit(Fence("seq_cst"))


def _again(ctx: Context, value: Value, depth: int = 8) -> Value:
    """Emits an index anew where it is needed, so that only a rare path pays for its vector."""
    is_cheap = value in ctx.varying and operation(value) in affine.RULES
    if not (isinstance(value, Inst) and is_cheap and depth):
        return ctx.get(value)
    emit = _intrinsic if isinstance(value, Call) else _plain
    return emit(ctx, value, [_again(ctx, operand, depth - 1) for operand in value.operands])


def _access(ctx: Context, inst: RegionAccess) -> None:
    if isinstance(inst, Atomic):
        results = Updater(ctx, inst).emit()
    else:
        results = Mover(ctx, inst, lambda value: ctx.b.spread(_again(ctx, value))).emit()
    if inst not in ctx.varying:
        results = [ctx.b.lane(each, ctx.b.expr(i32(0))) for each in results]
    if isinstance(inst, Atomic):
        ctx.values.made[inst] = results[0]
    else:
        ctx.values.parts[inst] = results


# By the first word or two of a callee's name.
CALLS: dict[str, Callable[[Context, Inst, list[Value]], Value | None]] = {
    "llvm": _intrinsic,
    "lanes": lambda ctx, inst, operands: collectives.emit(ctx, called(inst), operands),
    "jit.native": _native,
    "jit.libm": _libm,
    **dict.fromkeys(("jit.peek", "jit.fetch"), _per_lane(_peek)),
    "jit.lookup": _per_lane(
        lambda ctx, *operands: ctx.b.call_runtime("spv2llvm_lookup", I32, operands)
    ),
    "jit.clock": lambda ctx, inst, operands: ctx.b.call_runtime("spv2llvm_now", I64, []),
    "jit.print": _print,
    "jit.barrier": _barrier,
    **dict.fromkeys(("jit.fence", "jit.subgroup_barrier"), _fence),
    "jit.require": lambda ctx, inst, operands: hooks.check_each(ctx, *operands),
    "jit.check": lambda ctx, inst, operands: hooks.emit(ctx, called(inst).split(".")[2], operands),
    "jit.fault": lambda ctx, inst, operands: ctx.require_each(constants.FALSE, operands[0], i64(0)),
}


def emit(ctx: Context, inst: Inst) -> None:
    if isinstance(inst, RegionAccess):
        _access(ctx, inst)
        return
    if isinstance(inst, Part):
        ctx.values.made[inst] = ctx.values.parts[inst.operands[0]][inst.index]
        return
    words = called(inst).split(".")
    rule = CALLS.get(words[0]) or CALLS.get(".".join(words[:2]), _plain)
    operands, invariant = [ctx.get(operand) for operand in inst.operands], ctx.values.invariant
    uses_mask = inst in ctx.varying and rule not in (_plain, _intrinsic, _native)
    if (
        is_pure(inst)
        and not uses_mask
        and all(each.is_constant or each in invariant for each in inst.operands)
    ):
        invariant.add(inst)
        ctx = replace(ctx, b=ctx.run.top)
    if result := rule(ctx, inst, operands):
        ctx.values.made[inst] = result
