"""Which values differ between lanes, and in what order a vector runs the blocks.

Blocks run in one fixed order. After a branch on which lanes disagree, the later target waits, with
its lanes in a mask, until all before it has run; a branch on which they agree stays a branch. This
is Moll and Hack's partial linearisation. A phi has to blend exactly where its block may be waiting
already, which also covers lanes that leave a loop at different times.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from spv2llvm.cpu import tiles
from spv2llvm.cpu.forms.addressed import Atomic, RegionAccess, Reload
from spv2llvm.cpu.forms.inputs import Pattern
from spv2llvm.cpu.forms.kernel import Analysis, ScalarKernel
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.values import Block, Inst, Value


def dead_ends(graph: Graph) -> set[Block]:
    """The blocks from which no path returns: they lead to a fault, or loop for ever."""
    returning = [block for block in graph.order if block.terminator.opcode is op.RET]
    return set(graph.order) - graph.reaching(returning)


def _running_order(graph: Graph) -> list[Block]:
    """Dead ends run as early as they can, and so the block that returns runs last.

    A trap is then reported before what follows from it, such as a barrier that its lanes miss.
    """
    early = graph.reaching(dead_ends(graph))
    return sorted(graph.compact_order(), key=lambda block: block not in early)


class Divergence:
    """Of one function, for vectors of one width."""

    def __init__(
        self, graph: Graph, sources: Iterable[Value], varies_alone: Callable[[Inst], bool | None]
    ) -> None:
        """`varies_alone` says whether an instruction varies, or None if its operands decide."""
        self.graph, self.order = graph, _running_order(graph)
        self.bit = {block: 1 << at for at, block in enumerate(self.order)}
        self.varying = set(sources)
        self.waiting = dict.fromkeys(self.order, 0)  # the blocks that may wait while this one runs
        self.joins: set[Block] = set()
        self.may_be_empty: set[Block] = set()
        undecided: dict[Block, list[Inst]] = {}
        for block in self.order:
            answers = [(inst, varies_alone(inst)) for inst in block.instructions]
            self.varying.update(inst for inst, answer in answers if answer)
            undecided[block] = [inst for inst, answer in answers if answer is None]
        before = None
        while before != (state := (len(self.varying), len(self.joins), sum(self.waiting.values()))):
            before = state
            for block in self.order:
                undecided[block] = [
                    inst for inst in undecided[block] if not self._mark(inst, block)
                ]
                self._follow(block)

    def _mark(self, inst: Inst, block: Block) -> bool:
        if called(inst) == "lanes.read":
            varies = self.varying.issuperset(inst.operands)
        else:
            blends = inst.opcode is op.PHI and block in self.joins
            varies = blends or not self.varying.isdisjoint(inst.operands)
        if varies:
            self.varying.add(inst)
        return varies

    def diverges(self, block: Block) -> bool:
        return block.instructions[-1] in self.varying and len(set(block.successors)) > 1

    def next(self, block: Block, targets: Iterable[Block]) -> Block:
        """What runs once lanes have been sent to these targets."""
        candidates = self.waiting[block]
        for target in targets:
            candidates |= self.bit[target]
        return self.first_of(candidates)

    def first_of(self, blocks: int) -> Block:
        """Of a set that has a bit for each."""
        return self.order[(blocks & -blocks).bit_length() - 1]

    def is_waiting(self, target: Block, block: Block) -> bool:
        return bool(self.waiting[block] & self.bit[target])

    def has_guard(self, block: Block) -> bool:
        return block in self.may_be_empty and bool(self.waiting[block])

    def _follow(self, block: Block) -> None:
        targets = list(dict.fromkeys(block.successors))
        self.joins.update(target for target in targets if self.is_waiting(target, block))
        ways = [targets] if self.diverges(block) else [[target] for target in targets]
        if self.has_guard(block) or (self.waiting[block] and not targets):  # no lane goes on
            ways.append([])
        for way in ways:
            following = self.next(block, way)
            sent = sum(self.bit[target] for target in way)
            self.waiting[following] |= (self.waiting[block] | sent) & ~self.bit[following]
            if way != [following]:
                self.may_be_empty.add(following)


def analyse(kernel: ScalarKernel, graph: Graph, width: int, positions: set[str]) -> Divergence:
    """`positions` are the names of those that differ between lanes."""

    def varies_alone(inst: Inst) -> bool | None:
        if width == 1:
            return False
        if isinstance(inst, RegionAccess):
            is_private = kernel.regions[inst.region].kind == "private"
            return True if is_private or isinstance(inst, Atomic) else None
        if isinstance(inst, Reload):
            return inst.saved.varies
        name = called(inst)
        if not name.startswith("lanes.") or name == "lanes.read":
            return None
        return name.startswith("lanes.fold") and not name.endswith(f".reduce.{width}")

    sources = [value for value, name in kernel.positions().items() if name in positions]
    sources += [
        value for value, given in kernel.inputs.items() if isinstance(given.source, Pattern)
    ]
    return Divergence(graph, sources, varies_alone)


class Flows(Analysis):
    """The divergence of each stage, at the width that has been chosen."""

    def __init__(self, kernel: ScalarKernel) -> None:
        super().__init__(kernel)
        description, (width, row_lanes) = kernel.description, kernel.facts.tile
        if description.group:
            positions = tiles.varying_in_group(description.group, width)
        else:
            positions = tiles.varying_in_tile(width, row_lanes, description.quads)
        self.stages = [
            analyse(kernel, kernel.graph(stage), width, positions) for stage in kernel.stages
        ]
