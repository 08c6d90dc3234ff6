"""Has the runtime move the scalars of one lane after another. See runtime/lanes.ll.

It serves any access, and takes only a few instructions of the kernel's code. So a hot kernel uses
it for what seldom happens, and a first launch for all but the plainest accesses.
"""

from __future__ import annotations

from spv2llvm.cpu.vector_builder import Results
from spv2llvm.cpu.vectorise.addressing import Addressing
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.types import I32, I64
from spv2llvm.ir.values import Value, Variable

INDICES = 64  # their byte in the spare memory
UNCHECKED, DROPPED = i32(-1), i32(0)  # in place of a site


def _shape(ctx: Context, words: tuple[int, ...]) -> Value:
    if words not in ctx.run.shapes:
        value = constants.Aggregate(types.array(I64, len(words)), [i64(each) for each in words])
        ctx.run.shapes[words] = made = Variable(ctx.b.module, value.type, "shape")
        made.initializer, made.global_constant, made.linkage = value, True, "private"
    return ctx.run.shapes[words]


def move(at: Addressing, index: Value, values: Results, mask: Value | None = None) -> Results:
    """Reads, or writes the values. A mask is of the lanes that have been checked already."""
    ctx, b, size = at.ctx, at.b, at.type.width // 8
    is_robust = ctx.kernel.description.bounds == "robust"
    if not mask and at.drops and not (is_robust and len(at.positions) == 1):
        mask = at.checked(index)
    site: Value = UNCHECKED
    if at.access.is_checked and not mask:
        site = DROPPED if at.drops else at.site()
    first = INDICES + (8 * ctx.width)
    spare = ctx.run.spare(first + (size * ctx.width * len(at.positions)))
    homes = [b.offset(spare, first + (size * ctx.width * k)) for k in range(len(at.positions))]
    bits = b.bits(mask or ctx.mask).to(types.integer(max(ctx.width, 64)), False)
    b.store(bits.value, spare, 8)
    b.store(b.resize(index, I64, True), b.offset(spare, INDICES), 8)
    for value, home in zip(values, homes):
        b.store(value, home, 1)
    shape = _shape(ctx, (ctx.width, at.scale, len(at.positions), *at.positions))
    count = i64(-1) if site is UNCHECKED else b.resize(at.count, I64)
    name = f"spv2llvm_{'write' if values else 'read'}{at.type.width}"
    failed = b.call_runtime(name, I32, [shape, at.start, count, site, at.region, spare])
    if site is not UNCHECKED and site is not DROPPED:
        fine = b.new_block()
        b.branch_likely(b.compare("eq", failed, 0), fine, ctx.run.mover_fault)
        b.continue_in(fine)
    found = [b.load(b.wide(at.type), home, 1) for home in homes if not values]
    return [b.select(mask, each, 0) for each in found] if mask and at.drops else found
