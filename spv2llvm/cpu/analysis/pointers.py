"""Which regions each pointer may lead into, and where in them each access goes."""

from __future__ import annotations

import math
from typing import NamedTuple

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Region
from spv2llvm.cpu.analysis.counters import constant_factor, without_constant
from spv2llvm.cpu.analysis.ranges import Ranges
from spv2llvm.cpu.forms.inputs import RegionStart
from spv2llvm.cpu.forms.kernel import Analysis, ScalarKernel
from spv2llvm.cpu.forms.scalar import HOST, PIECE_OF, REGION, called, marked
from spv2llvm.ir import constants, op
from spv2llvm.ir.instructions import Access, Alloca, Gep, Load, Store, is_sum
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.types import I32, I64
from spv2llvm.ir.values import Inst, Value

Roots = frozenset[int]  # the numbers of regions, or one of these three:
ANYWHERE = frozenset({-1})  # for a pointer that came from an integer
TRUSTED = frozenset({-2})  # for one that the library has checked
LISTED = frozenset({-3})  # for one of the buffers in an array of descriptors
Terms = tuple[tuple[Value, int], ...]  # values, each with its factor
ALL_BUFFERS = -1  # they count as one memory if they may overlap
MOST_TERMS, LARGEST_FACTOR = 64, 1 << 20


def only_region(roots: Roots) -> int:
    """The region, if there is just one that it can be; or else 0."""
    return max(min(roots), 0) if len(roots) == 1 else 0


class Place(NamedTuple):
    """The bytes that an access touches, from `base + (index * scale) + position` on."""

    inst: Access
    base: Value
    terms: Value | Terms  # the index
    scale: int
    position: int
    size: int
    memory: int | None  # its region, or ALL_BUFFERS; None if it may be any
    values: list[Value]  # that it writes

    @property
    def key(self) -> tuple[Value, Value | Terms, int]:
        """Places with equal keys are a constant distance apart."""
        return self.base, self.terms, self.scale

    @property
    def writes(self) -> bool:
        return not isinstance(self.inst, Load)

    def overlaps(self, other: Place) -> bool:
        """In one invocation. If those of two invocations overlap, the kernel has a race."""
        if self.key == other.key:
            return -self.size < self.position - other.position < other.size
        return None in (self.memory, other.memory) or self.memory == other.memory


