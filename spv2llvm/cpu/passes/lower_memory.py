"""Replaces pointers with regions and indices, so that every access can be checked.

An access becomes a `read`, a `write` or an `atomic`. Its operands are the region's start, an index,
the number of valid indices, the region's number, and any values. A `part` is one scalar of a read.
"""

from __future__ import annotations

import math
import re

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Region
from spv2llvm.cpu.analysis.ranges import Ranges
from spv2llvm.cpu.flat import Flat
from spv2llvm.cpu.forms.addressed import (
    Atomic,
    Part,
    Read,
    RegionAccess,
    Update,
    Write,
    remove_dead,
)
from spv2llvm.cpu.forms.inputs import (
    Input,
    LaunchValue,
    Position,
    RegionStart,
    ScratchStart,
    Source,
)
from spv2llvm.cpu.forms.scalar import FENCES, HOST, PURE, called, source_line
from spv2llvm.cpu.passes.coalesce import Batch, Request, Terms, batch_accesses
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.debug import location_of
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import (
    Access,
    Alloca,
    AtomicRMW,
    Call,
    CmpXchg,
    Compare,
    ExtractValue,
    Gep,
    Load,
    Predicate,
    Store,
    is_sum,
)
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I32, I64, PTR, Type
from spv2llvm.ir.values import Argument, Function, Inst, Phi, Value, Variable

ANYWHERE = frozenset({-1})  # the roots of a pointer that came from an integer
TRUSTED = frozenset({-2})
LISTED = frozenset({-3})  # those of one of the buffers in an array of descriptors
Roots = frozenset[int]
AS_SIGNED: dict[Predicate, Predicate] = {"ult": "slt", "ule": "sle", "ugt": "sgt", "uge": "sge"}
HINTS = ("llvm.assume", "llvm.lifetime", "llvm.experimental.noalias")  # that the optimiser adds


def _only(roots: Roots) -> int:
    """The region, if there is just one that it can be; or else 0."""
    return max(min(roots), 0) if len(roots) == 1 else 0


