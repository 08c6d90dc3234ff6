"""Calls the checker's runtime, once for a whole vector. See `check.runtime`."""

from __future__ import annotations

from spv2llvm.cpu.check.records import FIRST_LANE, MASK_WORDS
from spv2llvm.cpu.check.runtime import PREFIX
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.ir import op, types
from spv2llvm.ir.constants import i64
from spv2llvm.ir.types import I64
from spv2llvm.ir.values import Value


def _call(ctx: Context, name: str, arguments: list[Value]) -> None:
    ctx.b.call_runtime(PREFIX + name, I64, [ctx.run.header_word(I64, "checker"), *arguments])


def _local_index(ctx: Context, lane: Value) -> Value:
    return (
        (ctx.b.expr(ctx.invocations.vector).to(I64) * ctx.width) + ctx.b.expr(lane).to(I64)
    ).value


def emit(ctx: Context, name: str, operands: list[Value]) -> None:
    """The last operand is each lane's own, and the others are constants."""
    b, (*numbers, own) = ctx.b, operands
    spare = ctx.run.spare(8 * (FIRST_LANE + ctx.width))
    bits = b.bits(b.and_(ctx.mask, ctx.invocations.reporting))
    b.store(bits.to(types.integer(64 * MASK_WORDS), False).value, spare, 8)
    b.store(b.spread(own), b.offset(spare, 8 * FIRST_LANE), 8)
    _call(ctx, name, [b.cast(op.PTRTOINT, spare, I64), _local_index(ctx, i64(0)), *numbers])


def check_each(
    ctx: Context, holds: Value, site: Value, index: Value, region: Value | None = None
) -> None:
    """As `Context.require_each`, but a checked kernel only notes the finding, and goes on."""
    if not ctx.kernel.description.checks:
        ctx.require_each(holds, site, index, region)
        return
    b = ctx.b
    bad = b.both(b.and_(ctx.mask, ctx.invocations.reporting), b.not_(b.spread(holds)))

    def note() -> list[Value]:
        lane = b.first(bad)
        details = [b.resize(b.lane(each, lane), I64, True) for each in (index, region or i64(0))]
        _call(ctx, "report", [b.resize(site, I64), _local_index(ctx, lane.value), *details, i64(0)])
        return []

    ctx.choose(b.bits(bad).eq(0).value, list, note)
