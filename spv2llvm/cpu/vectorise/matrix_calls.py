"""Calls a routine on whole cooperative matrices, once for each subgroup of a vector."""

from __future__ import annotations

from spv2llvm.cpu.matrices import routines
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.cpu.vectorise.run_function import ATTRIBUTES
from spv2llvm.ir import constants, types
from spv2llvm.ir.types import I1, VOID
from spv2llvm.ir.values import Function, Value


def _routine(ctx: Context, name: str, operands: list[Value]) -> Function:
    """Each is built once, and stays out of line so that the kernel's code is short."""
    module, symbol = ctx.b.module, f"matrix.{name}"
    found = module.globals.get(symbol)
    if isinstance(found, Function):
        return found
    made = Function(module, types.function(VOID, [v.type.scalar for v in operands]), symbol)
    made.linkage, made.attributes = "internal", {*ATTRIBUTES, "noinline"}
    b = VectorBuilder(made.append_basic_block(), ctx.target.lanes)
    routines.named(name).build(b, made.args, ctx.target)
    b.ret()
    return made


def _require_agreement(ctx: Context, site: Value, operands: list[Value], size: int) -> None:
    """All of a subgroup must be active or none, and all must have its first lane's operands."""
    b, firsts = ctx.b, [lane - (lane % size) for lane in range(ctx.width)]

    def differs(vector: Value) -> Value:
        return b.compare("ne", vector, b.shuffle(vector, None, firsts))

    apart = b.and_(ctx.invocations.present, differs(ctx.mask))
    for operand in operands:
        if operand.type.lanes:
            apart = b.or_(apart, b.both(ctx.mask, differs(operand)))
    ctx.require_each(b.bits(apart).eq(0).value, site, constants.i64(0))


def emit(ctx: Context, name: str, operands: list[Value]) -> None:
    """The first operand is the site for a subgroup that does not agree."""
    b, (site, *arguments) = ctx.b, operands
    size = min(ctx.kernel.description.subgroup_size, ctx.width)
    routine = _routine(ctx, name, arguments)
    _require_agreement(ctx, site, arguments, size)

    def call(_: object, *scalars: Value) -> list[Value]:
        b.call(routine, scalars)
        return []

    if size == ctx.width:
        scalars = [b.extract(each, 0) if each.type.lanes else each for each in arguments]
        ctx.choose(b.any(ctx.mask), lambda: call(None, *scalars), list)
    else:
        firsts = constants.vector_of(I1, [lane % size == 0 for lane in range(ctx.width)])
        ctx.each_lane(b.and_(ctx.mask, firsts), arguments, [], call)
