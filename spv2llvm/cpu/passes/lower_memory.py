"""Replaces pointers with regions and indices, so that every access can be checked.

An access becomes a `read`, a `write` or an `atomic`. Its operands are the region's start, an index,
the number of valid indices, the region's number, and any values. A `part` is one scalar of a read.
"""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Region
from spv2llvm.cpu.analysis.ranges import Ranges
from spv2llvm.cpu.flat import FENCES, HOST, PURE, Flat, Input, is_sum, operation, source_line
from spv2llvm.cpu.passes.coalesce import Batch, Request, batch_accesses
from spv2llvm.ir import constants, types
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.debug import location_of
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I32, I64, PTR, VOID, Type
from spv2llvm.ir.values import Argument, Function, Inst, Value, add_incoming

ANYWHERE = frozenset({-1})  # the roots of a pointer that came from an integer
TRUSTED = frozenset({-2})
LISTED = frozenset({-3})  # those of one of the buffers in an array of descriptors
Roots = frozenset[int]
HINTS = ("llvm.assume", "llvm.lifetime", "llvm.experimental.noalias")  # that the optimiser adds


class Access(NamedTuple):
    type: Type
    positions: tuple[int, ...]  # of each scalar, in bytes from index * scale
    scale: int
    is_checked: bool
    is_bounded: bool  # whether the count is true, even if the access needs no check
    is_narrow: bool  # whether its offsets fit 32 bits
    region: int  # 0 if that is not known when compiling
    flags: str
    operation: str  # of an atomic
    location: str
    streams: bool = False  # whether what lies beyond it will soon be needed too

    @property
    def size(self) -> int:
        return self.type.width // 8


def _only(roots: Roots) -> int:
    """The region, if there is just one that it can be; or else 0."""
    return max(min(roots), 0) if len(roots) == 1 else 0


def _pointer(access: Inst) -> Value:
    pointer: Value = access.operands[1 if access.opname == "store" else 0]
    return pointer


