"""Reads and writes for a vector of lanes, each with its bounds check."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.forms.addressed import Atomic, Part, Read, RegionAccess
from spv2llvm.cpu.forms.inputs import Position
from spv2llvm.cpu.vector_builder import Results
from spv2llvm.cpu.vectorise import affine
from spv2llvm.cpu.vectorise.context import Affine, Context
from spv2llvm.cpu.vectorise.shuffles import deinterleave, interleave
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.layout import power_of_two
from spv2llvm.ir.types import I1, I32, I64, VOID, Type
from spv2llvm.ir.values import Phi, Value


class Addressing:
    """Where the lanes of an access go, and whether they may."""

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
        is_robust = ctx.kernel.description.bounds == "robust"
        self.drops = inst.is_checked and (is_robust or ctx.invocations.reporting.known != 1)

    @property
    def is_in_one_region(self) -> bool:
        return not (self.start.type.lanes or self.count.type.lanes)

    def site(self, stride: int = 0) -> Value:
        access = self.access
        kind = "read" if isinstance(access, Read) else "write"
        site = Site(kind, access.location, access.positions, access.size, access.scale, stride)
        return self.ctx.kernel.add_site(site._replace(index_bits=self.index.type.width))

    def address(self, index: Expr, position: int, start: Value | None = None) -> Value:
        start = self.b.offset(start or self.start, position)
        unit = min(self.scale & -self.scale, 8)
        index = index.to(I32 if index.type.lanes and self.is_narrow else I64)
        return self.b.gep(types.integer(8 * unit), start, [(index * (self.scale // unit)).value])

    def _check(self, index: Value, count: Value) -> Value:
        inside = self.b.compare("ult", index, count)
        if self.ctx.kernel.description.bounds == "error":
            self.ctx.require_each(inside, self.site(), index, self.region)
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


class Mover(Addressing):
    """Emits a read or a write, in the cheapest way that its lanes' addresses allow."""

    def __init__(self, ctx: Context, inst: RegionAccess, again: Callable[[Value], Value]) -> None:
        """`again` computes a vector anew, so that a rare path costs the usual one nothing."""
        super().__init__(ctx, inst)
        self.again, self.reads = again, isinstance(inst, Read)

    def _zeros(self, type: Type) -> Results:
        """What a dropped access gives."""
        return [constants.zero(type)] * len(self.positions) if self.reads else []

    def emit(self) -> Results:
        ctx = self.ctx
        if self.is_interleaved:
            return self._private()
        if not self.is_in_one_region:
            return self._general(ctx.vector(self.index), cold=False)
        if self.index not in ctx.varying:
            return self._uniform()
        form = affine.derive(ctx, self.index)
        longest = ctx.target.longest_stride
        is_regular = form and self.access.is_dense(form.stride * self.scale, longest)
        if form and is_regular and (self.reads or form.stride):
            return self._dense(form)
        return self._irregular(ctx.vector(self.index), cold=False)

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

    # Lanes at a fixed distance

    def _masked(self, address: Value, mask: Value, value: Value | None = None) -> Value:
        b, type = self.b, mask.type.like(self.type)
        if mask.known == 1:
            return b.store(value, address, 1) if value else b.load(type, address, 1)
        reading, writing = ("gather", "scatter") if address.type.lanes else ("load", "store")
        name = writing if value else reading
        arguments = [value, address, mask] if value else [address, mask, constants.zero(type)]
        symbol = f"llvm.masked.{name}.{type.intrinsic_name}.{address.type.intrinsic_name}"
        return self.b.call_intrinsic(symbol, VOID if value else type, arguments)

    def _dense(self, form: Affine) -> Results:
        """Whole vectors, where the form's conditions and one check for each row hold."""
        ctx, access = self.ctx, self.access
        scalars = (form.stride * access.scale) // access.size  # from lane to lane
        can_mask = ctx.target.can_mask(self.type)
        masks = ctx.is_full() or (abs(scalars) == 1 and can_mask)
        needs_all_lanes = not masks if scalars else ctx.rows > 1
        whole = ctx.rows > 1 or needs_all_lanes or abs(scalars) > 1
        conditions = list(form.conditions)
        # Idle lanes are read too if they are inside the region, and are never written.
        reads_idle = needs_all_lanes and self.reads and access.is_bounded and not ctx.is_full()
        if needs_all_lanes and not (masks or reads_idle):
            conditions.append(ctx.bits().eq(-1).value)
        beyond = 0  # the bytes that whole vectors read past the last lane's own
        if self.reads and scalars > 1:
            beyond = max((scalars - 1) * access.size - self.access.span, 0)
        leaves_gaps = not self.reads and len(self.positions) < scalars
        if (leaves_gaps and not can_mask) or (beyond and not access.is_bounded):
            return self._general(ctx.vector(self.index), cold=False)
        if access.is_checked or reads_idle or beyond:
            inside = [
                self._inside(start, form.stride, whole, -(-beyond // access.scale))
                for start in form.starts
            ]
            if not (conditions or whole or self.drops) and access.is_checked:
                ctx.require(inside[0], lambda: self._report(form))
            else:
                conditions += inside
        usable = ctx.mask if masks else self.b.all_lanes
        if access.streams and scalars > 0:
            self._prefetch(form, scalars * access.size * ctx.row_lanes)
        cold = len(self.positions) > 1 or not scalars
        return ctx.choose(
            self.b.all_of(conditions),
            lambda: self._rows(form, scalars, usable),
            lambda: self._irregular(self.again(self.index), cold),
        )

    def _report(self, form: Affine) -> None:
        self.ctx.run.fault(
            self.b, self.site(form.stride), self.ctx.bits(), form.starts[0], self.region
        )

    def _prefetch(self, form: Affine, size: int) -> None:
        """A CPU's own prefetcher learns nothing from masked loads, and stops at each page."""
        target = self.ctx.target
        for start in form.starts:
            for at in range(0, size, target.cache_line):
                ahead = max(target.prefetch_distance, 2 * size) + at
                place = self.address(self.b.expr(start), ahead)
                arguments = [place, *map(constants.i32, (0, 3, 1))]  # to read, keep, as data
                self.b.call_intrinsic("llvm.prefetch.p0", VOID, arguments)

    def _inside(self, start: Value, stride: int, whole: bool, extra: int) -> Value:
        """Whether a row, or its active lanes, and `extra` further indices are inside the region."""
        ctx = self.ctx
        lanes = ctx.ends(whole)
        low, high = (
            lane.to(start.type) * stride for lane in (lanes if stride >= 0 else lanes[::-1])
        )
        span, count = high - low + extra, self.b.expr(self.count)
        room = count if span.value.known == 0 else count.call("usub.sat", span)
        return (self.b.expr(start) + low).below(room).value

    def _rows(self, form: Affine, scalars: int, mask: Value) -> Results:
        ctx, lanes = self.ctx, self.ctx.row_lanes
        columns = [self.b.slices(ctx.vector(value), lanes) for value in self.values]
        rows: list[Results] = []
        for row, row_mask in enumerate(self.b.slices(mask, lanes)):
            if row and self.reads and len(form.starts) == 1 and (mask.known == 1 or not scalars):
                rows.append(rows[0])
            else:
                start = self.b.expr(form.starts[row % len(form.starts)])
                values = [column[row] for column in columns]
                rows.append(self._row(start, scalars, row_mask, values))
        return [self.b.concatenate(pieces) for pieces in zip(*rows)]

    def _row(self, start: Expr, scalars: int, mask: Value, values: Results) -> Results:
        b, size, lanes = self.b, self.access.size, self.ctx.row_lanes
        if not scalars:
            return [b.splat(each, lanes) for each in self._scalars(start, None, ())]
        if abs(scalars) == 1:
            order = range(lanes)[::scalars]
            places = [self.address(start, at - order[0] * size) for at in self.positions]
            for place, value in zip(places, values):
                self._masked(place, b.shuffle(mask, None, order), b.shuffle(value, None, order))
            return [
                b.shuffle(self._masked(p, b.shuffle(mask, None, order)), None, order)
                for p in places
                if self.reads
            ]
        places = [
            self.address(start, self.positions[0] + at * lanes * size) for at in range(scalars)
        ]
        if self.reads:
            fields = deinterleave(self.b, [self._masked(place, mask) for place in places])
            return [fields[(at - self.positions[0]) // size] for at in self.positions]
        padded = [*values, *[constants.Undef(values[0].type)] * (scalars - len(values))]
        is_own = [at % scalars < len(values) for at in range(scalars * lanes)]
        wanted = self.b.slices(constants.vector_of(I1, is_own), lanes)
        for place, own, vector in zip(places, wanted, interleave(self.b, padded)):
            self._masked(place, own, vector)
        return []

    # Lanes that exchange neighbouring elements, as in a sorting network or an FFT

    def _may_be_shuffle(self) -> bool:
        ctx, access = self.ctx, self.access
        fits = access.scale == access.size == 4 and self.index.type is I32
        can_permute = 0 < ctx.target.permuted_lanes(I32) <= ctx.width
        if not (fits and can_permute and self.reads and len(self.positions) == 1):
            return False
        terms: list[Value] = [self.index]
        for term in terms:  # which grows meanwhile
            if isinstance(term, (Part, Phi, Atomic)) or len(terms) > 24:
                return False
            terms += [each for each in term.operands if each in ctx.varying]
        return access.is_bounded and any(term.opcode in (op.XOR, op.AND) for term in terms)

    def _irregular(self, index: Value, cold: bool) -> Results:
        return self._shuffle(index) if self._may_be_shuffle() else self._general(index, cold)

    def _shuffle(self, index: Value) -> Results:
        """Where each register's lanes read from an aligned window of two registers."""
        ctx, b, count = self.ctx, self.b, self.b.expr(self.count)
        index = self.b.freeze(index)
        lanes = ctx.target.permuted_lanes(I32)
        pieces, window = self.b.slices(index, lanes), 2 * lanes
        starts = [self.b.expr(b.parts(piece)[0]) & -window for piece in pieces]
        windows = self.b.concatenate([b.splat(start.value, lanes) for start in starts])
        strays = self.b.both(
            ctx.mask, (self.b.expr(index) ^ self.b.expr(windows)).above(window - 1).value
        )
        inside = [start.below(count.call("usub.sat", window - 1)).value for start in starts]

        def permuted(start: Expr, piece: Value) -> Value:
            places = [self.address(start, self.positions[0] + at) for at in (0, 4 * lanes)]
            low, high = (b.load(piece.type, place, 1) for place in places)
            return ctx.target.permute_pair(b, low, high, piece)

        def read() -> Results:
            whole = self.b.concatenate([permuted(*pair) for pair in zip(starts, pieces)])
            return [b.bitcast(whole, self.b.wide(self.type))]

        usable = self.b.all_of([b.bits(strays).eq(0).value, *inside])
        return ctx.choose(usable, read, lambda: self._general(index, cold=False))

    # Any addresses

    def _general(self, index: Value, cold: bool) -> Results:
        """A `cold` path seldom runs, so its code is made small rather than quick."""
        index = self.b.freeze(index)
        return self._move(index, self.checked(index), cold)

    def _move(self, index: Value, mask: Value, cold: bool) -> Results:
        ctx, values = self.ctx, [self.ctx.vector(value) for value in self.values]
        count = len(self.positions)
        if (count == 1 or self.start.type.lanes) and ctx.target.can_gather(self.type) and not cold:
            places = [self.address(self.b.expr(index), at) for at in self.positions]
            # A full mask is hidden, or `_masked` would take this for a plain access.
            never_full = self.b.freeze(mask) if mask.known == 1 else mask
            for place, value in zip(places, values):
                self._masked(place, never_full, value)
            return [self._masked(place, never_full) for place in places if self.reads]

        def loop() -> Results:
            def one(_: Expr, start: Value, at: Value, *own: Value) -> Results:
                return self._scalars(self.b.expr(at), start, own)

            results = [self.type] * count if self.reads else []
            return ctx.each_lane(mask, [self.start, index, *values], results, one)

        if cold or self.start.type.lanes or (count == 1 and not self.reads):
            return loop()
        if not self.reads:
            is_full = self.b.bits(mask).eq(-1).value
            return ctx.choose(is_full, lambda: self._store_rows(index, values), loop)
        if not self.drops:
            return self._load_rows(index, mask)
        return ctx.choose(
            self.b.any(mask),
            lambda: [self.b.select(mask, v, 0) for v in self._load_rows(index, mask)],
            lambda: self._zeros(self.b.wide(self.type)),
        )

    def _lane_addresses(self, index: Value) -> list[Value]:
        offsets = (self.b.expr(index).to(I32 if self.is_narrow else I64) * self.scale).value
        start = self.b.offset(self.start, self.positions[0])
        return [
            self.b.offset(start, self.b.expr(each).to(I64, False).value)
            for each in self.b.parts(offsets)
        ]

    def _load_rows(self, index: Value, mask: Value) -> Results:
        """Each lane's scalars in one load. Idle lanes read what an active one does."""
        ctx, b, size = self.ctx, self.b, self.access.size
        index = b.select(mask, index, self.b.spread(self.b.lane(index, b.first(mask))))
        count = (self.access.span // size) + 1
        if count == 1:
            scalars = [b.load(self.type, at, 1) for at in self._lane_addresses(index)]
            return [b.compose(self.b.wide(self.type), scalars)]
        padding = [*range(count), *[-1] * (power_of_two(count) - count)]
        rows = [
            b.shuffle(b.load(types.vector(self.type, count), at, 1), None, padding)
            for at in self._lane_addresses(index)
        ]
        fields = deinterleave(self.b, self._regroup(rows, ctx.width))
        return [fields[(at - self.positions[0]) // size] for at in self.positions]

    def _store_rows(self, index: Value, values: Results) -> Results:
        count = len(values)
        padded = [*values, *[constants.Undef(values[0].type)] * (power_of_two(count) - count)]
        places = self._lane_addresses(index)
        for place, row in zip(places, self._regroup(interleave(self.b, padded), len(padded))):
            self.b.store(self.b.shuffle(row, None, range(count)), place, 1)
        return []

    def _regroup(self, vectors: Results, lanes: int) -> list[Value]:
        step = lanes // vectors[0].type.lanes
        if not step:
            return [piece for vector in vectors for piece in self.b.slices(vector, lanes)]
        return [self.b.concatenate(vectors[at : at + step]) for at in range(0, len(vectors), step)]

    def _private(self) -> Results:
        """Element e of lane i is at e * width + i."""
        ctx, size, index = self.ctx, self.access.size, self.ctx.get(self.index)
        element = self.b.expr(index).to(I32) * (self.scale // size) + (self.positions[0] // size)
        self.positions, self.scale, self.is_narrow = (0,), size, True
        if index.type.lanes:
            place = element * ctx.width + self.b.expr(self.b.iota(I32))
            return self._move(place.value, self.checked(index), cold=False)

        def action() -> Results:
            address, type = self.address(element * ctx.width, 0), self.b.wide(self.type)
            if self.reads:
                return [self.b.load(type, address, 1)]
            new, old = ctx.vector(self.values[0]), self.b.load(type, address, 1)
            self.b.store(self.b.select(ctx.mask, new, old), address, 1)
            return []

        (inside,) = self.guarded(index, lambda: [constants.TRUE], [constants.FALSE])
        return ctx.choose(inside, action, lambda: self._zeros(self.b.wide(self.type)))
