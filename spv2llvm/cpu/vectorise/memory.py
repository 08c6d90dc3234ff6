"""Reads and writes for a vector of lanes, each with its bounds check."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from spv2llvm.cpu.forms.addressed import Read, RegionAccess
from spv2llvm.cpu.vector_builder import Results
from spv2llvm.cpu.vectorise import by_lane, spreads, windows
from spv2llvm.cpu.vectorise.addressing import Addressing
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.cpu.vectorise.layouts import Addresser, Layout
from spv2llvm.cpu.vectorise.moves import Spot
from spv2llvm.cpu.vectorise.spreads import Spread
from spv2llvm.cpu.vectorise.words import Words
from spv2llvm.ir import constants, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, VOID, Type
from spv2llvm.ir.values import Value


class Mover(Addressing):
    """Emits a read or a write, in the cheapest way that its lanes' addresses allow."""

    def __init__(self, ctx: Context, inst: RegionAccess, again: Callable[[Value], Value]) -> None:
        """`again` computes a vector anew, so that a rare path costs the usual one nothing."""
        super().__init__(ctx, inst)
        self.again, self.reads = again, isinstance(inst, Read)
        self.stored: Results = [ctx.vector(value) for value in self.values]
        self.is_quick = ctx.kernel.description.is_quick

    def _zeros(self, type: Type) -> Results:
        """What a dropped access gives."""
        return [constants.zero(type)] * len(self.positions) if self.reads else []

    def emit(self) -> Results:
        ctx = self.ctx
        if self.is_interleaved:
            return self._private()
        if not self.is_in_one_region:
            return self._in_several_regions()
        if self.index not in ctx.varying:
            return self._uniform()
        if spread := spreads.find(ctx, self.index, self._is_word and not self.is_quick):
            return self._spread(spread)
        return self._irregular(ctx.vector(self.index))

    @property
    def _is_word(self) -> bool:
        return self.scale == self.access.size == 4 and len(self.positions) == 1

    def _irregular(self, index: Value) -> Results:
        index = self.b.freeze(index)
        if self.is_quick:
            return by_lane.move(self, index, self.stored)
        if self._is_word and self.reads and windows.may_serve(self):
            return windows.read(self, index, lambda: self._scattered(index, self.checked(index)))
        return self._scattered(index, self.checked(index))

    # One address for all lanes

    def _scalars(self, index: Expr, start: Value | None, values: Results) -> Results:
        flags, places = self.access.flags, [self.address(index, at, start) for at in self.positions]
        for value, place in zip(values, places):
            self.b.store(value, place, 1, flags)
        return [self.b.load(self.type, place, 1, flags) for place in places if self.reads]

    def _uniform(self) -> Results:
        ctx, index = self.ctx, self.ctx.get(self.index)
        values = [self.b.lane(ctx.get(value), ctx.first()) for value in self.values]
        zeros = self._zeros(self.type)
        return self.guarded(index, lambda: self._scalars(self.b.expr(index), None, values), zeros)

    # Lanes at constant distances

    def _spread(self, spread: Spread) -> Results:
        """Whole registers, where the conditions hold and all the lanes are inside the region.

        Idle lanes may be read, and are never written. What seldom happens is left to the runtime.
        """
        ctx, access = self.ctx, self.access
        spots = [lane and (lane[0], lane[1] * self.scale) for lane in spread.lanes]
        run = self._run(spots)
        if self.is_quick and not run:
            return by_lane.move(self, ctx.vector(self.index), self.stored)
        is_exact = ctx.is_full() or bool(ctx.active_lanes and not spread.swap)
        can_mask = bool(run) and ctx.target.can_mask(self.type)
        reads_idle = access.is_bounded and (self.reads or (bool(run) and self._is_unshared))
        uses_mask = not is_exact and can_mask and not reads_idle
        conditions = list(spread.conditions)
        may_often_fail = not ctx.values.guesses.isdisjoint(conditions)
        if not (is_exact or uses_mask or reads_idle):
            conditions.append(ctx.bits().eq(-1).value)
            may_often_fail |= ctx.mask is not ctx.invocations.present
        if access.is_checked or (reads_idle and not is_exact):
            inside = [self._inside(spread, base) for base in range(len(spread.bases))]
            is_fault = is_exact and len(inside) == 1 and not (conditions or spread.swap)
            if is_fault and not self.drops:
                ctx.require(inside[0], lambda: self._report(spread))
            else:
                conditions += inside
        starts = [self.address(self.b.expr(base), 0) for base in spread.bases]

        def address(spot: Spot) -> Value:
            return self.b.offset(starts[spot[0]], spot[1])

        def usual() -> Results:
            values = [self._swapped(each, spread.swap) for each in self.stored]
            if run and not is_exact and (uses_mask or not self.reads):
                mask = self._swapped(ctx.mask, spread.swap)
                found = self._partly(spots[::run], address, mask, values)
            else:
                found = self._planned(spots, address, values)
            return [self._swapped(each, spread.swap) for each in found]

        def otherwise() -> Results:
            index = self.again(self.index)
            return (
                self._irregular(index) if may_often_fail else by_lane.move(self, index, self.stored)
            )

        if access.streams:
            self._prefetch(spots, address)
        return ctx.choose(self.b.all_of(conditions), usual, otherwise)

    @property
    def _is_unshared(self) -> bool:
        """Whether no other thread sees the region, so that a lane can write back what it found."""
        return self.memory.kind in ("local", "private")

    def _run(self, spots: list[Spot | None]) -> int:
        """The lanes whose scalars follow each other: a vector's, a register's or a row's; or 0."""
        ctx, size = self.ctx, self.access.size
        for run in sorted({ctx.width, min(ctx.target.lanes, ctx.width), ctx.row_lanes})[::-1]:
            firsts = [spot for spot in spots[::run] if spot]
            following = [(base, byte + (at * size)) for base, byte in firsts for at in range(run)]
            if spots == following and run > 1 and len(self.positions) == 1:
                return run
        return 0

    def _inside(self, spread: Spread, base: int) -> Value:
        """Whether all the lanes that have this base are inside the region."""
        offsets, count = spread.offsets(base) or [0], self.b.expr(self.count)
        low, span = min(offsets), max(offsets) - min(offsets)
        known = self.count.known
        room = count.call("usub.sat", span) if known is None else count.lift(max(known - span, 0))
        if room.value.known == 0:
            return constants.FALSE
        return (self.b.expr(spread.bases[base]) + low).below(room).value

    def _report(self, spread: Spread) -> None:
        site = self.site([lane[1] if lane else 0 for lane in spread.lanes])
        self.ctx.run.fault(self.b, site, self.ctx.bits(), spread.bases[0], self.region)

    def _prefetch(self, spots: list[Spot | None], address: Addresser) -> None:
        """A CPU's own prefetcher stops at each page."""
        target, first = self.ctx.target, min(spot[1] for spot in spots if spot)
        lines = {(s[0], (s[1] - first) & -target.cache_line) for s in spots if s}
        ahead = first + max(target.prefetch_distance, 2 * len(lines) * target.cache_line)
        for base, line in sorted(lines):
            options = map(constants.i32, (0, 3, 1))  # to read, keep, as data
            self.b.call_intrinsic(
                "llvm.prefetch.p0", VOID, [address((base, line + ahead)), *options]
            )

    def _swapped(self, vector: Value, swap: Value | None) -> Value:
        if not swap:
            return vector
        b, target, is_mask = self.b, self.ctx.target, vector.type.scalar.width == 1
        lanes = target.permuted_lanes(I32)
        order = (
            b.expr(constants.vector_of(I32, range(lanes))) ^ b.expr(b.splat(swap, lanes))
        ).value
        words = b.resize(vector, I32, True) if is_mask else b.expr(vector).bits.value
        whole = b.concatenate([target.permute_pair(b, v, v, order) for v in b.slices(words, lanes)])
        return b.compare("slt", whole, 0) if is_mask else b.bitcast(whole, vector.type)

    def _planned(self, spots: list[Spot | None], address: Addresser, values: Results) -> Results:
        words = Words(self.type, self.positions)
        if not (self.reads or words.are_apart):
            for position, value in zip(self.positions, values):
                layout = Layout(self.ctx.target, spots, [position], self.type, False)
                layout.write(self.b, address, [value])
            return []
        layout = Layout(self.ctx.target, spots, words.positions, words.type, self.reads)
        if self.reads:
            return words.unpacked(self.b, layout.read(self.b, address))
        layout.write(self.b, address, words.packed(self.b, values))
        return []

    def _partly(
        self, firsts: list[Spot | None], address: Addresser, mask: Value, values: Results
    ) -> Results:
        """Runs of lanes, of which some may be idle."""
        ctx, b, run = self.ctx, self.b, self.ctx.width // len(firsts)
        places = [address((spot[0], spot[1] + self.positions[0])) for spot in firsts if spot]
        masks, type = b.slices(mask, run), types.vector(self.type, run)
        if self.reads:
            return [b.concatenate([self._masked(*pair) for pair in zip(places, masks)])]
        rows = list(zip(places, masks, b.slices(values[0], run)))

        def whole() -> Results:
            for place, _, value in rows:
                b.store(value, place, 1)
            return []

        def some() -> Results:
            for place, own, value in rows:
                if self._is_unshared and not ctx.target.has_cheap_masks:
                    b.store(b.select(own, value, b.load(type, place, 1)), place, 1)
                else:
                    self._masked(place, own, value)
            return []

        if self._is_unshared or ctx.target.has_cheap_masks:
            return some()
        if not ctx.target.can_mask(self.type):  # so all lanes have been found active
            return whole()
        return some() if self.is_quick else ctx.choose(ctx.bits().eq(-1).value, whole, some)

    def _masked(self, address: Value, mask: Value, value: Value | None = None) -> Value:
        b, type = self.b, mask.type.like(self.type)
        reading, writing = ("gather", "scatter") if address.type.lanes else ("load", "store")
        name = writing if value else reading
        arguments = [value, address, mask] if value else [address, mask, constants.zero(type)]
        symbol = f"llvm.masked.{name}.{type.intrinsic_name}.{address.type.intrinsic_name}"
        return b.call_intrinsic(symbol, VOID if value else type, arguments)

    # Any addresses

    def _scattered(self, index: Value, mask: Value) -> Results:
        """`mask` has the lanes that may go on."""
        ctx, b = self.ctx, self.b
        if self.is_quick:
            return by_lane.move(self, index, self.stored, mask)
        if self.reads and len(self.positions) == 1 and ctx.target.can_gather(self.type):
            return [self._masked(self.address(b.expr(index), self.positions[0]), mask)]
        if not self.reads:
            return self._each_own(index) if mask.known == 1 else self._write_some(index, mask)

        def read() -> Results:
            """An idle lane reads the first element, or else what an active lane does."""
            if self.access.is_bounded and not self.is_interleaved:
                safe = constants.zero(index.type)
            else:
                safe = b.spread(b.lane(index, b.first(mask)))
            found = self._each_own(b.select(mask, index, safe))
            return [b.select(mask, each, 0) for each in found] if self.drops else found

        zeros = self._zeros(b.wide(self.type))
        return ctx.choose(b.any(mask), read, lambda: zeros) if self.drops else read()

    def _write_some(self, index: Value, mask: Value) -> Results:
        """An idle lane writes to spare memory, so that no branch depends on the mask."""
        b, first, last = self.b, self.positions[0], self.positions[-1]
        spare = b.offset(self.ctx.run.spare(last - first + self.access.size), -first)
        own = self.address(b.expr(index), 0)
        return self._from_places(b.parts(b.select(mask, own, b.spread(spare))))

    def _each_own(self, index: Value) -> Results:
        return self._from_places([self.address(self.b.expr(v), 0) for v in self.b.parts(index)])

    def _from_places(self, places: Results) -> Results:
        """For all the lanes, each from an address of its own."""
        spots: list[Spot | None] = [(lane, 0) for lane in range(self.ctx.width)]
        return self._planned(spots, lambda s: self.b.offset(places[s[0]], s[1]), self.stored)

    def _in_several_regions(self) -> Results:
        index = self.b.freeze(self.ctx.vector(self.index))

        def one(_: Expr, start: Value, at: Value, *own: Value) -> Results:
            return self._scalars(self.b.expr(at), start, own)

        results = [self.type] * len(self.positions) if self.reads else []
        operands = [self.start, index, *self.stored]
        return self.ctx.each_lane(self.checked(index), operands, results, one)

    def _private(self) -> Results:
        """Element e of lane i is at e * width + i. A larger scalar takes several elements."""
        ctx, b, index, whole = self.ctx, self.b, self.ctx.get(self.index), self.type
        size, stored = ctx.kernel.facts.interleaved[self.access.region], self.stored
        first = b.expr(index).to(I32) * max(self.scale // size, 1)
        if self.scale % size:
            first = (b.expr(index).to(I32) * self.scale) >> (size.bit_length() - 1)
        first = (first + (self.positions[0] // size)) * ctx.width
        count = self.access.size // size
        self.type = whole if count == 1 else types.integer(8 * size)
        self.positions = tuple(at * size * ctx.width for at in range(count))
        self.scale, self.is_narrow = size, True
        if count > 1:
            bits = [b.expr(each).bits for each in stored]
            stored = [
                v.lshr(8 * size * at).to(self.type).value for v in bits for at in range(count)
            ]
        self.stored = stored

        def together() -> Results:
            places, type = [self.address(first, at) for at in self.positions], b.wide(self.type)
            for place, new in zip(places, stored):
                is_full = ctx.mask is ctx.invocations.present
                b.store(
                    new if is_full else b.select(ctx.mask, new, b.load(type, place, 1)), place, 1
                )
            return [b.load(type, place, 1) for place in places if self.reads]

        if index.type.lanes:
            own = b.freeze((first + b.expr(b.iota(I32))).value)
            found = self._scattered(own, self.checked(index))
        else:
            found = self.guarded(index, together, self._zeros(b.wide(self.type)))
        if count == 1 or not self.reads:
            return found
        parts = [b.expr(each).to(types.integer(whole.width), False) for each in found]
        joined = reduce(lambda high, low: (high << (8 * size)) | low, reversed(parts))
        return [joined.view(whole).value]
