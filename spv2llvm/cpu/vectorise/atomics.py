"""Atomic operations for a vector of lanes."""

from __future__ import annotations

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.forms.addressed import Atomic, Update
from spv2llvm.cpu.forms.scalar import atomic
from spv2llvm.cpu.vector_builder import Results
from spv2llvm.cpu.vectorise import collectives
from spv2llvm.cpu.vectorise.addressing import Addressing
from spv2llvm.ir import constants, op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import combine
from spv2llvm.ir.types import I64
from spv2llvm.ir.values import Value

# The step that makes one operand of those of several lanes.
FOLDABLE = {
    "add": "add", "sub": "add", "and": "and", "or": "or", "xor": "xor", "min": "smin",
    "max": "smax", "umin": "umin", "umax": "umax",
}  # fmt: skip
PLAIN = {*FOLDABLE, "xchg", "cmpxchg", "fadd"}  # those that `_applied` knows


def _applied(name: Update, old: Expr, value: Expr, replacement: Expr | None = None) -> Expr:
    if replacement:
        return old.eq(value).select(replacement, old)
    if name == "xchg":
        return value
    return old - value if name == "sub" else combine(FOLDABLE.get(name, name), old, value)


class Updater(Addressing):
    """Emits an atomic update: one for all lanes where that gives the same, and else one each."""

    access: Atomic

    def emit(self) -> Results:
        ctx = self.ctx
        index, values = ctx.get(self.index), [ctx.get(value) for value in self.values]
        zeros = [constants.zero(self.b.wide(self.type))]
        is_one_place = self.is_in_one_region and not index.type.lanes
        if self.access.operation in FOLDABLE and ctx.width > 1 and is_one_place:
            own = self.b.spread(values[0])
            return self.guarded(index, lambda: [self._together(index, own)], zeros)
        index = self.b.freeze(self.b.spread(index))
        results = [self.type] if self.access in ctx.used else []

        def one(lane: Expr, start: Value, at: Value, *given: Value) -> Results:
            address = self.address(self.b.expr(at), self.positions[0], start)
            old = self._update(address, given, lane)
            return [old] if results else []

        operands, mask = [self.start, index, *values], self.checked(index)

        def some() -> Results:
            return ctx.each_lane(mask, operands, results, one)

        def all_lanes() -> Results:
            lanes = [self.b.expr(constants.i32(lane)) for lane in range(ctx.width)]
            rows = [one(lane, *(self.b.lane(each, lane) for each in operands)) for lane in lanes]
            return [self.b.compose(self.b.wide(self.type), column) for column in zip(*rows)]

        # A loop's own work is small beside that of a locked instruction, but not of a plain one.
        if self._is_locked or ctx.kernel.description.is_quick or ctx.width == 1:
            return some() or zeros
        return ctx.choose(self.b.bits(mask).eq(-1).value, all_lanes, some) or zeros

    @property
    def _is_locked(self) -> bool:
        """Only a buffer is shared with other threads."""
        return self.memory.kind == "buffer" or self.access.operation not in PLAIN

    def _together(self, index: Value, values: Value) -> Value:
        """One update for all lanes. Each sees what it would if they had gone in order."""
        ctx, name = self.ctx, self.access.operation
        total = collectives.fold(ctx, FOLDABLE[name], "reduce", ctx.width, values)
        address = self.address(self.b.expr(index), self.positions[0])
        old = self.b.spread(self._update(address, [total]))
        earlier = collectives.fold(ctx, FOLDABLE[name], "exclusive", ctx.width, values)
        return _applied(name, self.b.expr(old), self.b.expr(earlier)).value

    def _require_alignment(self, address: Value, lane: Expr | None) -> None:
        ctx, b, size = self.ctx, self.b, self.access.size
        problem = (
            f"made an atomic access at an address that is no multiple of {size}, "
            "which this CPU cannot do"
        )

        def report() -> None:
            site = ctx.kernel.add_site(Site(problem, self.access.location, finding="undefined"))
            bits = b.bits(ctx.mask)
            ctx.run.fault(b, site, bits.lift(1) << lane.to(bits.type, False) if lane else bits)

        ctx.require((b.expr(b.cast(op.PTRTOINT, address, I64)) & (size - 1)).eq(0).value, report)

    def _update(self, address: Value, values: Results, lane: Expr | None = None) -> Value:
        """For one lane, or else for all."""
        b, name = self.b, self.access.operation
        if self._is_locked:
            if self.ctx.target.atomics_need_alignment:
                self._require_alignment(address, lane)
            return atomic(b, name, address, values)
        old = b.load(self.type, address, 1)
        b.store(_applied(name, *map(self.b.expr, (old, *values))).value, address, 1)
        return old