class Lowering:
    def __init__(self, flat: Flat, function: Function) -> None:
        self.flat, self.function, self.regions = flat, function, list(flat.regions)
        self.layout = DataLayout(flat.module.data_layout)
        self.b = FoldingBuilder(function.parent)
        self.inputs: dict[Value, Input] = dict(zip(function.args, flat.inputs))
        self.arguments = {each[:2]: argument for argument, each in self.inputs.items()}
        self.ranges = Ranges(self.inputs)
        self.roots: dict[Value, Roots] = {}
        self.places: dict[Value, tuple[Value, Value]] = {}  # a phi's or select's tag and offset
        self.written: set[int] = set()
        self.exposed: set[int] = set()  # regions that are reached through the table
        self.sizes: dict[
            int, set[int]
        ] = {}  # of a private region's accesses; 0 if unaligned or atomic
        self.needs_table = False
        self.survivors: set[str] = set()  # the names of the variables that LLVM left in memory
        self.changes: dict[Value, Value] = {}

    def input(self, type: Type, kind: str, key: object, most: int | None = None) -> Value:
        found = self.arguments.get((kind, key))
        if not found or found.type is not type:
            found = self.arguments[kind, key] = Argument(type)
            self.inputs[found] = Input(kind, key, most)
        return found

    # Where pointers lead

    def _roots(self, pointer: Value) -> Roots:
        if pointer.type is HOST:
            return TRUSTED
        if pointer in self.inputs:
            return frozenset({self.inputs[pointer].key})
        if pointer.opname == "variable":
            return frozenset({int(pointer.name.removeprefix("region"))})
        return frozenset({0}) if pointer.is_constant else self.roots.get(pointer, frozenset())

    def _find_roots(self, order: list[Inst]) -> None:
        pointers = [inst for inst in order if inst.type.kind == "pointer"]
        for inst in pointers:
            if inst.opname == "alloca":
                number = re.match(r"region(\d+)", inst.name)
                name = self.regions[int(number[1])].name if number else "a private variable"
                self.regions.append(Region(name, "private", size=self.layout.size(inst.detail)))
                self.roots[inst] = frozenset({len(self.regions) - 1})
        changed = True
        while changed:
            changed = False
            for inst in pointers:
                if inst.opname in ("getelementptr", "phi", "select", "freeze"):
                    sources = [each for each in inst.operands if each.type.kind == "pointer"]
                    found = frozenset().union(*map(self._roots, sources))
                    found = ANYWHERE if -1 in found else found
                elif operation(inst) == "jit.buffer":
                    found = LISTED
                else:
                    found = self.roots.get(inst, ANYWHERE)
                changed |= found != self.roots.get(inst)
                self.roots[inst] = found

    def _linear(self, pointer: Value) -> tuple[Value, int, dict[Value, int]]:
        """The pointer that this one is derived from, and the constant and terms that it adds."""
        start = 0
        terms: dict[Value, int] = {}
        pending: list[tuple[Value, int]] = []
        while pointer.opname in ("getelementptr", "freeze"):
            constant, steps = self.layout.steps(pointer.detail, pointer.operands[1:])
            start, pointer, pending = start + constant, pointer.operands[0], pending + steps
        for _ in range(64):
            if not pending:
                break
            value, scale = pending.pop()
            name, (left, *others) = value.opname, value.operands or [value]
            known = constants.signed(others[0]) if others and others[0].known is not None else None
            if value.known is not None:
                start += constants.signed(value) * scale
            elif value.type is I64 and (name == "sub" or is_sum(value)):
                pending += [(left, scale), (others[0], -scale if name == "sub" else scale)]
            elif (
                value.type is I64
                and name in ("mul", "shl")
                and known is not None
                and abs(known) < (1 << 20 if name == "mul" else 20)
            ):
                pending.append((left, scale * (known if name == "mul" else 1 << known)))
            else:
                terms[value] = terms.get(value, 0) + scale
        for value, scale in pending:
            terms[value] = terms.get(value, 0) + scale
        return pointer, start, {value: scale for value, scale in terms.items() if scale}

    def _sum(self, start: int, terms: dict[Value, int], type: Type = I64) -> Value:
        total = Expr(self.b, constants.zero(type))
        for value, scale in terms.items():
            total += Expr(self.b, value).to(type) * scale
        return (total + start).value

    def _table(self) -> Value:
        self.needs_table = True
        return self.input(I64, "launch", 8 * abi.WORD["table"])

    def _row(self, region: Value, field: str) -> Value:
        table = self._table()
        place = Expr(self.b, region).to(I64) * (8 * len(abi.ROW)) + 8 * (1 + abi.ROW.index(field))
        return self._pseudo("jit.peek", I64, [self.b.add(table, place.value)])

    def _pseudo(self, name: str, type: Type, arguments: list[Value]) -> Value:
        return self.b.pure("call", type, arguments, self.b.declare(name, type, arguments, PURE))

    def _lookup(self, address: Value, writes: bool = False) -> Value:
        return self._pseudo("jit.lookup", I32, [self._table(), address, i64(1 + writes)])

    def _base(self, base: Value) -> tuple[Value, Value]:
        """A tag and an offset. The tag is a region's number, or for a wild pointer an address."""
        if base in self.places:
            return self.places[base]
        if base.opname in ("inttoptr", "load"):
            address = base.operands[0] if base.opname == "inttoptr" else self.changes[base]
            return self.b.resize(address, I64), i64(0)
        if operation(base) == "jit.buffer":  # their rows follow those of the regions
            number = Expr(self.b, base.operands[0])
            return number.eq(0).select(0, number + (len(self.regions) - 1)).value, i64(0)
        return i64(max(min(self._roots(base), default=0), 0)), i64(0)

    def _split(self, pointer: Value, as_address: bool) -> tuple[Value, Value]:
        base, start, terms = self._linear(pointer)
        (tag, offset), roots = self._base(base), self._roots(base)
        if as_address and roots not in (ANYWHERE, TRUSTED):
            self.exposed |= roots
            tag = self._row(tag, "address") if roots != {0} else tag
        return tag, self.b.add(offset, self._sum(start, terms))

    def _address(self, pointer: Value) -> Value:
        return self.b.add(*self._split(pointer, True))

    # Accesses

    def _request(self, inst: Inst) -> Request:
        values = inst.operands[:1] if inst.opname == "store" else inst.operands[1:]
        size = self.layout.store_size(values[0].type if values else inst.type)
        base, start, terms = self._linear(_pointer(inst))
        roots = self._roots(base)
        region, scale = _only(roots), math.gcd(*terms.values()) or size
        index: object = (base, *((value, step // scale) for value, step in terms.items()))
        is_chosen = base.opname in ("phi", "select")  # so it brings an offset in bytes
        if region and not is_chosen and len(terms) == 1 and not self.flat.variant.is_large:
            ((value, step),) = terms.items()
            narrow = value.operands[0] if value.opname in ("sext", "zext") else value
            wraps = (
                value.opname == "zext" and start >= scale and self.ranges.most(narrow) >= abi.SMALL
            )
            if narrow.type is I32 and step == scale and abs(start) < abi.SMALL and not wraps:
                index, extra = _without_constant(narrow)
                start += extra * scale
        elif is_chosen or not (region or roots == TRUSTED):
            scale, index = 1, (base, *terms.items())
        kind = self.regions[region].kind
        is_apart = region and not (kind == "buffer" and self.flat.variant.may_overlap)
        is_plain = inst.opname in ("load", "store") and not inst.flags
        is_alone = not is_plain or kind == "private" or self.flat.settings.bounds == "robust"
        memory = region if is_apart else None
        return Request(inst, (base, index, scale), start, size, memory, is_alone, values)

    def _index(self, key: Value | tuple[Any, ...], extra: int, region: int) -> Value:
        if isinstance(key, Value):
            return self.b.add(key, extra)
        terms = dict(key[1:])
        reach = sum(abs(step) * self.ranges.most(value) for value, step in terms.items())
        is_direct = region and key[0] not in self.places
        is_small = abs(extra) + reach < 2 * abi.SMALL and not self.flat.variant.is_large
        return self._sum(extra, terms, I32 if is_direct and is_small else I64)

    def _extent(
        self, base: Value, roots: Roots, index: Value, writes: bool
    ) -> tuple[Value, Value, Value, Value]:
        """The region's start, its size and its number, and the index from that start."""
        b, (tag, offset) = self.b, self._base(base)
        index = index if offset.known == 0 else b.add(index, offset)
        if roots == TRUSTED:
            return b.cast("inttoptr", tag, PTR), i64(0), i32(0), index
        slot = self.input(I32, "position", "slot")
        if number := _only(roots):
            region = self.regions[number]
            if writes:
                self.written.add(number)
            size: Value = i64(region.size or 0)
            if region.size is None:
                size = self.input(I64, "launch", 8 * (region.word + 1))
            return self.input(PTR, "region", number), size, i32(number), index
        self.exposed |= roots
        found = self._lookup(tag, writes) if roots == ANYWHERE else b.resize(tag, I32)

        def field(name: str) -> Expr:
            return Expr(b, self._row(found, name))

        start, allocas = field("start"), range(len(self.flat.regions), len(self.regions))
        if self.flat.settings.cooperates or allocas:
            start += field("in_scratch") * Expr(b, self.input(I64, "scratch", 0))
        possible = allocas if roots == ANYWHERE else roots - LISTED
        if any(self.regions[each].kind == "private" for each in possible):
            start += field("lane_stride") * Expr(b, slot).to(I64)
        if roots == ANYWHERE:
            index = b.add(index, b.sub(tag, field("address").value))
        pointer = b.cast("inttoptr", start.value, PTR)
        return pointer, field("writable_size" if writes else "size").value, found, index

    def _count(self, size: Value, scale: int, reach: int, type: Type) -> Value:
        """Of the indices at which an access that ends `reach` bytes on is inside the region."""
        if size.known is not None:
            return constants.number(type, max(size.known + scale - reach, 0) // scale)
        whole, excess = Expr(self.b, size), reach - scale
        usable = whole.call("usub.sat", excess) if excess >= 0 else whole + -excess
        return usable.udiv(scale).to(type).value

    def _emit(self, batch: Batch) -> None:
        b, first = self.b, batch.requests[0]
        inst, (base, key, scale), roots = first.inst, first.key, self._roots(first.key[0])
        extra, field = divmod(first.position, scale)
        own = [each.position - first.position + field for each in batch.requests]
        positions, region = tuple(dict.fromkeys(own)), _only(roots)
        values = [self._stored(value) for each in batch.requests for value in each.values]
        type = _unit(values[0].type if values else inst.type, first.size)
        index = self._index(key, extra, region)
        start, size, number, index = self._extent(base, roots, index, first.writes)
        count = self._count(size, scale, positions[-1] + first.size, index.type)
        is_safe = count.known is not None and self.ranges.most(index) < count.known
        is_argument = self.regions[region].kind == "launch" and not first.writes
        if is_argument and is_safe and index.known is not None:
            byte = 8 * self.regions[region].word + index.known * scale
            for each, at in zip(batch.requests, own):
                unit = _unit(each.inst.type, each.size)
                self.changes[each.inst] = self.input(unit, "launch", byte + at)
            return
        is_aligned = not (scale % first.size or field % first.size)
        is_plain = is_aligned and inst.opname in ("load", "store")
        self.sizes.setdefault(region, set()).add(first.size if is_plain else 0)
        access = Access(
            type, positions, scale,
            is_checked=roots != TRUSTED and not is_safe and self.flat.settings.bounds != "off",
            is_bounded=roots != TRUSTED,
            is_narrow=index.type is I32 or (bool(region) and not self.flat.variant.is_large),
            region=region, flags=inst.flags,
            operation={"atomicrmw": inst.detail, "cmpxchg": "cmpxchg"}.get(inst.opname, ""),
            location=source_line(location_of(inst)),
        )  # fmt: skip
        operands = [start, index, count, number, *(b.bitcast(value, type) for value in values)]
        if inst.opname == "store":
            b.emit("write", VOID, operands, access)
        elif inst.opname == "load":
            read = b.emit("read", VOID, operands, access)
            for each, at in zip(batch.requests, own):
                part = b.emit("part", type, [read], positions.index(at))
                self.changes[each.inst] = b.bitcast(part, _unit(each.inst.type, each.size))
        else:
            self.changes[inst] = old = b.emit("atomic", type, operands, access)
            if inst.opname == "cmpxchg":  # whose pair LLVM may pass whole through a phi
                self.changes[inst] = b.compose(inst.type, [old, b.compare("eq", old, values[0])])

    def _stored(self, value: Value) -> Value:
        if value.type.kind == "pointer":
            return self.b.resize(self._address(value), self.flat.word_type)
        return self.b.resize(value, types.I8) if value.type.width == 1 else value

    # The rest

    def _other(self, inst: Inst) -> None:
        b, name = self.b, operation(inst)
        if inst.type.kind == "pointer":
            if name == "phi":
                self.places[inst] = b.phi(I64), b.phi(I64)
            elif name == "select":
                wild = self._roots(inst) == ANYWHERE
                pairs = zip(*(self._split(each, wild) for each in inst.operands[1:]))
                tag, offset = (b.select(inst.operands[0], *pair) for pair in pairs)
                self.places[inst] = tag, offset
        elif name in ("ptrtoint", "ptrtoaddr"):
            self.changes[inst] = b.resize(self._address(inst.operands[0]), inst.type)
        elif name == "icmp" and inst.operands[0].type.kind == "pointer":
            left, right = map(self._roots, inst.operands)
            if left == right and len(left) == 1 and min(left) >= 0:
                ends = [self._split(each, False)[1] for each in inst.operands]
                test = inst.detail.replace("u", "s")  # an offset may be negative
            else:
                ends, test = [self._address(each) for each in inst.operands], inst.detail
            self.changes[inst] = b.compare(test, *ends)
        elif name == "extractvalue" and inst.operands[0].opname == "cmpxchg":
            self.changes[inst] = b.extract(self.changes[inst.operands[0]], inst.detail[0])
        elif name == "jit.space":
            found = self._lookup(self._split(inst.operands[0], True)[0])
            own, scratch = (
                Expr(b, self._row(found, field)).ne(0) for field in ("lane_stride", "in_scratch")
            )
            self.changes[inst] = own.select(0, scratch.select(1, Expr(b, i32(2)))).value
        elif name == "jit.size":
            self.changes[inst] = self._row(self._base(inst.operands[0])[0], "size")
        elif name in FENCES:
            inst.operands[1:] = []
            b.out.append(inst)
        elif not (name.startswith(HINTS) or self._is_settled(inst)):
            b.out.append(inst)

    def _is_settled(self, inst: Inst) -> bool:
        """A check of a variable is not needed where the access itself is still there."""
        if operation(inst) != "jit.require":
            return False
        holds, site = inst.operands[0].known, self.flat.sites[inst.operands[1].known]
        return holds == 1 or (holds is None and f"region{site.region}" in self.survivors)

    def run(self, graph: Graph) -> None:
        b, order = self.b, [inst for block in graph.order for inst in block.instructions]
        self._find_roots(order)
        pointers = [_pointer(inst) for inst in order if inst.opname in ("load", "store")]
        self.survivors = {self._linear(pointer)[0].name for pointer in pointers}
        for block in graph.order:
            original, block.instructions = block.instructions, []
            b.move(block)
            for step in batch_accesses(original, self._request):
                if isinstance(step, Batch):
                    self._emit(step)
                else:
                    self._other(step)
        for phi in [inst for inst in order if inst.opname == "phi" and inst in self.places]:
            for value, source in zip(phi.operands, phi.detail):
                last = source.instructions.pop()
                b.move(source)
                parts = self._split(value, self._roots(phi) == ANYWHERE)
                for made, part in zip(self.places[phi], parts):
                    add_incoming(made, part, source)
                source.instructions.append(last)
        ssa.replace(self.function, self.changes)
        remove_dead(self.function)

    def is_interleaved(self, region: int) -> bool:
        """Whether a private region's elements can lie lane by lane, making vectors contiguous."""
        sizes = self.sizes.get(region, set())
        is_hidden = self.regions[region].kind == "private" and region not in self.exposed
        return is_hidden and len(sizes) == 1 and 0 not in sizes


def _unit(type: Type, size: int) -> Type:
    return type if type.width == 8 * size else types.integer(8 * size)


def _without_constant(value: Value) -> tuple[Value, int]:
    total = 0
    while is_sum(value):
        left, right = value.operands
        if right.known is None or abs(total + constants.signed(right)) > 1 << 24:
            break
        value, total = left, total + constants.signed(right)
    return value, total


def remove_dead(function: Function) -> None:
    def is_root(inst: Inst) -> bool:
        if inst.opname == "read":
            return bool(inst.detail.flags)
        if inst.opname == "call":
            return inst.type is VOID
        return inst.opname in ("write", "atomic", "spill") or ssa.has_effect(inst)

    ssa.remove_dead(function, is_root)
