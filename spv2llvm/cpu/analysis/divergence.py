"""Which values differ between lanes, and in what order a vector runs the blocks.

Blocks run in one fixed order. After a branch on which lanes disagree, the later target waits, with
its lanes in a mask, until all before it has run; a branch on which they agree stays a branch. This
is Moll and Hack's partial linearisation. A phi has to blend exactly where its block may be waiting
already, which also covers lanes that leave a loop at different times.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from spv2llvm.cpu.forms.addressed import Atomic, RegionAccess, Reload
from spv2llvm.cpu.forms.inputs import Position
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.passes.lower_memory import Lowering
from spv2llvm.cpu.vectorise import collectives
from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.instructions import Binary
from spv2llvm.ir.values import Block, Inst, Phi, Value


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
    def __init__(
        self, graph: Graph, sources: Iterable[Value], is_own: Callable[[Inst], bool | None]
    ) -> None:
        """`is_own` says whether an instruction varies, or None if its operands decide."""
        self.graph, self.order = graph, _running_order(graph)
        self.bit = {block: 1 << at for at, block in enumerate(self.order)}
        self.varying = set(sources)
        self.waiting = dict.fromkeys(self.order, 0)  # the blocks that may wait while this one runs
        self.joins: set[Block] = set()
        self.may_be_empty: set[Block] = set()
        undecided: dict[Block, list[Inst]] = {}
        for block in self.order:
            answers = [(inst, is_own(inst)) for inst in block.instructions]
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
        return self.order[(candidates & -candidates).bit_length() - 1]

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


def analyse(lowering: Lowering, graph: Graph, width: int, varying: set[str]) -> Divergence:
    def is_own(inst: Inst) -> bool | None:
        if width == 1:
            return False
        if isinstance(inst, RegionAccess):
            is_private = lowering.regions[inst.region].kind == "private"
            return True if is_private or isinstance(inst, Atomic) else None
        if isinstance(inst, Reload):
            return inst.saved.varies
        name = called(inst)
        return collectives.is_varying(name, width) if name.startswith("lanes.") else None

    sources = [
        value
        for value, given in lowering.inputs.items()
        if isinstance(given.source, Position) and given.source.name in varying
    ]
    return Divergence(graph, sources, is_own)


def split_inductions(flow: Divergence) -> bool:
    """`for (i = id; ; i += n)` becomes `id + k`, in which all lanes share k."""
    changed = False
    for loop in flow.graph.loops:
        header = loop.header
        for phi in [phi for phi in header.phis if phi in flow.varying and phi.type.kind == "int"]:
            inner = phi.sources.index(loop.latches[0])
            start, following = phi.operands[1 - inner], phi.operands[inner]
            steps = [each for each in following.operands if each is not phi]
            if following.opcode is op.ADD and len(steps) == 1 and steps[0] not in flow.varying:
                shared = Phi(phi.type, [(constants.zero(phi.type), each) for each in phi.sources])
                shared.operands[inner] = stepped = Binary(op.ADD, shared, steps[0])
                loop.latches[0].instructions.insert(-1, stepped)
                header.instructions.remove(phi)
                header.instructions.insert(0, shared)
                header.instructions.insert(len(header.phis), phi)
                phi.become(Binary(op.ADD, start, shared))
                changed = True
    return changed
