"""Which values differ between lanes, and in what order a vector runs the blocks.

Blocks run in one fixed order. After a branch on which lanes disagree, the later target waits, with
its lanes in a mask, until all before it has run; a branch on which they agree stays a branch. This
is Moll and Hack's partial linearisation. A phi has to blend exactly where its block may be waiting
already, which also covers lanes that leave a loop at different times.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from spv2llvm.jit.flat import operation
from spv2llvm.llvm.cfg import Graph
from spv2llvm.llvm.values import Block, Inst, Value


class Divergence:
    def __init__(
        self, graph: Graph, sources: Iterable[Value], is_own: Callable[[Inst], bool | None]
    ) -> None:
        """`is_own` says whether an instruction varies, or None if its operands decide."""
        self.graph, self.order = graph, graph.compact_order()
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
        if inst.opname == "call" and operation(inst) == "lanes.read":
            varies = self.varying.issuperset(inst.operands)
        else:
            varies = not self.varying.isdisjoint(inst.operands) or (
                inst.opname == "phi" and block in self.joins
            )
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
        for way in [*ways, *[[]] * self.has_guard(block)]:
            following = self.next(block, way)
            self.waiting[following] |= (
                self.waiting[block] | sum(map(self.bit.__getitem__, way))
            ) & ~self.bit[following]
            if way != [following]:
                self.may_be_empty.add(following)