class Lowering:
    def __init__(self, flat: Flat, function: Function) -> None:
        self.flat, self.function, self.regions = flat, function, list(flat.regions)
        self.layout = DataLayout(flat.module.data_layout)
        self.b = FoldingBuilder(function.parent)
        self.inputs: dict[Value, Input] = dict(zip(function.args, flat.inputs))
        self.arguments = {each.source: argument for argument, each in self.inputs.items()}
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

    def input(self, type: Type, source: Source) -> Value:
        found = self.arguments.get(source)
        if not found or found.type is not type:
            found = self.arguments[source] = Argument(type)
            self.inputs[found] = Input(source)
        return found

    # Where pointers lead

    def _roots(self, pointer: Value) -> Roots:
        if pointer.type is HOST:
            return TRUSTED
        if (given := self.inputs.get(pointer)) and isinstance(given.source, RegionStart):
            return frozenset({given.source.region})
        if isinstance(pointer, Variable):
            return frozenset({int(pointer.name.removeprefix("region"))})
        return frozenset({0}) if pointer.is_constant else self.roots.get(pointer, frozenset())

    def _find_roots(self, order: list[Inst]) -> None:
        pointers = [inst for inst in order if inst.type.kind == "pointer"]
        for inst in pointers:
            if isinstance(inst, Alloca):
                number = re.match(r"region(\d+)", inst.name)
                name = self.regions[int(number[1])].name if number else "a private variable"
                self.regions.append(Region(name, "private", size=self.layout.size(inst.allocated)))
                self.roots[inst] = frozenset({len(self.regions) - 1})
        changed = True
        while changed:
            changed = False
            for inst in pointers:
                if inst.opcode in (op.GEP, op.PHI, op.SELECT, op.FREEZE):
                    sources = [each for each in inst.operands if each.type.kind == "pointer"]
                    found = frozenset().union(*map(self._roots, sources))
                    found = ANYWHERE if -1 in found else found
                elif called(inst) == "jit.buffer":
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
        while pointer.opcode in (op.GEP, op.FREEZE):
            if isinstance(pointer, Gep):
                constant, steps = self.layout.steps(pointer.source, pointer.operands[1:])
                start, pending = start + constant, pending + steps
            pointer = pointer.operands[0]
        for _ in range(64):
            if not pending:
                break
            value, scale = pending.pop()
            name, (left, *others) = value.opcode, value.operands or [value]
            known = constants.signed(others[0]) if others and others[0].known is not None else None
            if value.known is not None:
                start += constants.signed(value) * scale
            elif value.type is I64 and (name is op.SUB or is_sum(value)):
                pending += [(left, scale), (others[0], -scale if name is op.SUB else scale)]
            elif (
                value.type is I64
                and name in (op.MUL, op.SHL)
                and known is not None
                and abs(known) < (1 << 20 if name is op.MUL else 20)
            ):
                pending.append((left, scale * (known if name is op.MUL else 1 << known)))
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
        return self.input(I64, LaunchValue(8 * abi.WORD["table"]))

    def _row(self, region: Value, field: str) -> Value:
        table = self._table()
        place = Expr(self.b, region).to(I64) * (8 * len(abi.ROW)) + 8 * (1 + abi.ROW.index(field))
        return self._pseudo("jit.peek", I64, [self.b.add(table, place.value)])

    def _pseudo(self, name: str, type: Type, arguments: list[Value]) -> Value:
        return self.b.pure(Call(self.b.declare(name, type, arguments, PURE), arguments))

    def _lookup(self, address: Value, writes: bool = False) -> Value:
        return self._pseudo("jit.lookup", I32, [self._table(), address, i64(1 + writes)])

    def _base(self, base: Value) -> tuple[Value, Value]:
        """A tag and an offset. The tag is a region's number, or for a wild pointer an address."""
        if base in self.places:
            return self.places[base]
        if base.opcode in (op.INTTOPTR, op.LOAD):
            address = base.operands[0] if base.opcode is op.INTTOPTR else self.changes[base]
            return self.b.resize(address, I64), i64(0)
        if called(base) == "jit.buffer":  # their rows follow those of the regions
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

    def _request(self, inst: Access) -> Request:
        values = inst.operands[:1] if isinstance(inst, Store) else inst.operands[1:]
        size = self.layout.store_size(values[0].type if values else inst.type)
        base, start, terms = self._linear(inst.pointer)
        roots = self._roots(base)
        region, scale = _only(roots), math.gcd(*terms.values()) or size
        index: Value | Terms = tuple((value, step // scale) for value, step in terms.items())
        is_chosen = base.opcode in (op.PHI, op.SELECT)  # so it brings an offset in bytes
        if region and not is_chosen and len(terms) == 1 and not self.flat.variant.is_large:
            ((value, step),) = terms.items()
            narrow = value.operands[0] if value.opcode in (op.SEXT, op.ZEXT) else value
            wraps = (
                value.opcode is op.ZEXT and start >= scale and self.ranges.most(narrow) >= abi.SMALL
            )
            if narrow.type is I32 and step == scale and abs(start) < abi.SMALL and not wraps:
                index, extra = _without_constant(narrow)
                start += extra * scale
        elif is_chosen or not (region or roots == TRUSTED):
            scale, index = 1, tuple(terms.items())
        kind = self.regions[region].kind
        is_apart = region and not (kind == "buffer" and self.flat.variant.may_overlap)
        is_plain = isinstance(inst, (Load, Store)) and not inst.flags
        is_alone = not is_plain or kind == "private" or self.flat.settings.bounds == "robust"
        memory = region if is_apart else None
        return Request(inst, (base, index, scale), start, size, memory, is_alone, values)

    def _index(self, base: Value, key: Value | Terms, extra: int, region: int) -> Value:
        if isinstance(key, Value):
            return self.b.add(key, extra)
        terms = dict(key)
        reach = sum(abs(step) * self.ranges.most(value) for value, step in terms.items())
        is_direct = region and base not in self.places
        is_small = abs(extra) + reach < 2 * abi.SMALL and not self.flat.variant.is_large
        return self._sum(extra, terms, I32 if is_direct and is_small else I64)

    def _extent(
        self, base: Value, roots: Roots, index: Value, writes: bool
    ) -> tuple[Value, Value, Value, Value]:
        """The region's start, its size and its number, and the index from that start."""
        b, (tag, offset) = self.b, self._base(base)
        index = index if offset.known == 0 else b.add(index, offset)
        if roots == TRUSTED:
            return b.cast(op.INTTOPTR, tag, PTR), i64(0), i32(0), index
        slot = self.input(I32, Position("copy"))
        if number := _only(roots):
            region = self.regions[number]
            if writes:
                self.written.add(number)
            size: Value = i64(region.size or 0)
            if region.size is None:
                size = self.input(I64, LaunchValue(8 * (region.word + 1)))
            return self.input(PTR, RegionStart(number)), size, i32(number), index
        self.exposed |= roots
        found = self._lookup(tag, writes) if roots == ANYWHERE else b.resize(tag, I32)

        def field(name: str) -> Expr:
            return Expr(b, self._row(found, name))

        start, allocas = field("start"), range(len(self.flat.regions), len(self.regions))
        if self.flat.settings.cooperates or allocas:
            start += field("in_scratch") * Expr(b, self.input(I64, ScratchStart()))
        possible = allocas if roots == ANYWHERE else roots - LISTED
        if any(self.regions[each].kind == "private" for each in possible):
            start += field("lane_stride") * Expr(b, slot).to(I64)
        if roots == ANYWHERE:
            index = b.add(index, b.sub(tag, field("address").value))
        pointer = b.cast(op.INTTOPTR, start.value, PTR)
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
        index = self._index(base, key, extra, region)
        start, size, number, index = self._extent(base, roots, index, first.writes)
        count = self._count(size, scale, positions[-1] + first.size, index.type)
        is_safe = count.known is not None and self.ranges.most(index) < count.known
        is_argument = self.regions[region].kind == "launch" and not first.writes
        if is_argument and is_safe and index.known is not None:
            byte = 8 * self.regions[region].word + index.known * scale
            for each, at in zip(batch.requests, own):
                unit = _unit(each.inst.type, each.size)
                self.changes[each.inst] = self.input(unit, LaunchValue(byte + at))
            return
        is_aligned = not (scale % first.size or field % first.size)
        is_plain = is_aligned and isinstance(inst, (Load, Store))
        self.sizes.setdefault(region, set()).add(first.size if is_plain else 0)
        operands = [start, index, count, number, *(b.bitcast(value, type) for value in values)]
        access: RegionAccess
        if isinstance(inst, (Load, Store)):
            access = (Write if first.writes else Read)(operands, type, positions, scale)
        else:
            update: Update = inst.operation if isinstance(inst, AtomicRMW) else "cmpxchg"
            access = Atomic(update, operands, type, positions, scale)
        access.is_bounded = roots != TRUSTED
        access.is_checked = access.is_bounded and not is_safe and self.flat.settings.bounds != "off"
        access.is_narrow = index.type is I32 or (bool(region) and not self.flat.variant.is_large)
        access.region, access.flags = region, inst.flags
        access.location = source_line(location_of(inst))
        b.emit(access)
        if isinstance(inst, Load):
            for each, at in zip(batch.requests, own):
                part = b.emit(Part(type, access, positions.index(at)))
                self.changes[each.inst] = b.bitcast(part, _unit(each.inst.type, each.size))
        elif isinstance(inst, CmpXchg):  # whose pair LLVM may pass whole through a phi
            self.changes[inst] = b.compose(inst.type, [access, b.compare("eq", access, values[0])])
        elif isinstance(inst, AtomicRMW):
            self.changes[inst] = access

    def _stored(self, value: Value) -> Value:
        if value.type.kind == "pointer":
            return self.b.resize(self._address(value), self.flat.word_type)
        return self.b.resize(value, types.I8) if value.type.width == 1 else value

    # The rest

    def _other(self, inst: Inst) -> None:
        b, name = self.b, called(inst)
        if inst.type.kind == "pointer":
            if inst.opcode is op.PHI:
                self.places[inst] = b.phi(I64), b.phi(I64)
            elif inst.opcode is op.SELECT:
                wild = self._roots(inst) == ANYWHERE
                pairs = zip(*(self._split(each, wild) for each in inst.operands[1:]))
                tag, offset = (b.select(inst.operands[0], *pair) for pair in pairs)
                self.places[inst] = tag, offset
        elif inst.opcode in (op.PTRTOINT, op.PTRTOADDR):
            self.changes[inst] = b.resize(self._address(inst.operands[0]), inst.type)
        elif isinstance(inst, Compare) and inst.operands[0].type.kind == "pointer":
            left, right = map(self._roots, inst.operands)
            if left == right and len(left) == 1 and min(left) >= 0:
                ends = [self._split(each, False)[1] for each in inst.operands]
                test = AS_SIGNED.get(inst.predicate, inst.predicate)  # an offset may be negative
            else:
                ends, test = [self._address(each) for each in inst.operands], inst.predicate
            self.changes[inst] = b.compare(test, *ends)
        elif isinstance(inst, ExtractValue) and inst.operands[0].opcode is op.CMPXCHG:
            self.changes[inst] = b.extract(self.changes[inst.operands[0]], inst.indices[0])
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
        if called(inst) != "jit.require":
            return False
        holds, site = inst.operands[0].known, self.flat.sites[inst.operands[1].known or 0]
        return holds == 1 or (holds is None and f"region{site.region}" in self.survivors)

    def run(self, graph: Graph) -> None:
        b, order = self.b, [inst for block in graph.order for inst in block.instructions]
        self._find_roots(order)
        pointers = [inst.pointer for inst in order if isinstance(inst, (Load, Store))]
        self.survivors = {self._linear(pointer)[0].name for pointer in pointers}
        for block in graph.order:
            original, block.instructions = block.instructions, []
            b.move(block)
            for step in batch_accesses(original, self._request):
                if isinstance(step, Batch):
                    self._emit(step)
                else:
                    self._other(step)
        for phi in [inst for inst in order if isinstance(inst, Phi) and inst in self.places]:
            for value, source in phi.incoming:
                last = source.instructions.pop()
                b.move(source)
                parts = self._split(value, self._roots(phi) == ANYWHERE)
                for made, part in zip(self.places[phi], parts):
                    assert isinstance(made, Phi)
                    made.add(part, source)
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
