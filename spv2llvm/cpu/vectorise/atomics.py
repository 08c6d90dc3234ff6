"""Atomic operations for a vector of lanes."""

from __future__ import annotations

from spv2llvm.cpu.forms.addressed import Atomic, Update
from spv2llvm.cpu.forms.scalar import atomic
from spv2llvm.cpu.vector_builder import Results
from spv2llvm.cpu.vectorise import collectives
from spv2llvm.cpu.vectorise.addressing import Addressing
from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import combine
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

        def one(_: Expr, start: Value, at: Value, *given: Value) -> Results:
            old = self._update(self.address(self.b.expr(at), self.positions[0], start), given)
            return [old] if results else []

        operands = [self.start, index, *values]
        return ctx.each_lane(self.checked(index), operands, results, one) or zeros

    def _together(self, index: Value, values: Value) -> Value:
        """One update for all lanes. Each sees what it would if they had gone in order."""
        ctx, name = self.ctx, self.access.operation
        total = collectives.fold(ctx, FOLDABLE[name], "reduce", ctx.width, values)
        address = self.address(self.b.expr(index), self.positions[0])
        old = self.b.spread(self._update(address, [total]))
        earlier = collectives.fold(ctx, FOLDABLE[name], "exclusive", ctx.width, values)
        return _applied(name, self.b.expr(old), self.b.expr(earlier)).value

    def _update(self, address: Value, values: Results) -> Value:
        """Only a buffer is shared with other threads."""
        b, name = self.b, self.access.operation
        if self.memory.kind == "buffer" or name not in PLAIN:
            return atomic(b, name, address, values)
        old = b.load(self.type, address, 1)
        b.store(_applied(name, *map(self.b.expr, (old, *values))).value, address, 1)
        return old
