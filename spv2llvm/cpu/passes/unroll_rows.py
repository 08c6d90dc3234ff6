"""Loops in which each lane walks along a row of its own, as in a dot product.

An iteration of such a loop would gather one element for each lane. So a loop is put before it that
makes several iterations at once, for which each lane loads a piece of its row. The original does
the rest.

With only one lane, such a loop gets a copy for short walks whose ends are checked before it starts.
"""

from __future__ import annotations

from collections.abc import Container

from spv2llvm.cpu.abi import DROPPING
from spv2llvm.cpu.analysis.counters import per_iteration
from spv2llvm.cpu.analysis.profile import Profile
from spv2llvm.cpu.forms.addressed import Part, Read, is_pure
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.scalar import SHORT
from spv2llvm.cpu.forms.unit import SIZED, Unit
from spv2llvm.ir import op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Compare
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.values import Block, Inst, Phi, Value

MOST_SCALARS = 16  # in a piece
SHORT_WALK = 1024  # iterations, which need no look at the clock
# The tests of a counter that goes up, each with the number of the target that stays in the loop.
GOES_ON = {("slt", 0), ("ult", 0), ("ne", 0), ("eq", 1), ("sge", 1), ("uge", 1)}


class Walk:
    """A loop of one block and an empty latch."""

    def __init__(self, kernel: ScalarKernel, body: Block, latch: Block) -> None:
        self.kernel, self.body, self.latch = kernel, body, latch
        self.insts = body.instructions[len(body.phis) : -1]
        self.inside: set[Value] = set(body.instructions)
        self.changing: set[Value] = set(body.phis)
        for inst in self.insts:
            if not (is_pure(inst) and self.changing.isdisjoint(inst.operands)):
                self.changing.add(inst)

    def step(self, value: Value) -> int | None:
        return per_iteration(value, self.changing, self.latch)

    def advance(self, inst: Inst) -> int:
        """The indices that a read moves on by in an iteration, if it leaves no gap; or 0."""
        if not isinstance(inst, Read) or inst.flags:
            return 0
        facts = self.kernel.facts
        if inst.region in facts.interleaved and facts.tile.width > 1:  # it has no rows
            return 0
        access, (start, index, *others) = inst, inst.operands
        step = self.step(index) or 0
        span = access.span + access.size
        is_fixed = self.changing.isdisjoint([start, *others])
        return step if is_fixed and step * access.scale == span else 0

    @property
    def test(self) -> Compare:
        """Of a counted loop."""
        (condition,) = self.body.terminator.operands
        assert isinstance(condition, Compare)
        return condition

    @property
    def walking_reads(self) -> list[Read]:
        return [inst for inst in self.insts if isinstance(inst, Read) and self.advance(inst)]

    def is_counted(self) -> bool:
        """Whether it only reads, and ends when a counter that goes up reaches a fixed value."""
        last = self.body.terminator
        if last.opcode is not op.BR or not last.operands or last.operands[0].opcode is not op.ICMP:
            return False
        counter, end = self.test.operands
        return (
            (self.test.predicate, last.targets.index(self.latch)) in GOES_ON
            and end not in self.inside
            and 0 < (self.step(counter) or 0) <= MOST_SCALARS
            and counter.type.width >= 32
            and all(isinstance(inst, (Read, Part)) or is_pure(inst) for inst in self.insts)
        )

    def iterations(self, scattered: Container[Value]) -> int:
        """How many to make at once."""
        target, reads = self.kernel.target, self.walking_reads
        if not any(inst in scattered for inst in reads):
            return 1
        iterations: int = min(
            min(target.row_piece // inst.size, MOST_SCALARS)
            // ((self.advance(inst) * inst.scale) // inst.size)
            for inst in reads
        )
        while iterations * len(self.insts) > target.unrolled_row_loop:
            iterations //= 2
        return iterations

    def _start(self, b: FoldingBuilder, value: Value, now: dict[Value, Value]) -> Value:
        """Its value in the iteration that starts now."""
        if not isinstance(value, Inst) or value not in self.inside or value in now:
            return now.get(value, value)
        operands = [self._start(b, each, now) for each in value.operands]
        return b.pure(value.like(value.type, operands))

    def _precede(self) -> tuple[FoldingBuilder, Block, dict[Value, Value]]:
        """A builder in a new block on the way in, the block before it, and the phis' starts."""
        body, phis = self.body, self.body.phis
        before = next(block for block in phis[0].sources if block is not self.latch)
        b = FoldingBuilder(body.parent.parent, body.parent.append_basic_block())
        before.retarget(body, b.block)
        body.rename_predecessor(before, b.block)
        return b, before, {phi: phi.value_from(b.block) for phi in phis}

    def check_ahead(self) -> None:
        """Adds a copy without checks, for a walk that is short and ends inside its regions."""
        body, last = self.body, self.body.terminator
        b, _, first = self._precede()
        counter, end = self.test.operands
        further = Expr(b, b.sub(end, self._start(b, counter, first)))
        is_safe = further.below(SHORT_WALK)
        for inst in filter(self.advance, self.insts):
            _, *place, _ = inst.operands
            index, count = (Expr(b, self._start(b, each, first)) for each in place)
            distance = further.to(index.type) * self.advance(inst)
            is_safe &= index.below(count.call("usub.sat", distance))
        quick = body.parent.append_basic_block()
        b.branch(is_safe.value, quick, body)

        twins: dict[Value, Inst] = {inst: inst.copy() for inst in body.instructions}
        quick.instructions += twins.values()
        for inst in body.instructions:
            twin = twins[inst]
            twin.operands = [twins.get(each, each) for each in inst.operands]
            if isinstance(twin, Phi):
                twin.sources = [quick if each is self.latch else each for each in twin.sources]
            elif isinstance(twin, Read) and self.advance(inst):
                twin.is_checked = False
        quick.retarget(self.latch, quick)
        twins[last].set_metadata(SHORT, body.parent.parent.node())
        for phi in next(each for each in last.targets if each is not self.latch).phis:
            phi.add(twins.get(phi.operands[0], phi.operands[0]), quick)

    def unroll(self, iterations: int) -> None:
        """Puts a loop before it that makes this many iterations at once, while so many are left."""
        body, phis = self.body, self.body.phis
        b, before, first = self._precede()
        head, unrolled = b.block, body.parent.append_basic_block()
        own = [b.phi(phi.type, [(first[phi], before)]) for phi in phis]
        now: dict[Value, Value] = dict(zip(phis, own))
        for phi in phis:
            phi.operands[phi.sources.index(head)] = now[phi]

        test = self.test
        counter, end = self._start(b, test.operands[0], now), test.operands[1]
        step = self.step(test.operands[0]) or 0
        is_far = Expr(b, b.sub(end, counter)).above((iterations - 1) * step)
        if test.predicate not in ("eq", "ne"):
            is_far &= Expr(b, b.compare("slt" if test.predicate[0] == "s" else "ult", counter, end))
        b.branch(is_far.value, unrolled, body)

        b.move(unrolled)
        pieces: dict[Value, Inst] = {}
        for iteration in range(iterations):
            for inst in self.insts:
                now[inst] = pieces.get(inst) or self._copy(
                    b, inst, now, pieces, iteration, iterations
                )
            following = [phi.value_from(self.latch) for phi in phis]
            now.update(zip(phis, [now.get(value, value) for value in following]))
        for phi, made in zip(phis, own):
            made.add(now[phi], unrolled)
        b.jump(head)

    def _copy(
        self,
        b: FoldingBuilder,
        inst: Inst,
        now: dict[Value, Value],
        pieces: dict[Value, Inst],
        iteration: int,
        iterations: int,
    ) -> Inst:
        twin = inst.copy()
        twin.operands = [now.get(each, each) for each in inst.operands]
        if isinstance(twin, Read) and (step := self.advance(inst)):
            pieces[inst] = twin
            starts = range(0, iterations * step * twin.scale, step * twin.scale)
            twin.set_positions([start + at for start in starts for at in twin.positions])
            start, index, count, region = twin.operands
            fewer = Expr(b, count).call("usub.sat", (iterations - 1) * step)
            twin.operands = [start, index, fewer.value, region]
        elif isinstance(twin, Part) and isinstance(read := inst.operands[0], Read):
            twin.index += iteration * len(read.positions) if read in pieces else 0
        b.out.append(twin)
        return twin


def _counted_walks(kernel: ScalarKernel) -> list[Walk]:
    graph = kernel.graph()
    walks = [
        Walk(kernel, loop.header, latch)
        for loop in graph.loops
        for latch in loop.latches
        if graph.predecessors[latch] == [loop.header] and len(latch.instructions) == 1
    ]
    return [walk for walk in walks if walk.is_counted()]


@as_pass("unroll-rows", SIZED)
def unroll_rows(unit: Unit) -> None:
    """Unrolls loops in which each lane walks along a row, so that it loads several elements."""
    kernel, changed = unit.kernel, False
    # Robust access drops each element on its own.
    if kernel.description.is_quick or kernel.description.bounds in DROPPING:
        return
    width, scattered = kernel.facts.tile.width, kernel.analysis(Profile).scattered
    for walk in _counted_walks(kernel):
        if width == 1 and walk.step(walk.test.operands[0]) == 1 and walk.walking_reads:
            walk.check_ahead()
            changed = True
        elif width > 1 and (iterations := walk.iterations(scattered)) > 1:
            walk.unroll(iterations)
            changed = True
    if changed:
        kernel.normalise()
