"""Replaces pointers with regions and indices, so that every access can be checked."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import UNPLACED
from spv2llvm.cpu.analysis.pointers import (
    ANYWHERE,
    LISTED,
    TRUSTED,
    Place,
    Pointers,
    Roots,
    Terms,
    only_region,
)
from spv2llvm.cpu.analysis.ranges import Ranges
from spv2llvm.cpu.check import state
from spv2llvm.cpu.forms import locations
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
    Position,
    RegionStart,
    ScratchStart,
)
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.scalar import BATCH, FENCES, PURE, REGION, called, marked
from spv2llvm.cpu.forms.unit import ADDRESSED, NORMAL, Unit
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import (
    Access,
    AtomicRMW,
    Call,
    CmpXchg,
    Compare,
    ExtractValue,
    Load,
    Predicate,
    Store,
)
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I1, I32, I64, PTR, Type
from spv2llvm.ir.values import Block, Inst, Phi, Value

MOST_WORDS = 16  # that one access spans. Smaller scalars count by the 32 bits.
WIDEST_GAP = 4  # scalars, from one that a read takes to the next
AS_SIGNED: dict[Predicate, Predicate] = {"ult": "slt", "ule": "sle", "ugt": "sgt", "uge": "sge"}
UNSHARED = ("private", "launch")  # the kinds of region in which there can be no race
HINTS = ("llvm.assume", "llvm.lifetime", "llvm.experimental.noalias")  # that the optimiser adds


class MayOverlapError(UnsupportedError):
    """The kernel has to be compiled again, without the promise that its regions are apart."""


def _runs(places: list[Place]) -> Iterator[list[Place]]:
    """Cuts a batch into what one access can hold.

    Stores are merged only if together they cover every byte between the first and the last.
    """
    run: list[Place] = []
    for place in sorted(places, key=lambda each: each.position):
        if run:
            steps, rest = divmod(place.position - run[0].position, place.size)
            most = MOST_WORDS * max(4 // place.size, 1)
            reach = place.size * (1 if place.writes else WIDEST_GAP)
            if rest or place.position - run[-1].position > reach or steps >= most:
                yield run
                run = []
        run.append(place)
    yield run


class Lowering:
    """Rewrites a kernel's blocks without pointers."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self.kernel, self.description, self.facts = kernel, kernel.description, kernel.facts
        self.pointers, self.ranges = kernel.analysis(Pointers), kernel.analysis(Ranges)
        self.layout, self.regions = self.pointers.layout, self.pointers.regions
        self.b = FoldingBuilder(kernel.module)
        self.chosen: dict[Value, tuple[Value, Value]] = {}  # a phi's or select's tag and offset
        self.changes: dict[Value, Value] = {}
        # The variables that LLVM has left in memory, whole.
        self.survivors = {
            marked(self.pointers.place(inst).base, REGION)
            for block in kernel.graph().order
            for inst in block.instructions
            if isinstance(inst, (Load, Store))
        } - {0}

    # Pointers as numbers

    def _sum(self, start: int, terms: dict[Value, int], type: Type = I64) -> Value:
        total = Expr(self.b, constants.zero(type))
        for value, scale in terms.items():
            total += Expr(self.b, value).to(type) * scale
        return (total + start).value

    def _table(self) -> Value:
        self.facts.needs_table = True
        return self.kernel.launch_value(I64, 8 * abi.WORD["table"])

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
        if base in self.chosen:
            return self.chosen[base]
        if base.opcode in (op.INTTOPTR, op.LOAD):
            address = base.operands[0] if base.opcode is op.INTTOPTR else self.changes[base]
            return self.b.resize(address, I64), i64(0)
        if called(base) == "jit.buffer":  # their rows follow those of the regions
            number = Expr(self.b, base.operands[0])
            return number.eq(0).select(0, number + (len(self.regions) - 1)).value, i64(0)
        return i64(max(min(self.pointers.roots(base), default=0), 0)), i64(0)

    def _split(self, pointer: Value, as_address: bool) -> tuple[Value, Value]:
        base, start, terms = self.pointers.linear(pointer)
        (tag, offset), roots = self._base(base), self.pointers.roots(base)
        if as_address and roots not in (ANYWHERE, TRUSTED):
            self.facts.exposed |= roots
            tag = self._row(tag, "address") if roots != {0} else tag
        return tag, self.b.add(offset, self._sum(start, terms))

    def _address(self, pointer: Value) -> Value:
        return self.b.add(*self._split(pointer, True))

    # Accesses

    def _index(self, base: Value, key: Value | Terms, extra: int, region: int) -> Value:
        if isinstance(key, Value):
            return self.b.add(key, extra)
        terms = dict(key)
        reach = sum(abs(step) * self.ranges.most(value) for value, step in terms.items())
        is_direct = region and base not in self.chosen
        is_small = abs(extra) + reach < 2 * abi.SMALL and not self.description.is_large
        return self._sum(extra, terms, I32 if is_direct and is_small else I64)

    def _extent(
        self, base: Value, roots: Roots, index: Value, writes: bool
    ) -> tuple[Value, Value, Value, Value]:
        """The region's start, its size and its number, and the index from that start."""
        b, (tag, offset) = self.b, self._base(base)
        index = index if offset.known == 0 else b.add(index, offset)
        if roots == TRUSTED:
            return b.cast(op.INTTOPTR, tag, PTR), i64(0), i32(0), index
        copy = self.kernel.input(I32, Position("copy"))
        if number := only_region(roots):
            region = self.regions[number]
            if writes:
                self.facts.written.add(number)
            size: Value = i64(region.size or 0)
            if region.size is None:
                size = self.kernel.launch_value(I64, 8 * (region.word + 1))
            return self.kernel.input(PTR, RegionStart(number)), size, i32(number), index
        self.facts.exposed |= roots
        found = self._lookup(tag, writes) if roots == ANYWHERE else b.resize(tag, I32)

        def field(name: str) -> Expr:
            return Expr(b, self._row(found, name))

        start, allocas = field("start"), range(len(self.kernel.regions), len(self.regions))
        if self.description.group or allocas:
            start += field("in_scratch") * Expr(b, self.kernel.input(I64, ScratchStart()))
        possible = allocas if roots == ANYWHERE else roots - LISTED
        if any(self.regions[each].kind == "private" for each in possible):
            start += field("lane_stride") * Expr(b, copy).to(I64)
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

    def _emit(self, run: list[Place]) -> None:
        b, first = self.b, run[0]
        inst, (base, key, scale), roots = first.inst, first.key, self.pointers.roots(first.base)
        extra, field = divmod(first.position, scale)
        own = [each.position - first.position + field for each in run]
        positions, region = tuple(dict.fromkeys(own)), only_region(roots)
        values = [self._stored(value) for each in run for value in each.values]
        type = _moved_type(values[0].type if values else inst.type, first.size)
        index = self._index(base, key, extra, region)
        start, size, number, index = self._extent(base, roots, index, first.writes)
        count = self._count(size, scale, positions[-1] + first.size, index.type)
        is_safe = count.known is not None and self.ranges.most(index) < count.known
        is_argument = self.regions[region].kind == "launch" and not first.writes
        if is_argument and is_safe and index.known is not None:
            byte = 8 * self.regions[region].word + index.known * scale
            for each, at in zip(run, own):
                moved = _moved_type(each.inst.type, each.size)
                self.changes[each.inst] = self.kernel.launch_value(moved, byte + at)
            return
        operands = [start, index, count, number, *(b.bitcast(value, type) for value in values)]
        access: RegionAccess
        if isinstance(inst, (Load, Store)):
            access = (Write if first.writes else Read)(operands, type, positions, scale)
        else:
            update: Update = inst.operation if isinstance(inst, AtomicRMW) else "cmpxchg"
            access = Atomic(update, operands, type, positions, scale)
        access.is_bounded = roots != TRUSTED
        access.is_checked = access.is_bounded and not is_safe and self.description.bounds != "off"
        access.is_narrow = index.type is I32 or (bool(region) and not self.description.is_large)
        access.region, access.flags = region, inst.flags
        access.location = locations.of(inst)
        b.emit(access)
        if isinstance(inst, Load):
            for each, at in zip(run, own):
                part = b.emit(Part(type, access, positions.index(at)))
                self.changes[each.inst] = b.bitcast(part, _moved_type(each.inst.type, each.size))
        elif isinstance(inst, CmpXchg):  # whose pair LLVM may pass whole through a phi
            self.changes[inst] = b.compose(inst.type, [access, b.compare("eq", access, values[0])])
        elif isinstance(inst, AtomicRMW):
            self.changes[inst] = access

    def _stored(self, value: Value) -> Value:
        if value.type.kind == "pointer":
            return self.b.resize(self._address(value), types.integer(self.layout.bits(PTR)))
        return self.b.resize(value, types.I8) if value.type.width == 1 else value

    # For the checker

    def _within(self, pointer: Value) -> tuple[Expr, ...]:
        """As `_extent`, in bytes."""
        base, start, terms = self.pointers.linear(pointer)
        found = self._extent(base, self.pointers.roots(base), self._sum(start, terms), False)
        return tuple(Expr(self.b, each) for each in found)

    def _where(self, pointer: Value, length: Value) -> Value:
        """Local memory is known by its offset in scratch memory, and the rest by its address."""
        b, roots = self.b, self.pointers.roots(pointer)
        if roots != TRUSTED and all(at >= 0 and self.regions[at].kind in UNSHARED for at in roots):
            return i64(0)
        start, size, region, offset = self._within(pointer)
        address = Expr(b, b.cast(op.PTRTOINT, start.value, I64)) + offset
        if roots == TRUSTED:
            return (address | ((state.IMAGES + 1) << state.SPACE_SHIFT)).value
        is_seen = offset.below(size.call("usub.sat", Expr(b, length) - 1))
        if number := only_region(roots):
            is_local = Expr(b, constants.number(I1, self.regions[number].kind == "local"))
        else:
            is_local = Expr(b, self._row(region.value, "in_scratch")).ne(0)
            is_seen &= Expr(b, self._row(region.value, "lane_stride")).eq(0)
        scratch = Expr(b, self.kernel.input(I64, ScratchStart()))
        local = (address - scratch) | ((state.LOCAL + 1) << state.SPACE_SHIFT)
        other = address | ((state.GLOBAL + 1) << state.SPACE_SHIFT)
        return is_seen.select(is_local.select(local, other), 0).value

    # The rest

    def _other(self, inst: Inst) -> None:
        b, name = self.b, called(inst)
        if inst.type.kind == "pointer":
            if inst.opcode is op.PHI:
                self.chosen[inst] = b.phi(I64), b.phi(I64)
            elif inst.opcode is op.SELECT:
                wild = self.pointers.roots(inst) == ANYWHERE
                pairs = zip(*(self._split(each, wild) for each in inst.operands[1:]))
                tag, offset = (b.select(inst.operands[0], *pair) for pair in pairs)
                self.chosen[inst] = tag, offset
        elif inst.opcode in (op.PTRTOINT, op.PTRTOADDR):
            self.changes[inst] = b.resize(self._address(inst.operands[0]), inst.type)
        elif isinstance(inst, Compare) and inst.operands[0].type.kind == "pointer":
            left, right = map(self.pointers.roots, inst.operands)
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
        elif name == "jit.where":
            self.changes[inst] = self._where(*inst.operands)
        elif name == "jit.offset":
            self.changes[inst] = self._within(inst.operands[0])[3].value
        elif name in FENCES:
            inst.operands[1:] = []
            b.out.append(inst)
        elif not (name.startswith(HINTS) or self._is_settled(inst)):
            b.out.append(inst)

    def _is_settled(self, inst: Inst) -> bool:
        """A check of a variable is not needed where the access itself is still there."""
        if called(inst) != "jit.require":
            return False
        holds, site = inst.operands[0].known, self.kernel.sites[inst.operands[1].known or 0]
        return holds == 1 or (holds is None and site.region in self.survivors)

    def _block(self, block: Block) -> None:
        """A batch happens where its first load or its last store was."""
        original, block.instructions = block.instructions, []
        batches: dict[Hashable, list[Place]] = {}
        for inst in original:
            if isinstance(inst, Access):
                place, number = self.pointers.place(inst), marked(inst, BATCH)
                key = (number, place.key, place.size, place.writes) if number else inst
                batches.setdefault(key, []).append(place)
        due: dict[Inst, list[Place]] = {
            batch[-1 if batch[0].writes else 0].inst: batch for batch in batches.values()
        }
        self.b.move(block)
        for inst in original:
            if inst in due:
                for run in _runs(due[inst]):
                    self._emit(run)
            elif not isinstance(inst, Access):
                self._other(inst)

    def run(self) -> None:
        b, kernel, blocks = self.b, self.kernel, self.kernel.graph().order
        phis = [phi for block in blocks for phi in block.phis if phi.type.kind == "pointer"]
        for block in blocks:
            self._block(block)
        for phi in phis:
            for value, source in phi.incoming:
                last = source.instructions.pop()
                b.move(source)
                parts = self._split(value, self.pointers.roots(phi) == ANYWHERE)
                for made, part in zip(self.chosen[phi], parts):
                    assert isinstance(made, Phi)
                    made.add(part, source)
                source.instructions.append(last)
        ssa.replace(kernel.function, self.changes)
        remove_dead(kernel.function)
        # Each alloca that is left has a region of its own now.
        kernel.regions = [
            each._replace(start=UNPLACED) if each.kind == "private" else each
            for each in kernel.regions
        ] + self.regions[len(kernel.regions) :]
        kernel.invalidate()


def _moved_type(type: Type, size: int) -> Type:
    """The type in which a value is moved: a pointer or a bool as an integer."""
    return type if type.width == 8 * size else types.integer(8 * size)


@as_pass("lower-memory", NORMAL, ADDRESSED)
def lower_memory(unit: Unit) -> None:
    """Turns each access into a read, a write or an atomic update of a region, at an index."""
    kernel = unit.kernel
    if kernel.facts.are_apart and kernel.analysis(Pointers).has_wild_pointers:
        raise MayOverlapError(
            "a pointer comes out of private memory as plain bytes, so it may lead into any "
            "buffer: the kernel must be compiled for buffers that may overlap"
        )
    Lowering(kernel).run()
