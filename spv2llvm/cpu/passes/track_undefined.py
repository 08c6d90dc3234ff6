"""Follows undefined values through a checked kernel, to where they decide something.

A value that may be tainted gets a *shadow*: a mask of its undefined bits, and the number of their
origin. Memory that may be tainted gets two mirrors, with a mask and an origin for each byte. These
are plain variables, so LLVM removes all that it can see to be defined.
"""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.cpu.abi import FIRST_ORIGINS, PADDING, Site
from spv2llvm.cpu.analysis.pointers import ANYWHERE
from spv2llvm.cpu.analysis.taint import PASSING, Taint
from spv2llvm.cpu.check import definedness, marks
from spv2llvm.cpu.check.definedness import mask_type
from spv2llvm.cpu.forms import locations
from spv2llvm.cpu.forms.inputs import Position, RegionStart
from spv2llvm.cpu.forms.kernel import Declared, ScalarKernel
from spv2llvm.cpu.forms.scalar import ACROSS_LANES, REGION, called, mark, pseudo
from spv2llvm.cpu.forms.unit import SCALAR, Unit
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Access, Alloca, AtomicRMW, Load, Store
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I1, I8, I64, PTR, VOID, Type
from spv2llvm.ir.values import Block, Inst, Phi, Terminator, Value

LONGEST_STRAIGHT_FILL = 256  # bytes
# What these make of padding may be a mere copy of it.
COPYING = {op.BITCAST, op.ZEXT, op.TRUNC, op.SHL, op.LSHR, op.OR}
BITWISE = {"and": op.AND, "or": op.OR, "xor": op.XOR}


class Shadow(NamedTuple):
    """The origin counts only if the mask is not 0."""

    mask: Expr
    origin: Expr


