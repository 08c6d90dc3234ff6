"""Where the lanes of an access go, and whether they may."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spv2llvm.cpu.abi import DROPPING, REPORTING, Site
from spv2llvm.cpu.forms.addressed import Read, RegionAccess
from spv2llvm.cpu.forms.inputs import Position
from spv2llvm.cpu.vector_builder import Results
from spv2llvm.cpu.vectorise import hooks
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, I64
from spv2llvm.ir.values import Value


class Addressing:
    """The operands of one access, for a whole vector, and its bounds check."""

    def __init__(self, ctx: Context, inst: RegionAccess) -> None:
        self.ctx, self.b = ctx, ctx.b
        self.access = inst
        self.type, self.positions = self.access.element, self.access.positions
        self.scale, self.is_narrow = self.access.scale, self.access.is_narrow
        start, self.index, count, region, *self.values = inst.operands
        self.start, self.count, self.region = ctx.get(start), ctx.get(count), ctx.get(region)
        self.is_interleaved = inst.region in ctx.kernel.facts.interleaved
        self.memory = ctx.kernel.regions[self.access.region]
        if self.memory.kind == "private" and not self.is_interleaved:
            copy = self.b.expr(ctx.get(ctx.kernel.input(I32, Position("copy")))).to(I64)
            self.start = self.b.offset(self.start, (copy * self.memory.lane_stride).value)
        # Whether an access outside its region is left out, and the kernel goes on.
        is_robust = ctx.kernel.description.bounds in DROPPING
        self.drops = inst.is_checked and (is_robust or ctx.invocations.reporting.known != 1)

    @property
    def is_in_one_region(self) -> bool:
        return not (self.start.type.lanes or self.count.type.lanes)

    def site(self, offsets: Sequence[int] = ()) -> Value:
        access = self.access
        kind = "read" if isinstance(access, Read) else "write"
        site = Site(kind, access.location, access.positions, access.size, access.scale)
        return self.ctx.kernel.add_site(
            site._replace(offsets=tuple(offsets), index_bits=self.index.type.width)
        )

    def address(self, index: Expr, position: int, start: Value | None = None) -> Value:
        start = self.b.offset(start or self.start, position)
        unit = min(self.scale & -self.scale, 8)
        index = index.to(I32 if index.type.lanes and self.is_narrow else I64)
        return self.b.gep(types.integer(8 * unit), start, [(index * (self.scale // unit)).value])

    def _check(self, index: Value, count: Value) -> Value:
        inside = self.b.compare("ult", index, count)
        if self.ctx.kernel.description.bounds in REPORTING:
            hooks.check_each(self.ctx, inside, self.site(), index, self.region)
        return inside

    def guarded(self, index: Value, action: Callable[[], Results], dropped: Results) -> Results:
        """For an index that all lanes share."""
        if not self.access.is_checked:
            return action()
        inside = self._check(index, self.count)
        return self.ctx.choose(inside, action, lambda: dropped) if self.drops else action()

    def checked(self, index: Value) -> Value:
        """For a vector of indices: the lanes that may go on."""
        ctx = self.ctx
        if not self.access.is_checked:
            return ctx.mask
        inside = self._check(index, self.b.spread(self.count))
        return self.b.both(ctx.mask, inside) if self.drops else ctx.mask
