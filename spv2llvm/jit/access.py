"""Reads, writes and atomics for a vector of lanes, each with its bounds check."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.jit import affine, collectives
from spv2llvm.jit.abi import Site
from spv2llvm.jit.addresses import Access
from spv2llvm.jit.affine import Affine
from spv2llvm.jit.lanes import Lanes, Results
from spv2llvm.jit.shuffles import deinterleave, interleave
from spv2llvm.llvm import constants, types
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.layout import power_of_two
from spv2llvm.llvm.types import I1, I32, I64, VOID
from spv2llvm.llvm.values import Inst, Value

LONGEST_STRIDE = 16  # scalars: up to here, whole vectors are loaded and taken apart
CACHE_LINE, AHEAD = 64, 1024
FOLDABLE = {
    "add": "add",
    "sub": "add",
    "and": "and",
    "or": "or",
    "xor": "xor",
    "min": "smin",
    "max": "smax",
    "umin": "umin",
    "umax": "umax",
}


def is_dense(access: Access, step: int) -> bool:
    """Whether lanes this many bytes apart are best served by whole vectors."""
    scalars, rest = divmod(step, access.size)
    span = access.positions[-1] - access.positions[0]
    if rest or abs(scalars) <= 1:
        return not rest
    return 0 < scalars <= min(LONGEST_STRIDE, 4 * len(access.positions)) and span < step


class Emitter:
    def __init__(self, x: Lanes, inst: Inst, again: Callable[[Value], Value]) -> None:
        """`again` computes a vector anew, so that a rare path costs the usual one nothing."""
        self.x, self.b, self.inst, self.again = x, x.b, inst, again
        self.access: Access = inst.detail
        self.type, self.positions, self.reads = (
            self.access.type,
            self.access.positions,
            inst.opname == "read",
        )
        start, self.index, count, region, *self.values = inst.operands
        self.start, self.count, self.region = x.get(start), x.get(count), x.get(region)
        self.is_interleaved = x.lowering.is_interleaved(self.access.region)
        memory = x.lowering.regions[self.access.region]
        self.is_shared = memory.kind == "buffer"
        if memory.kind == "private" and not self.is_interleaved:
            slot = x.expr(x.get(x.lowering.input(I32, "position", "slot"))).to(I64)
            self.start = self.b.offset(self.start, (slot * memory.lane_stride).value)
        self.drops = self.access.is_checked and (x.bounds == "robust" or not x.is_full(x.reporting))

    def site(self, stride: int = 0) -> Value:
        access, kind = self.access, "read" if self.reads else "write"
        return self.x.site(
            Site(
                kind,
                access.location,
                access.positions,
                access.size,
                access.scale,
                stride,
                self.index.type.width,
            )
        )

    def address(self, index: Expr, position: int, start: Value | None = None) -> Value:
        b, scale = self.b, self.access.scale
        start = b.offset(start or self.start, position)
        unit = min(scale & -scale, 8)
        if index.type.lanes and self.access.is_narrow:
            return b.gep(types.integer(8 * unit), start, [(index.to(I32) * (scale // unit)).value])
        return b.gep(types.integer(8 * unit), start, [(index.to(I64) * (scale // unit)).value])

    def emit(self) -> Results:
        x = self.x
        if self.inst.opname == "atomic":
            return self._atomic()
        if self.is_interleaved:
            return self._private()
        if self.start.type.lanes or self.count.type.lanes:
            return self._general(x.vector(self.index), cold=False)
        if self.index not in x.varying:
            return self._uniform()
        shape = affine.derive(x, self.index)
        if (
            shape
            and is_dense(self.access, shape.stride * self.access.scale)
            and (self.reads or shape.stride)
        ):
            return self._dense(shape)
        return self._irregular(x.vector(self.index), cold=False)

    # One address for all lanes

    def _guarded(self, index: Value, action: Callable[[], Results], results: Results) -> Results:
        """`results` are what a dropped access gives."""
        x = self.x
        if not self.access.is_checked:
            return action()
        inside = self.b.compare("ult", index, self.count)
        if x.bounds == "error":
            x.require_each(inside, self.site(), index, self.region)
        return x.choose(inside, action, lambda: results) if self.drops else action()

    def _scalars(self, index: Expr, start: Value | None, values: Results) -> Results:
        flags, places = self.access.flags, [self.address(index, at, start) for at in self.positions]
        for value, place in zip(values, places):
            self.b.store(value, place, 1, flags)
        return [self.b.load(self.type, place, 1, flags) for place in places if self.reads]

    def _uniform(self) -> Results:
        x, index = self.x, self.x.get(self.index)
        values = [x.lane(x.get(value), x.first()) for value in self.values]
        zeros = [constants.zero(self.type)] * len(self.positions) * self.reads
        return self._guarded(index, lambda: self._scalars(x.expr(index), None, values), zeros)

    # Lanes at a fixed distance

    def _masked(self, address: Value, mask: Value, value: Value | None = None) -> Value:
        b, type = self.b, mask.type.like(self.type)
        if self.x.is_full(mask):
            return b.store(value, address, 1) if value else b.load(type, address, 1)
        scattered = bool(address.type.lanes)
        name = ("scatter" if value else "gather") if scattered else "store" if value else "load"
        arguments = [value, address, mask] if value else [address, mask, constants.zero(type)]
        symbol = f"llvm.masked.{name}.{type.intrinsic_name}.{address.type.intrinsic_name}"
        return b.call(b.declare(symbol, VOID if value else type, arguments), arguments)

    def _dense(self, shape: Affine) -> Results:
        x, access = self.x, self.access
        scalars = shape.stride * access.scale // access.size
        masks = x.is_full() or (abs(scalars) == 1 and x.machine.can_mask(self.type))
        whole = x.rows > 1 or (not masks and scalars != 0) or abs(scalars) > 1
        conditions = list(shape.conditions)
        # Idle lanes are read too if they are inside the region, and are never written.
        reads_idle = (
            self.reads
            and access.is_bounded
            and not x.is_full()
            and (not masks if scalars else x.rows > 1)
        )
        if not masks and not reads_idle and (scalars or x.rows > 1):
            conditions.append(x.bits().eq(-1).value)
        if (
            not self.reads
            and abs(scalars) > 1
            and len(self.positions) < scalars
            and not x.machine.can_mask(self.type)
        ):
            return self._general(x.vector(self.index), cold=False)
        beyond = (
            max(scalars * access.size - (self.positions[-1] - self.positions[0] + access.size), 0)
            if self.reads and scalars > 1
            else 0
        )
        if beyond and not access.is_bounded:
            return self._general(x.vector(self.index), cold=False)
        if access.is_checked or reads_idle or beyond:
            inside = [
                self._inside(start, shape.stride, whole, -(-beyond // access.scale))
                for start in shape.starts
            ]
            if not (conditions or whole or self.drops) and access.is_checked:
                x.require(
                    inside[0],
                    lambda: x.fault(
                        self.site(shape.stride), x.bits(), shape.starts[0], self.region
                    ),
                )
            else:
                conditions += inside
        usable = x.mask if masks else x.all_lanes
        if access.streams and scalars > 0:
            self._prefetch(shape, scalars * access.size * x.row_lanes)
        return x.choose(
            x.all_of(conditions),
            lambda: self._rows(shape, scalars, usable),
            lambda: self._irregular(
                self.again(self.index), cold=len(self.positions) > 1 or not scalars
            ),
        )

    def _prefetch(self, shape: Affine, size: int) -> None:
        """A CPU's own prefetcher learns nothing from masked loads, and stops at each page."""
        b = self.b
        for start in shape.starts:
            for at in range(0, size, CACHE_LINE):
                place = self.address(self.x.expr(start), max(AHEAD, 2 * size) + at)
                arguments = [place, *map(constants.i32, (0, 3, 1))]  # to read, keep, as data
                b.call(b.declare("llvm.prefetch.p0", VOID, arguments), arguments)

    def _inside(self, start: Value, stride: int, whole: bool, extra: int) -> Value:
        x = self.x
        lanes = (
            (x.expr(constants.i32(0)), x.expr(constants.i32(x.row_lanes - 1)))
            if whole
            else x.ends()
        )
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
                rows.append(
                    self._row(start, scalars, row_mask, [column[row] for column in columns])
                )
        return [x.concatenate(pieces) for pieces in zip(*rows)]

    def _row(self, start: Expr, scalars: int, mask: Value, values: Results) -> Results:
        x, b, size, lanes = self.x, self.b, self.access.size, self.x.row_lanes
        if not scalars:
            return [b.splat(each, lanes) for each in self._scalars(start, None, ())]
        if abs(scalars) == 1:
            order = range(lanes)[::scalars]
            places = [
                self.address(start, at - (scalars < 0) * (lanes - 1) * size)
                for at in self.positions
            ]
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
        padded = [*values, *[constants.undef(values[0].type)] * (scalars - len(values))]
        wanted = x.slices(
            constants.vector_of(I1, [at % scalars < len(values) for at in range(scalars * lanes)]),
            lanes,
        )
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
            if term.opname in ("part", "phi", "atomic") or len(terms) > 24:
                return False
            terms += [each for each in term.operands if each in x.varying]
        return access.is_bounded and any(term.opname in ("xor", "and") for term in terms)

    def _irregular(self, index: Value, cold: bool) -> Results:
        return self._shuffle(index) if self._may_be_shuffle() else self._general(index, cold)

    def _shuffle(self, index: Value) -> Results:
        """Where each register's lanes read from an aligned window of two registers."""
        x, b, count = self.x, self.b, self.x.expr(self.count)
        index = b.pure("freeze", index.type, [index])
        pieces = x.slices(index, 16)
        starts = [x.expr(b.parts(piece)[0]) & -32 for piece in pieces]
        windows = x.concatenate([b.splat(start.value, 16) for start in starts])
        strays = x.both(x.mask, (x.expr(index) ^ x.expr(windows)).above(31).value)
        inside = [start.below(count.call("usub.sat", 31)).value for start in starts]

        def permuted(start: Expr, piece: Value) -> Value:
            places = [self.address(start, self.positions[0] + at) for at in (0, 64)]
            low, high = (b.load(piece.type, place, 1) for place in places)
            name, arguments = "llvm.x86.avx512.vpermi2var.d.512", [low, piece, high]
            return b.call(b.declare(name, piece.type, arguments), arguments)

        def read() -> Results:
            whole = x.concatenate([permuted(*pair) for pair in zip(starts, pieces)])
            return [b.bitcast(whole, x.wide(self.type))]

        usable = x.all_of([x.bits(strays).eq(0).value, *inside])
        return x.choose(usable, read, lambda: self._general(index, cold=False))

    # Any addresses

    def _checked(self, index: Value) -> Value:
        """The lanes that may go on."""
        x = self.x
        if not self.access.is_checked:
            return x.mask
        inside = self.b.compare("ult", index, x.spread(self.count))
        if x.bounds == "error":
            x.require_each(inside, self.site(), index, self.region)
        return x.both(x.mask, inside) if self.drops else x.mask

    def _general(self, index: Value, cold: bool) -> Results:
        index = self.b.pure("freeze", index.type, [index])
        return self._move(index, self._checked(index), cold)

    def _move(self, index: Value, mask: Value, cold: bool) -> Results:
        x, values = self.x, [self.x.vector(value) for value in self.values]
        count = len(self.positions)
        if (count == 1 or self.start.type.lanes) and x.machine.can_gather(self.type) and not cold:
            places = [self.address(x.expr(index), at) for at in self.positions]
            never_full = self.b.pure("freeze", mask.type, [mask]) if x.is_full(mask) else mask
            for place, value in zip(places, values):
                self._masked(place, never_full, value)
            return [self._masked(place, never_full) for place in places if self.reads]

        def loop() -> Results:
            def one(_: Expr, start: Value, at: Value, *own: Value) -> Results:
                return self._scalars(x.expr(at), start, own)

            return x.each_lane(
                mask, [self.start, index, *values], [self.type] * count * self.reads, one
            )

        if cold or self.start.type.lanes or (count == 1 and not self.reads):
            return loop()
        if not self.reads:
            return x.choose(
                x.bits(mask).eq(-1).value, lambda: self._store_rows(index, values), loop
            )
        if not self.drops:
            return self._load_rows(index, mask)
        zeros = [constants.zero(x.wide(self.type))] * count
        return x.choose(
            x.any(mask),
            lambda: [self.b.select(mask, v, 0) for v in self._load_rows(index, mask)],
            lambda: zeros,
        )

    def _lane_addresses(self, index: Value) -> list[Value]:
        x, scale = self.x, self.access.scale
        offsets = (x.expr(index).to(I32 if self.access.is_narrow else I64) * scale).value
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
            return [
                b.compose(
                    x.wide(self.type),
                    [b.load(self.type, at, 1) for at in self._lane_addresses(index)],
                )
            ]
        padding = [*range(count), *[-1] * (power_of_two(count) - count)]
        rows = [
            b.shuffle(b.load(types.vector(self.type, count), at, 1), None, padding)
            for at in self._lane_addresses(index)
        ]
        fields = deinterleave(x, self._regroup(rows, x.width))
        return [fields[(at - self.positions[0]) // size] for at in self.positions]

    def _store_rows(self, index: Value, values: Results) -> Results:
        x, count = self.x, len(values)
        padded = [*values, *[constants.undef(values[0].type)] * (power_of_two(count) - count)]
        for place, row in zip(
            self._lane_addresses(index), self._regroup(interleave(x, padded), len(padded))
        ):
            self.b.store(self.b.shuffle(row, None, range(count)), place, 1)
        return []

    def _regroup(self, vectors: Results, lanes: int) -> list[Value]:
        step = lanes // vectors[0].type.lanes
        if not step:
            return [piece for vector in vectors for piece in self.x.slices(vector, lanes)]
        return [self.x.concatenate(vectors[at : at + step]) for at in range(0, len(vectors), step)]

    def _private(self) -> Results:
        """Element e of lane i is at e * width + i."""
        x, access, index = self.x, self.access, self.x.get(self.index)
        element = (
            x.expr(index).to(I32) * (access.scale // access.size) + self.positions[0] // access.size
        )
        self.positions, self.access = (0,), access._replace(scale=access.size, is_narrow=True)
        if index.type.lanes:
            place = element * x.width + x.expr(x.iota(I32))
            self.access, kept = access, self.access
            mask = self._checked(index)
            self.access = kept
            return self._move(place.value, mask, cold=False)

        def action() -> Results:
            address, full = self.address(element * x.width, 0), x.all_lanes
            if self.reads:
                return [self._masked(address, full)]
            self._masked(
                address,
                full,
                self.b.select(x.mask, x.vector(self.values[0]), self._masked(address, full)),
            )
            return []

        kept, self.access = self.access, access
        inside = self._guarded(index, lambda: [constants.TRUE], [constants.FALSE])[0]
        self.access = kept
        return x.choose(inside, action, lambda: [constants.zero(x.wide(self.type))] * self.reads)

    # Atomics

    def _update(self, address: Value, values: Results) -> Value:
        """Only a buffer is shared with other threads."""
        b, name = self.b, self.access.operation
        if not self.is_shared and (name in FOLDABLE or name in ("xchg", "cmpxchg", "fadd")):
            old = self.x.expr(b.load(self.type, address, 1))
            given = [self.x.expr(value) for value in values]
            if name in ("xchg", "cmpxchg"):
                new = old.eq(given[0]).select(given[1], old) if given[1:] else given[0]
            else:
                new = (
                    old - given[0]
                    if name == "sub"
                    else collectives.combine(FOLDABLE.get(name, name), old, given[0])
                )
            b.store(new.value, address, 1)
            return old.value
        if name == "cmpxchg":
            inst = b.emit("cmpxchg", types.struct([self.type, I1]), [address, *values])
        else:
            inst = b.emit("atomicrmw", self.type, [address, *values], name)
        inst.ordering, inst.align = " ".join(["monotonic"] * len(values)), self.access.size
        return b.extract(inst, 0) if name == "cmpxchg" else inst

    def _atomic(self) -> Results:
        x, name, at = self.x, self.access.operation, self.positions[0]
        index, values = x.get(self.index), [x.get(value) for value in self.values]
        zeros = [constants.zero(x.wide(self.type))]
        if (
            name in FOLDABLE
            and x.width > 1
            and not (index.type.lanes or self.start.type.lanes or self.count.type.lanes)
        ):
            step, own = FOLDABLE[name], x.spread(values[0])

            def once() -> Results:
                total = collectives.fold(x, step, "reduce", x.width, own)
                old = x.expr(x.spread(self._update(self.address(x.expr(index), at), [total])))
                earlier = x.expr(collectives.fold(x, step, "exclusive", x.width, own))
                return [
                    (
                        old - earlier if name == "sub" else collectives.combine(step, old, earlier)
                    ).value
                ]

            return self._guarded(index, once, zeros)
        index = self.b.pure("freeze", x.wide(index.type.scalar), [x.spread(index)])
        is_used = self.inst in x.used

        def one(_: Expr, start: Value, own: Value, *given: Value) -> Results:
            return [self._update(self.address(x.expr(own), at, start), given)][:is_used]

        return (
            x.each_lane(
                self._checked(index), [self.start, index, *values], [self.type] * is_used, one
            )
            or zeros
        )