class Pointers(Analysis):
    """For a kernel that still has pointers. `regions` has one more region for each alloca."""

    def __init__(self, kernel: ScalarKernel) -> None:
        super().__init__(kernel)
        self.layout, self.regions = DataLayout(kernel.module.data_layout), list(kernel.regions)
        self._roots: dict[Value, Roots] = {}
        self._places: dict[Access, Place] = {}
        insts = [inst for block in kernel.graph().order for inst in block.instructions]
        self._find_roots([inst for inst in insts if inst.type.kind == "pointer"])

    def _find_roots(self, pointers: list[Inst]) -> None:
        for inst in pointers:
            if isinstance(inst, Alloca):
                number = marked(inst, REGION) or marked(inst, PIECE_OF)
                name = self.regions[number].name if number else "a private variable"
                self.regions.append(Region(name, "private", size=self.layout.size(inst.allocated)))
                self._roots[inst] = frozenset({len(self.regions) - 1})
        changed = True
        while changed:
            changed = False
            for inst in pointers:
                if inst.opcode in (op.GEP, op.PHI, op.SELECT, op.FREEZE):
                    sources = [each for each in inst.operands if each.type.kind == "pointer"]
                    found = frozenset().union(*map(self.roots, sources))
                    found = ANYWHERE if found >= ANYWHERE else found
                elif called(inst) == "jit.buffer":
                    found = LISTED
                else:
                    found = self._roots.get(inst, ANYWHERE)
                changed |= found != self._roots.get(inst)
                self._roots[inst] = found

    @property
    def has_wild_pointers(self) -> bool:
        return ANYWHERE in self._roots.values()

    def roots(self, pointer: Value) -> Roots:
        if pointer.type is HOST:
            return TRUSTED
        if (given := self.kernel.inputs.get(pointer)) and isinstance(given.source, RegionStart):
            return frozenset({given.source.region})
        if pointer.is_constant:
            return frozenset({marked(pointer, REGION)})
        return self._roots.get(pointer, frozenset())

    def _narrowed(self, value: Value) -> tuple[Value, int, int] | None:
        """A 32-bit value, its factor and a constant, where LLVM has narrowed what cannot wrap."""
        ranges = self.kernel.analysis(Ranges)
        narrow = value.operands[0] if value.opcode in (op.SEXT, op.ZEXT) else value
        if narrow.type is not I32:
            return None
        (rest, constant), factor = without_constant(narrow), constant_factor(narrow)
        if factor is not None:
            rest = narrow.operands[0]
        found = rest, factor or 1, constant
        most = (ranges.most(rest) * found[1]) + constant
        is_exact = constant >= 0 and 0 < found[1] < LARGEST_FACTOR and most < 2 * abi.SMALL
        return found if is_exact and rest is not value and factor != 0 else None

    def linear(self, pointer: Value) -> tuple[Value, int, dict[Value, int]]:
        """The pointer that this one is derived from, and the constant and terms that it adds."""
        start = 0
        terms: dict[Value, int] = {}
        pending: list[tuple[Value, int]] = []
        while pointer.opcode in (op.GEP, op.FREEZE):
            if isinstance(pointer, Gep):
                constant, steps = self.layout.steps(pointer.source, pointer.operands[1:])
                start, pending = start + constant, pending + steps
            pointer = pointer.operands[0]
        for _ in range(MOST_TERMS):
            if not pending:
                break
            value, scale = pending.pop()
            factor = constant_factor(value)
            if value.known is not None:
                start += constants.signed(value) * scale
            elif value.type is I64 and (value.opcode is op.SUB or is_sum(value)):
                left, right = value.operands
                pending += [(left, scale), (right, -scale if value.opcode is op.SUB else scale)]
            elif value.type is I64 and factor is not None and abs(factor) < LARGEST_FACTOR:
                pending.append((value.operands[0], scale * factor))
            elif inner := self._narrowed(value):
                start, pending = (
                    start + (inner[2] * scale),
                    [*pending, (inner[0], scale * inner[1])],
                )
            else:
                terms[value] = terms.get(value, 0) + scale
        for value, scale in pending:
            terms[value] = terms.get(value, 0) + scale
        return pointer, start, {value: scale for value, scale in terms.items() if scale}

    def place(self, inst: Access) -> Place:
        if inst not in self._places:
            self._places[inst] = self._place(inst)
        return self._places[inst]

    def _place(self, inst: Access) -> Place:
        description, ranges = self.kernel.description, self.kernel.analysis(Ranges)
        values = inst.operands[:1] if isinstance(inst, Store) else inst.operands[1:]
        size = self.layout.store_size(values[0].type if values else inst.type)
        base, start, terms = self.linear(inst.pointer)
        roots = self.roots(base)
        region, scale = only_region(roots), math.gcd(*terms.values()) or size
        index: Value | Terms = tuple((value, step // scale) for value, step in terms.items())
        is_chosen = base.opcode in (op.PHI, op.SELECT)  # so it brings an offset in bytes
        if region and not is_chosen and len(terms) == 1 and not description.is_large:
            ((value, step),) = terms.items()
            narrow = value.operands[0] if value.opcode in (op.SEXT, op.ZEXT) else value
            wraps = value.opcode is op.ZEXT and start >= scale and ranges.most(narrow) >= abi.SMALL
            if narrow.type is I32 and step == scale and abs(start) < abi.SMALL and not wraps:
                index, extra = without_constant(narrow)
                start += extra * scale
        elif is_chosen or not (region or roots == TRUSTED):
            scale, index = 1, tuple(terms.items())
        may_overlap = self.regions[region].kind == "buffer" and description.may_overlap
        memory = ALL_BUFFERS if may_overlap else region or None
        return Place(inst, base, index, scale, start, size, memory, values)