class Tracker:
    """Rewrites the blocks in order, with each shadow just after its value."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self.kernel, self.taint = kernel, kernel.analysis(Taint)
        self.pointers, self.b = self.taint.pointers, FoldingBuilder(kernel.module)
        self.shadows: dict[Value, Shadow] = {}
        self.mirrors: dict[Value, list[Value]] = {}  # for a pointer: to its masks and its origins
        self.fills: set[Inst] = set()  # stores that define nothing
        self.changes: dict[Value, Value] = {}

    def number(self, type: Type, value: int) -> Expr:
        return Expr(self.b, constants.number(type, value))

    def of(self, value: Value) -> Shadow:
        found = self.shadows.get(value)
        return found or Shadow(self.number(mask_type(value.type), 0), self.number(I8, 0))

    def _origin(self, site: Site) -> int:
        """Its number. When those run out, there is one for each kind."""
        origins = self.kernel.facts.origins
        if site not in origins and len(origins) < PADDING:
            origins.append(site)
        return origins.index(site if site in origins else Site(site.kind))

    # Memory

    def _add_mirrors(self, start: Value, number: int) -> None:
        kernel, region = self.kernel, self.pointers.regions[number]
        self.mirrors[start] = []
        for copy in (1, 2):
            kernel.regions.append(
                region if region.size is not None else region._replace(start=copy)
            )
            if isinstance(start, Alloca):
                mirror: Value = self.b.alloca(start.allocated, start.align)
                mark(mirror, REGION, kernel.module, len(kernel.regions) - 1)
            else:
                mirror = kernel.input(PTR, RegionStart(len(kernel.regions) - 1))
            self.mirrors[start].append(mirror)
        declared = self.taint.starts_undefined.get(number)
        self._fill(self.mirrors[start] + ([start] if declared else []), number, declared)

    def _fill(self, mirrors: list[Value], number: int, declared: Declared | None) -> None:
        """The variable itself gets zeros, so that LLVM sees nothing undefined.

        All of a work-group share the filling of local memory. A barrier follows.
        """
        kernel, b, region = self.kernel, self.b, self.pointers.regions[number]
        origin = self._origin(Site("uninitialised", words=(region.name,))) if declared else 0
        period, padding, spare = declared or Declared()
        unit = min((region.size or 1) & -(region.size or 1), 4)
        step = period * (unit // min(period & -period, unit))
        origins = bytes(origin | (PADDING * ((at % period) in padding)) for at in range(step))
        masks = bytes(255 * (bool(declared) and (at % period) not in spare) for at in range(step))

        def fill(start: Expr) -> None:
            for at in range(0, step, unit):
                for mirror, data in zip(mirrors, (masks, origins, b"")):
                    word = int.from_bytes(data[at : at + unit], "little")
                    place = b.offset(mirror, (start + at).value)
                    value = constants.number(types.integer(8 * unit), word)
                    self.fills.add(b.store(value, place, 1))

        first, stride = self.number(I64, 0), step
        if region.kind == "local" and (group := kernel.description.group):
            index = kernel.input(kernel.description.id_type, Position("local_index"))
            first, stride = Expr(b, index).to(I64) * step, step * group[0] * group[1] * group[2]
        elif (region.size or 0) <= LONGEST_STRAIGHT_FILL:
            for start in range(0, region.size or 0, step):
                fill(first + start)
            return
        size = region.size or kernel.launch_value(I64, 8 * (region.word + 1))
        with b.count(first.value, size if region.size != 0 else 0, stride) as counter:
            fill(Expr(b, counter))

    def _start(self) -> None:
        """Makes and fills the mirrors, at the end of the first block."""
        kernel, entry = self.kernel, self.kernel.function.blocks[0]
        starts = [
            *kernel.inputs,
            *(each for each in entry.instructions if isinstance(each, Alloca)),
        ]
        followed = [v for v in starts if v.type is PTR and self.taint.is_followed(v)]
        self.b.move(entry)
        last = entry.instructions.pop()
        for start in followed:
            self._add_mirrors(start, min(self.pointers.roots(start)))
        self.b.out.append(last)

    def _mirrors(self, pointer: Value) -> list[Value]:
        return self.mirrors.get(pointer, [pointer, pointer])  # such as null

    def _loaded(self, inst: Access) -> Shadow:
        type = types.integer(max(mask_type(inst.type).width, 8))
        if inst.type is PTR:
            type = types.integer(self.pointers.layout.bits(PTR))
        mask, origins = (
            Expr(self.b, self.b.load(type, p, 1, inst.flags)) for p in self._mirrors(inst.pointer)
        )
        if type is not I8:  # that of the first byte that has an undefined bit
            origins = origins.lshr(mask.count_zeros("cttz") & (type.width - 8)).to(I8)
        return Shadow(mask.to(mask_type(inst.type), False), origins)

    def _store(self, inst: Access, value: Value, shadow: Shadow) -> None:
        type = types.integer(8 * self.pointers.layout.store_size(value.type))
        words = (
            shadow.mask.to(type, False),
            shadow.origin.to(type, False) * (((1 << type.width) - 1) // 255),
        )
        for word, place in zip(words, self._mirrors(inst.pointer)):
            if word is words[0] or shadow.mask.value.known != 0:
                self.b.store(word.value, place, 1, inst.flags)

    def _updated(self, inst: Access) -> None:
        """An atomic update of memory that is followed."""
        old = self.shadows[inst] = self._loaded(inst)
        operand, name = inst.operands[-1], inst.operation if isinstance(inst, AtomicRMW) else ""
        given, new = self.of(operand), self._merged([old, *map(self.of, inst.operands[1:])])
        if name in BITWISE:
            values = [Expr(self.b, each) for each in (inst, operand)]
            new = new._replace(
                mask=definedness.bitwise(BITWISE[name], values, [old.mask, given.mask])
            )
        self._store(inst, operand, given if name == "xchg" else new)

    def _is_buffer(self, pointer: Value) -> bool:
        """A pointer that was kept in memory may also lead to a variable, except in a shader."""
        roots = self.pointers.roots(pointer) - {0}
        if roots == ANYWHERE:
            return self.kernel.description.is_shader
        return all(at < 0 or self.pointers.regions[at].kind == "buffer" for at in roots)

    def _access(self, inst: Access) -> None:
        self._use(inst, inst.pointer, "an address")
        values = inst.operands[:1] if isinstance(inst, Store) else inst.operands[1:]
        is_followed = self.taint.is_followed(inst.pointer)
        for value in values if not is_followed and self._is_buffer(inst.pointer) else ():
            self._use(inst, value, "a value that it stored")
        self.b.out.append(inst)
        if is_followed and isinstance(inst, Load):
            self.shadows[inst] = self._loaded(inst)
        elif is_followed and isinstance(inst, Store):
            self._store(inst, inst.value, self.of(inst.value))
        elif is_followed:
            self._updated(inst)

    # Values

    def _use(self, inst: Inst, value: Value, purpose: str) -> None:
        """A finding, if the value has an undefined bit. Padding may be copied to a buffer."""
        if value not in self.shadows:
            return
        (mask, origin), source = self.shadows[value], value
        while source.opcode in (op.SELECT, op.BITCAST):  # robust access selects what it has loaded
            source = source.operands[source.opcode is op.SELECT]
        is_fine = mask.eq(0)
        if isinstance(inst, Store) and value is inst.value and isinstance(source, Load):
            is_fine |= (origin & PADDING).ne(0)
        site = self.kernel.add_site(Site("use", locations.of(inst), words=(purpose,)))
        arguments = [is_fine.value, site, origin.to(I64, False).value]
        pseudo(self.b, "jit.require", VOID, arguments, marks.HOOK)

    def _merged(self, shadows: list[Shadow]) -> Shadow:
        """All undefined if any of them is at all, with the origin of the first such."""
        spoilt, origin = self.number(I1, 0), shadows[-1].origin
        for each in [each for each in reversed(shadows) if each.mask.value.known != 0]:
            origin = (
                each.mask.ne(0).select(each.origin, origin)
                if spoilt.value.known != 0
                else each.origin
            )
            spoilt |= each.mask.ne(0)
        return Shadow(Expr(self.b, self.b.resize(spoilt.value, shadows[0].mask.type, True)), origin)

    def _across(self, inst: Inst, name: str, value: Expr, *others: Value) -> Expr:
        type = inst.type if name == "lanes.ballot" else value.type
        call = pseudo(self.b, name, type, [value.value, *others], ACROSS_LANES)
        call.token = inst.token
        return Expr(self.b, call)

    def _collective(self, inst: Inst, name: str) -> Shadow:
        """The shadows go between the lanes as the values do."""
        (mask, origin), others = self.of(inst.operands[0]), inst.operands[1:]
        if name in ("lanes.read", "lanes.first"):
            moved = Shadow(*(self._across(inst, name, each, *others) for each in (mask, origin)))
            spoilt = self._merged([moved, *map(self.of, others)])
            is_lost = self.of(others[0]).mask.ne(0) if others else self.number(I1, 0)
            return Shadow(is_lost.select(-1, moved.mask), spoilt.origin)
        shape = ".".join(name.split(".")[3:]) or f"reduce.{self.kernel.description.subgroup_size}"
        latest = mask.ne(0).select(origin.to(types.I32, False) + 1, 0)
        latest = self._across(inst, f"lanes.fold.umax.{shape}", latest)
        if name == "lanes.ballot":
            return Shadow(self._across(inst, name, mask), (latest - 1).to(I8))
        return Shadow(latest.ne(0).select(mask.lift(-1), 0), (latest - 1).to(I8))

    def _shadow(self, inst: Inst) -> Shadow:
        name, shadows = called(inst), [self.of(each) for each in inst.operands]
        values = [Expr(self.b, each) for each in inst.operands]
        if name.startswith("lanes."):
            return self._collective(inst, name)
        if name == "jit.undefined":
            self.changes[inst], when = inst.operands[0], values[1]
            own = self._origin(self.kernel.sites[inst.operands[2].known or 0])
            return Shadow(when.select(-1, shadows[0].mask), when.select(own, shadows[0].origin))
        mask = definedness.undefined_bits(inst, values, [each.mask for each in shadows])
        if inst.opcode is op.SELECT:
            chosen = values[0].select(shadows[1].origin, shadows[2].origin)
            return Shadow(mask, shadows[0].mask.select(shadows[0].origin, chosen))
        origin = self._merged(shadows).origin
        return Shadow(mask, origin if inst.opcode in COPYING else origin & (PADDING - 1))

    def _block(self, block: Block) -> None:
        b, phis, taint = self.b, block.phis, self.taint
        others, block.instructions = block.instructions[len(phis) :], list(phis)
        b.move(block)
        for phi in phis:
            if phi in taint.values:
                self.shadows[phi] = Shadow(*(Expr(b, b.phi(t)) for t in (mask_type(phi.type), I8)))
            if phi.type is PTR and taint.is_followed(phi):
                self.mirrors[phi] = [b.phi(PTR), b.phi(PTR)]
        for inst in others:
            b.location = {key: node for key, node in inst.metadata.items() if key == "dbg"}
            if isinstance(inst, Access) and inst not in self.fills:
                self._access(inst)
                continue
            if isinstance(inst, Terminator) and inst.operands:
                self._use(inst, inst.operands[0], "the condition of a branch")
            b.out.append(inst)
            if inst in taint.values:
                self.shadows[inst] = self._shadow(inst)
            if inst.opcode in PASSING and inst.type is PTR and taint.is_followed(inst):
                rows = zip(*(self._mirrors(each) for each in inst.operands))
                self.mirrors[inst] = [b.pure(inst.like(PTR, list(row))) for row in rows]

    def _finish(self, phi: Phi) -> None:
        for value, source in phi.incoming:
            pairs = [*zip(self.mirrors.get(phi, ()), self._mirrors(value))]
            if phi in self.shadows:
                pairs += [(x.value, y.value) for x, y in zip(self.shadows[phi], self.of(value))]
            for made, part in pairs:
                assert isinstance(made, Phi)
                made.add(part, source)

    def run(self) -> None:
        kernel, (entry, *blocks) = self.kernel, self.kernel.graph().order
        kernel.facts.origins += FIRST_ORIGINS
        phis = [phi for block in blocks for phi in block.phis]
        self._start()
        for block in (entry, *blocks):
            self._block(block)
        for phi in phis:
            self._finish(phi)
        ssa.replace(kernel.function, self.changes)
        kernel.invalidate()


@as_pass("track-undefined", SCALAR)
def track_undefined(unit: Unit) -> None:
    """In a checked kernel, reports an undefined value in a branch, an address or a buffer."""
    kernel = unit.kernel
    if marks.follows_values(kernel.description.checks):
        kernel.graph().prune()
        Tracker(kernel).run()
