"""Takes the part that differs between lanes out of the arithmetic on positions.

GPU code makes its indices from such as `id / 8` and `(id % 8) * 17`. In a vector, each is a number
that all lanes share plus a constant for each lane: its pattern. With the two apart, the arithmetic
is scalar, a test that all lanes agree on is seen to be one, and an access has a known layout.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

from spv2llvm.cpu import tiles
from spv2llvm.cpu.abi import AXES
from spv2llvm.cpu.analysis.alignment import Alignment
from spv2llvm.cpu.analysis.counters import without_constant
from spv2llvm.cpu.analysis.ranges import Ranges
from spv2llvm.cpu.forms.addressed import is_pure, remove_dead
from spv2llvm.cpu.forms.inputs import Pattern, Position
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.unit import SIZED, Unit
from spv2llvm.ir import constants, fold, op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Compare, Predicate, is_sum
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Block, Inst, Phi, Value

BITWISE = {op.AND: operator.and_, op.OR: operator.or_, op.XOR: operator.xor}
# Each order's strict form, and the form that also holds for equal operands.
PAIRS: list[tuple[Predicate, Predicate]] = [
    ("ult", "ule"), ("ugt", "uge"), ("slt", "sle"), ("sgt", "sge"),
]  # fmt: skip
ORDERS = {predicate: pair for pair in PAIRS for predicate in pair}


class Split(NamedTuple):
    """Lane i holds `rest + lanes[i]`, in the arithmetic of the type. The lanes are signed."""

    rest: Expr
    lanes: tuple[int, ...]

    @property
    def is_constant(self) -> bool:
        return self.rest.value.known == 0

    @property
    def is_flat(self) -> bool:
        return min(self.lanes) == max(self.lanes)

    @property
    def number(self) -> int | None:
        """The constant that all lanes hold."""
        return self.lanes[0] if self.is_constant and self.is_flat else None


def _split(rest: Expr, lanes: Iterable[int]) -> Split:
    half, known = 1 << (rest.width - 1), rest.value.known
    wrapped = tuple(((each + (known or 0) + half) % (2 * half)) - half for each in lanes)
    return Split(rest if known is None else rest.lift(0), wrapped)


class Separator:
    """Rewrites a kernel's integers. Each rule is an identity, whether or not `rest` is uniform."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self.kernel, self.width = kernel, kernel.facts.tile.width
        self.ranges, self.alignment = kernel.analysis(Ranges), kernel.analysis(Alignment)
        self.b = fold.FoldingBuilder(kernel.module)
        self.splits: dict[Value, Split] = {}  # of the new values whose lanes differ
        self.changes: dict[Value, Value] = {}

    def of(self, value: Value) -> Split:
        if value in self.splits:
            return self.splits[value]
        rest, constant = without_constant(value)
        return _split(Expr(self.b, rest), [constant] * self.width)

    def _joined(self, split: Split) -> Value:
        """The least of the constants goes with the rest, so that like patterns are one input."""
        least, type = 0 if split.is_constant else min(split.lanes), split.rest.type
        if split.is_flat:
            return (split.rest + split.lanes[0]).value
        lanes = tuple((each - least) % (1 << type.width) for each in split.lanes)
        pattern = Expr(self.b, self.kernel.input(type, Pattern(lanes), max(lanes)))
        joined = (split.rest + least + pattern).value
        self.splits[joined] = split
        return joined

    # What is known of a split

    def aligned(self, split: Split, zeros: int | None = None) -> Split | None:
        """The same, with the lanes in so many low bits, and the rest in the bits above them."""
        zeros = self.zeros(split) if zeros is None else zeros
        high = min(split.lanes) & (-1 << zeros)
        if (max(split.lanes) - high) >> zeros:
            return None
        return Split(split.rest + high, tuple(each - high for each in split.lanes))

    def zeros(self, split: Split) -> int:
        """Of the rest. The sign bit always counts as the rest's."""
        return min(self.alignment.zeros(split.rest.value), split.rest.width - 1)

    def most(self, split: Split) -> int | None:
        """Of any lane, if no lane's sum wraps or is negative."""
        low, high = self.ranges.of(split.rest.value)
        most = high + max(split.lanes)
        return most if low + min(split.lanes) >= 0 and not most >> (split.rest.width - 1) else None

    # Positions

    def _position(self, name: str, value: Value) -> Split | None:
        kernel, (width, row_lanes) = self.kernel, self.kernel.facts.tile
        group, quads = kernel.description.group, kernel.description.quads

        def counter(name: str, most: int | None) -> Expr:
            found = kernel.input(value.type, Position(name), most)
            return Expr(self.b, constants.zero(value.type) if most == 0 else found)

        if name == "lane":
            return _split(counter("vector", 0), range(width))
        if name in ("x", "y") and not group:
            axis, most = AXES.index(name), kernel.inputs[value].most
            step = tiles.tile_size(width, row_lanes, quads)[axis]
            corner = counter(f"tile_{name}", most and most // step) * step
            return _split(corner, [lane[axis] for lane in tiles.tile(width, row_lanes, quads)])
        if not (group and name.startswith("local_")):
            return None
        first = counter("vector", kernel.vectors - 1) * width
        if name == "local_index":
            return _split(first, range(width))
        axis = AXES.index(name[-1])
        inner, size = math.prod(group[:axis]), group[axis]
        is_last = inner * size == math.prod(group)
        ends_evenly = is_last or not ((inner * size) % width and width % (inner * size))
        if kernel.vectors > 1 and ((inner % width and width % inner) or not ends_evenly):
            return None
        along = [lane // inner for lane in range(width)]
        if is_last:
            return _split(first.udiv(inner), along)
        return _split(first.udiv(inner).urem(size), [each % size for each in along])

    # Instructions

    def _evaluated(self, inst: Inst, operands: list[Split]) -> Split | None:
        """Where all the operands are constant in each lane."""
        columns = [[each.rest.lift(lane).value for lane in each.lanes] for each in operands]
        results = [fold.simplify(inst, inst.type, row) for row in zip(*columns)]
        lanes = [each.known for each in results if each and each.known is not None]
        rest = Expr(self.b, constants.zero(inst.type))
        return _split(rest, lanes) if len(lanes) == self.width else None

    def _rewritten(self, inst: Inst) -> Split | None:
        is_whole = all(each.type.kind == "int" for each in (inst, *inst.operands))
        if not (is_whole and is_pure(inst)) or self.splits.keys().isdisjoint(inst.operands):
            return None
        operands = [self.of(each) for each in inst.operands]
        if all(each.is_constant for each in operands):
            return self._evaluated(inst, operands)
        rule = RULES.get(op.ADD if is_sum(inst) else inst.opcode)
        return rule(self, inst, *operands) if rule and inst.operands[-1].type.width > 1 else None

    def _phi(self, phi: Phi, done: set[Block]) -> Split | None:
        """Where all ways bring the same pattern."""
        values = [self.changes.get(each, each) for each in phi.operands]
        if not (done.issuperset(phi.sources) and all(each in self.splits for each in values)):
            return None
        splits = [self.splits[each] for each in values]
        shapes = {tuple(lane - min(each.lanes) for lane in each.lanes) for each in splits}
        if len(shapes) > 1:
            return None
        rest, here = Phi(phi.type), self.b.block
        for split, source in zip(splits, phi.sources):
            last = source.instructions.pop()
            self.b.move(source)
            rest.add((split.rest + min(split.lanes)).value, source)
            source.instructions.append(last)
        self.b.move(here)
        here.instructions.append(rest)
        return _split(Expr(self.b, rest), shapes.pop())

    def _block(self, block: Block, done: set[Block]) -> None:
        phis, others = block.phis, block.instructions[len(block.phis) :]
        block.instructions = list(phis)
        self.b.move(block)
        found: list[tuple[Value, Split | None]] = [(phi, self._phi(phi, done)) for phi in phis]
        if not done:
            found = [(v, self._position(name, v)) for v, name in self.kernel.positions().items()]
        self.changes |= {value: self._joined(split) for value, split in found if split}
        for inst in others:
            inst.operands[:] = [self.changes.get(each, each) for each in inst.operands]
            if split := self._rewritten(inst):
                self.changes[inst] = self._joined(split)
            else:
                self.b.out.append(inst)

    def run(self) -> None:
        done: set[Block] = set()
        for block in self.kernel.graph().order:
            self._block(block, done)
            done.add(block)
        ssa.replace(self.kernel.function, self.changes)
        remove_dead(self.kernel.function)
        self.kernel.invalidate()


def _sum(s: Separator, inst: Inst, left: Split, right: Split) -> Split:
    apply = operator.sub if inst.opcode is op.SUB else operator.add
    return _split(apply(left.rest, right.rest), map(apply, left.lanes, right.lanes))


def _product(s: Separator, inst: Inst, left: Split, right: Split) -> Split | None:
    factor = right.number
    if factor is not None and inst.opcode is op.SHL:
        factor = 1 << factor if 0 <= factor < left.rest.width else None
    if factor is None:
        return None
    return _split(left.rest * factor, [each * factor for each in left.lanes])


def _resized(s: Separator, inst: Inst, source: Split) -> Split | None:
    if inst.opcode is op.FREEZE:
        return source._replace(rest=source.rest.frozen())
    exact = source if inst.opcode is op.TRUNC or s.most(source) is not None else s.aligned(source)
    if not exact or inst.type.width == 1:
        return None
    return _split(exact.rest.to(inst.type, inst.opcode is op.SEXT), exact.lanes)


def _quotient(s: Separator, inst: Inst, left: Split, right: Split) -> Split | None:
    """Also a remainder, or a shift to the right."""
    opcode, divisor, width = inst.opcode, right.number, left.rest.width
    if divisor is not None and opcode in op.SHIFTS:
        divisor = 1 << divisor if 0 <= divisor < width - 1 else None
    if not divisor or divisor < 0:
        return None
    if s.most(left) is None:
        exact, shift = s.aligned(left), divisor.bit_length() - 1
        if opcode not in op.SHIFTS or not exact:
            return None
        rest = exact.rest >> shift if opcode is op.ASHR else exact.rest.lshr(shift)
        return _split(rest, [each >> shift for each in exact.lanes])
    if (1 << s.zeros(left)) % divisor == 0 or left.is_constant:
        quotient = _split(left.rest.udiv(divisor), [each // divisor for each in left.lanes])
        remainder = _split(left.rest.lift(0), [each % divisor for each in left.lanes])
        return remainder if opcode in op.REMAINDERS else quotient
    least, exact = min(left.lanes), s.aligned(left)
    if all((each - least) % divisor == 0 for each in left.lanes):
        exact = Split(left.rest + least, tuple(each - least for each in left.lanes))
    elif not exact or divisor % (1 << s.zeros(left)):
        return None
    if opcode in op.REMAINDERS:
        return _split(exact.rest.urem(divisor), [each % divisor for each in exact.lanes])
    return _split(exact.rest.udiv(divisor), [each // divisor for each in exact.lanes])


def _masked(s: Separator, opcode: Opcode, left: Split, mask: int) -> Split | None:
    """A bitwise operation with a constant, where the lanes differ in the rest's bits too."""
    apply, high, most = BITWISE[opcode], mask >> s.zeros(left), s.most(left)
    lanes = [apply(each, mask) for each in left.lanes]
    if high == 0:
        return _split(left.rest.lift(0) if opcode is op.AND else left.rest, lanes)
    if opcode is not op.AND:
        return None
    whole = mask if most is None else mask | (-1 << most.bit_length())
    if whole >> s.zeros(left) == -1:
        return _split(left.rest, [each & whole for each in left.lanes])
    if mask > 0 and len({each % (1 << mask.bit_length()) for each in left.lanes}) == 1:
        return _split((left.rest + left.lanes[0]) & mask, [0] * len(lanes))
    return None


def _bitwise(s: Separator, inst: Inst, left: Split, right: Split) -> Split | None:
    apply, zeros = BITWISE[inst.opcode], min(s.zeros(left), s.zeros(right))
    if right.number is not None and (found := _masked(s, inst.opcode, left, right.number)):
        return found
    if (first := s.aligned(left, zeros)) and (second := s.aligned(right, zeros)):
        return _split(apply(first.rest, second.rest), map(apply, first.lanes, second.lanes))
    return None


def _comparison(s: Separator, inst: Inst, left: Split, right: Split) -> Split | None:
    """The rests decide, unless they are equal. Then the lanes must all give one answer."""
    assert isinstance(inst, Compare)
    zeros = min(s.zeros(left), s.zeros(right))
    first, second = s.aligned(left, zeros), s.aligned(right, zeros)
    if not (first and second):
        return None
    answers = set(map(fold.ORDERS[inst.predicate[-2:]], first.lanes, second.lanes))
    if len(answers) > 1 or inst.predicate not in ORDERS:
        return None
    test = s.b.compare(ORDERS[inst.predicate][answers.pop()], first.rest.value, second.rest.value)
    return _split(Expr(s.b, test), [0] * s.width)


def _selected(s: Separator, inst: Inst, condition: Split, yes: Split, no: Split) -> Split | None:
    distances = set(map(operator.sub, no.lanes, yes.lanes))
    if len(distances) > 1 or yes.is_flat:
        return None
    return _split(Expr(s.b, inst.operands[0]).select(yes.rest, no.rest + min(distances)), yes.lanes)


FAMILIES: dict[tuple[Opcode, ...], Callable[..., Split | None]] = {
    (op.ADD, op.SUB): _sum,
    (op.MUL, op.SHL): _product,
    (op.ZEXT, op.SEXT, op.TRUNC, op.FREEZE): _resized,
    (*op.DIVISIONS, op.LSHR, op.ASHR): _quotient,
    tuple(BITWISE): _bitwise,
    (op.ICMP,): _comparison,
    (op.SELECT,): _selected,
}
RULES = {opcode: rule for opcodes, rule in FAMILIES.items() for opcode in opcodes}


@as_pass("separate-patterns", SIZED)
def separate_patterns(unit: Unit) -> None:
    """Writes each integer that it can as what the lanes share, plus a constant for each lane."""
    if unit.kernel.facts.tile.width > 1:
        Separator(unit.kernel).run()
