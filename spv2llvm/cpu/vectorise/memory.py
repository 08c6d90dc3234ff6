"""Reads and writes for a vector of lanes, each with its bounds check."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.forms.addressed import Atomic, Part, Read, RegionAccess
from spv2llvm.cpu.forms.inputs import Position
from spv2llvm.cpu.vectorise import affine
from spv2llvm.cpu.vectorise.lanes import Affine, Lanes, Results
from spv2llvm.cpu.vectorise.shuffles import deinterleave, interleave
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.layout import power_of_two
from spv2llvm.ir.types import I1, I32, I64, VOID, Type
from spv2llvm.ir.values import Phi, Value

LONGEST_STRIDE = 16  # scalars: up to here, whole vectors are loaded and taken apart
CACHE_LINE, AHEAD = 64, 1024


def is_dense(access: RegionAccess, step: int) -> bool:
    """Whether lanes this many bytes apart are best served by whole vectors."""
    scalars, rest = divmod(step, access.size)
    span = access.positions[-1] - access.positions[0]
    if rest or abs(scalars) <= 1:
        return not rest
    return 0 < scalars <= min(LONGEST_STRIDE, 4 * len(access.positions)) and span < step


class Addressing:
    """Where the lanes of a `read`, a `write` or an `atomic` go, and whether they may."""

    def __init__(self, x: Lanes, inst: RegionAccess) -> None:
        self.x, self.b, self.inst = x, x.b, inst
        self.access = inst
        self.type, self.positions = self.access.element, self.access.positions
        self.scale, self.is_narrow = self.access.scale, self.access.is_narrow
        start, self.index, count, region, *self.values = inst.operands
        self.start, self.count, self.region = x.get(start), x.get(count), x.get(region)
        self.is_interleaved = x.lowering.is_interleaved(self.access.region)
        self.memory = x.lowering.regions[self.access.region]
        if self.memory.kind == "private" and not self.is_interleaved:
            slot = x.expr(x.get(x.lowering.input(I32, Position("copy")))).to(I64)
            self.start = self.b.offset(self.start, (slot * self.memory.lane_stride).value)
        self.drops = self.access.is_checked and (x.bounds == "robust" or not x.is_full(x.reporting))

    @property
    def is_in_one_region(self) -> bool:
        return not (self.start.type.lanes or self.count.type.lanes)

    def site(self, stride: int = 0) -> Value:
        access = self.access
        kind = "read" if isinstance(access, Read) else "write"
        site = Site(kind, access.location, access.positions, access.size, access.scale, stride)
        return self.x.site(site._replace(index_bits=self.index.type.width))

    def address(self, index: Expr, position: int, start: Value | None = None) -> Value:
        start = self.b.offset(start or self.start, position)
        unit = min(self.scale & -self.scale, 8)
        index = index.to(I32 if index.type.lanes and self.is_narrow else I64)
        return self.b.gep(types.integer(8 * unit), start, [(index * (self.scale // unit)).value])

    def _check(self, index: Value, count: Value) -> Value:
        inside = self.b.compare("ult", index, count)
        if self.x.bounds == "error":
            self.x.require_each(inside, self.site(), index, self.region)
        return inside

    def guarded(self, index: Value, action: Callable[[], Results], dropped: Results) -> Results:
        """For an index that all lanes share."""
        if not self.access.is_checked:
            return action()
        inside = self._check(index, self.count)
        return self.x.choose(inside, action, lambda: dropped) if self.drops else action()

    def checked(self, index: Value) -> Value:
        """For a vector of indices: the lanes that may go on."""
        x = self.x
        if not self.access.is_checked:
            return x.mask
        inside = self._check(index, x.spread(self.count))
        return x.both(x.mask, inside) if self.drops else x.mask


class Emitter(Addressing):
    def __init__(self, x: Lanes, inst: RegionAccess, again: Callable[[Value], Value]) -> None:
        """`again` computes a vector anew, so that a rare path costs the usual one nothing."""
        super().__init__(x, inst)
        self.again, self.reads = again, isinstance(inst, Read)

    def _zeros(self, type: Type) -> Results:
        """What a dropped access gives."""
        return [constants.zero(type)] * len(self.positions) if self.reads else []

    def emit(self) -> Results:
        x = self.x
        if self.is_interleaved:
            return self._private()
        if not self.is_in_one_region:
            return self._general(x.vector(self.index), cold=False)
        if self.index not in x.varying:
            return self._uniform()
        shape = affine.derive(x, self.index)
        is_regular = shape and is_dense(self.access, shape.stride * self.scale)
        if shape and is_regular and (self.reads or shape.stride):
            return self._dense(shape)
        return self._irregular(x.vector(self.index), cold=False)

    # One address for all lanes

    def _scalars(self, index: Expr, start: Value | None, values: Results) -> Results:
        flags, places = self.access.flags, [self.address(index, at, start) for at in self.positions]
        for value, place in zip(values, places):
            self.b.store(value, place, 1, flags)
        return [self.b.load(self.type, place, 1, flags) for place in places if self.reads]

    def _uniform(self) -> Results:
        x, index = self.x, self.x.get(self.index)
        values = [x.lane(x.get(value), x.first()) for value in self.values]
        zeros = self._zeros(self.type)
        return self.guarded(index, lambda: self._scalars(x.expr(index), None, values), zeros)

    # Lanes at a fixed distance

    def _masked(self, address: Value, mask: Value, value: Value | None = None) -> Value:
        b, type = self.b, mask.type.like(self.type)
        if self.x.is_full(mask):
            return b.store(value, address, 1) if value else b.load(type, address, 1)
        reading, writing = ("gather", "scatter") if address.type.lanes else ("load", "store")
        name = writing if value else reading
        arguments = [value, address, mask] if value else [address, mask, constants.zero(type)]
        symbol = f"llvm.masked.{name}.{type.intrinsic_name}.{address.type.intrinsic_name}"
        return self.x.intrinsic(symbol, VOID if value else type, arguments)

    def _dense(self, shape: Affine) -> Results:
        x, access = self.x, self.access
        scalars = shape.stride * access.scale // access.size
        can_mask = x.machine.can_mask(self.type)
        masks = x.is_full() or (abs(scalars) == 1 and can_mask)
        needs_all_lanes = not masks if scalars else x.rows > 1
        whole = x.rows > 1 or needs_all_lanes or abs(scalars) > 1
        conditions = list(shape.conditions)
        # Idle lanes are read too if they are inside the region, and are never written.
        reads_idle = needs_all_lanes and self.reads and access.is_bounded and not x.is_full()
        if needs_all_lanes and not (masks or reads_idle):
            conditions.append(x.bits().eq(-1).value)
        beyond = 0  # the bytes that whole vectors read past the last lane's own
        if self.reads and scalars > 1:
            beyond = max((scalars - 1) * access.size - (self.positions[-1] - self.positions[0]), 0)
        leaves_gaps = not self.reads and len(self.positions) < scalars
        if (leaves_gaps and not can_mask) or (beyond and not access.is_bounded):
            return self._general(x.vector(self.index), cold=False)
        if access.is_checked or reads_idle or beyond:
            inside = [
                self._inside(start, shape.stride, whole, -(-beyond // access.scale))
                for start in shape.starts
            ]
            if not (conditions or whole or self.drops) and access.is_checked:
                x.require(inside[0], lambda: self._report(shape))
            else:
                conditions += inside
        usable = x.mask if masks else x.all_lanes
        if access.streams and scalars > 0:
            self._prefetch(shape, scalars * access.size * x.row_lanes)
        cold = len(self.positions) > 1 or not scalars
        return x.choose(
            x.all_of(conditions),
            lambda: self._rows(shape, scalars, usable),
            lambda: self._irregular(self.again(self.index), cold),
        )

    def _report(self, shape: Affine) -> None:
        self.x.fault(self.site(shape.stride), self.x.bits(), shape.starts[0], self.region)

    def _prefetch(self, shape: Affine, size: int) -> None:
        """A CPU's own prefetcher learns nothing from masked loads, and stops at each page."""
        for start in shape.starts:
            for at in range(0, size, CACHE_LINE):
                place = self.address(self.x.expr(start), max(AHEAD, 2 * size) + at)
                arguments = [place, *map(constants.i32, (0, 3, 1))]  # to read, keep, as data
                self.x.intrinsic("llvm.prefetch.p0", VOID, arguments)

    def _inside(self, start: Value, stride: int, whole: bool, extra: int) -> Value:
        x = self.x
        lanes = x.ends(whole)
        low, high = (
            lane.to(start.type) * stride for lane in (lanes if stride >= 0 else lanes[::-1])
        )
        span, count = high - low + extra, x.expr(self.count)
        room = count if span.value.known == 0 else count.call("usub.sat", span)
        return (x.expr(start) + low).below(room).value

    def _rows(self, shape: Affine, scalars: int, mask: Value) -> Results:
        x, lanes = self.x, self.x.row_lanes
        columns = [x.slices(x.vector(value), lanes) for value in self.values]
        rows: list[Results] = []
        for row, row_mask in enumerate(x.slices(mask, lanes)):
            if row and self.reads and len(shape.starts) == 1 and (x.is_full(mask) or not scalars):
                rows.append(rows[0])
            else:
                start = x.expr(shape.starts[row % len(shape.starts)])
                values = [column[row] for column in columns]
                rows.append(self._row(start, scalars, row_mask, values))
        return [x.concatenate(pieces) for pieces in zip(*rows)]

    def _row(self, start: Expr, scalars: int, mask: Value, values: Results) -> Results:
        x, b, size, lanes = self.x, self.b, self.access.size, self.x.row_lanes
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
            fields = deinterleave(x, [self._masked(place, mask) for place in places])
            return [fields[(at - self.positions[0]) // size] for at in self.positions]
        padded = [*values, *[constants.Undef(values[0].type)] * (scalars - len(values))]
        is_own = [at % scalars < len(values) for at in range(scalars * lanes)]
        wanted = x.slices(constants.vector_of(I1, is_own), lanes)
        for place, own, vector in zip(places, wanted, interleave(x, padded)):
            self._masked(place, own, vector)
        return []

    # Lanes that exchange neighbouring elements, as in a sorting network or an FFT

    def _may_be_shuffle(self) -> bool:
        x, access = self.x, self.access
        fits = access.scale == access.size == 4 and self.index.type is I32 and x.width >= 16
        if not (fits and self.reads and x.machine.has_avx512 and len(self.positions) == 1):
            return False
        terms: list[Value] = [self.index]
        for term in terms:  # which grows meanwhile
            if isinstance(term, (Part, Phi, Atomic)) or len(terms) > 24:
                return False
            terms += [each for each in term.operands if each in x.varying]
        return access.is_bounded and any(term.opcode in (op.XOR, op.AND) for term in terms)

    def _irregular(self, index: Value, cold: bool) -> Results:
        return self._shuffle(index) if self._may_be_shuffle() else self._general(index, cold)

    def _shuffle(self, index: Value) -> Results:
        """Where each register's lanes read from an aligned window of two registers."""
        x, b, count = self.x, self.b, self.x.expr(self.count)
        index = self.x.frozen(index)
        pieces = x.slices(index, 16)
        starts = [x.expr(b.parts(piece)[0]) & -32 for piece in pieces]
        windows = x.concatenate([b.splat(start.value, 16) for start in starts])
        strays = x.both(x.mask, (x.expr(index) ^ x.expr(windows)).above(31).value)
        inside = [start.below(count.call("usub.sat", 31)).value for start in starts]

        def permuted(start: Expr, piece: Value) -> Value:
            places = [self.address(start, self.positions[0] + at) for at in (0, 64)]
            low, high = (b.load(piece.type, place, 1) for place in places)
            return x.intrinsic("llvm.x86.avx512.vpermi2var.d.512", piece.type, [low, piece, high])

        def read() -> Results:
            whole = x.concatenate([permuted(*pair) for pair in zip(starts, pieces)])
            return [b.bitcast(whole, x.wide(self.type))]

        usable = x.all_of([x.bits(strays).eq(0).value, *inside])
        return x.choose(usable, read, lambda: self._general(index, cold=False))

    # Any addresses

    def _general(self, index: Value, cold: bool) -> Results:
        index = self.x.frozen(index)
        return self._move(index, self.checked(index), cold)

    def _move(self, index: Value, mask: Value, cold: bool) -> Results:
        x, values = self.x, [self.x.vector(value) for value in self.values]
        count = len(self.positions)
        if (count == 1 or self.start.type.lanes) and x.machine.can_gather(self.type) and not cold:
            places = [self.address(x.expr(index), at) for at in self.positions]
            # A full mask is hidden, or `_masked` would take this for a plain access.
            never_full = x.frozen(mask) if x.is_full(mask) else mask
            for place, value in zip(places, values):
                self._masked(place, never_full, value)
            return [self._masked(place, never_full) for place in places if self.reads]

        def loop() -> Results:
            def one(_: Expr, start: Value, at: Value, *own: Value) -> Results:
                return self._scalars(x.expr(at), start, own)

            results = [self.type] * count if self.reads else []
            return x.each_lane(mask, [self.start, index, *values], results, one)

        if cold or self.start.type.lanes or (count == 1 and not self.reads):
            return loop()
        if not self.reads:
            is_full = x.bits(mask).eq(-1).value
            return x.choose(is_full, lambda: self._store_rows(index, values), loop)
        if not self.drops:
            return self._load_rows(index, mask)
        return x.choose(
            x.any(mask),
            lambda: [self.b.select(mask, v, 0) for v in self._load_rows(index, mask)],
            lambda: self._zeros(x.wide(self.type)),
        )

    def _lane_addresses(self, index: Value) -> list[Value]:
        x = self.x
        offsets = (x.expr(index).to(I32 if self.is_narrow else I64) * self.scale).value
        start = self.b.offset(self.start, self.positions[0])
        return [
            self.b.offset(start, x.expr(each).to(I64, False).value)
            for each in self.b.parts(offsets)
        ]

    def _load_rows(self, index: Value, mask: Value) -> Results:
        """Each lane's scalars in one load. Idle lanes read what an active one does."""
        x, b, size = self.x, self.b, self.access.size
        index = b.select(mask, index, x.spread(x.lane(index, x.first(mask))))
        count = (self.positions[-1] - self.positions[0]) // size + 1
        if count == 1:
            scalars = [b.load(self.type, at, 1) for at in self._lane_addresses(index)]
            return [b.compose(x.wide(self.type), scalars)]
        padding = [*range(count), *[-1] * (power_of_two(count) - count)]
        rows = [
            b.shuffle(b.load(types.vector(self.type, count), at, 1), None, padding)
            for at in self._lane_addresses(index)
        ]
        fields = deinterleave(x, self._regroup(rows, x.width))
        return [fields[(at - self.positions[0]) // size] for at in self.positions]

    def _store_rows(self, index: Value, values: Results) -> Results:
        x, count = self.x, len(values)
        padded = [*values, *[constants.Undef(values[0].type)] * (power_of_two(count) - count)]
        places = self._lane_addresses(index)
        for place, row in zip(places, self._regroup(interleave(x, padded), len(padded))):
            self.b.store(self.b.shuffle(row, None, range(count)), place, 1)
        return []

    def _regroup(self, vectors: Results, lanes: int) -> list[Value]:
        step = lanes // vectors[0].type.lanes
        if not step:
            return [piece for vector in vectors for piece in self.x.slices(vector, lanes)]
        return [self.x.concatenate(vectors[at : at + step]) for at in range(0, len(vectors), step)]

    def _private(self) -> Results:
        """Element e of lane i is at e * width + i."""
        x, size, index = self.x, self.access.size, self.x.get(self.index)
        element = x.expr(index).to(I32) * (self.scale // size) + self.positions[0] // size
        self.positions, self.scale, self.is_narrow = (0,), size, True
        if index.type.lanes:
            place = element * x.width + x.expr(x.iota(I32))
            return self._move(place.value, self.checked(index), cold=False)

        def action() -> Results:
            address, type = self.address(element * x.width, 0), x.wide(self.type)
            if self.reads:
                return [self.b.load(type, address, 1)]
            new, old = x.vector(self.values[0]), self.b.load(type, address, 1)
            self.b.store(self.b.select(x.mask, new, old), address, 1)
            return []

        (inside,) = self.guarded(index, lambda: [constants.TRUE], [constants.FALSE])
        return x.choose(inside, action, lambda: self._zeros(x.wide(self.type)))
