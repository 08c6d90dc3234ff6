"""Gives any control flow the nested constructs that a shader needs. No block is duplicated.

A branch's arms each take the blocks that only they reach, and meet in a merge block. If they are
then bound for different places, a variable says which, and each such place is entered under a test
of it. So invocations always rejoin as early as they can.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

from spv2llvm.llvm import loops
from spv2llvm.llvm.builder import Builder
from spv2llvm.llvm.cfg import Graph, Loop
from spv2llvm.llvm.constants import i32
from spv2llvm.llvm.ssa import Slots
from spv2llvm.llvm.types import I32, VOID
from spv2llvm.llvm.values import Block, Function, Inst


class Construct(NamedTuple):
    """What a header declares. A merge that nothing reaches is None."""

    merge: Block | None
    latch: Block | None = None


@dataclass
class Flow:
    """An unfinished block, and the edges of the original graph that it stands for."""

    block: Block
    bound_for: Counter[Block]
    is_recorded: bool = False  # whether the variable says which


class Frame(NamedTuple):
    loop: Loop
    breaks: list[Flow]


# A step yields the steps that it needs, and is sent their results; so nesting needs no recursion.
Step = Generator[Any, Flow | None, Flow | None]


class Structurer:
    def __init__(self, function: Function) -> None:
        self.function, self.graph = function, loops.normalise(function)
        self.number = {block: at for at, block in enumerate(self.graph.compact_order())}
        self.sizes = {block: self.graph.dominated_count(block) for block in self.graph.order}
        self.b, self.slots = Builder(function.parent), Slots(function)
        self.choice = self.slots.new(I32)
        self.constructs: dict[Block, Construct] = {}

    def run(self) -> dict[Block, Construct]:
        for block in self.graph.order:
            self.slots.demote_phis(block)
        stack, result = [self._from(self.function.blocks[0], None)], None
        while stack:
            try:
                stack.append(stack[-1].send(result))
                result = None
            except StopIteration as done:
                stack.pop()
                result = done.value
        self._tidy()
        self.slots.promote()
        return self.constructs

    def _at(self, block: Block) -> Builder:
        self.b.move(block)
        return self.b

    def _edge(self, target: Block) -> Flow:
        return Flow(self.function.append_basic_block(), Counter([target]))

    def _ready(self, flow: Flow, frame: Frame | None) -> Block | None:
        """The first block to which all edges are in this flow."""
        for block in sorted(flow.bound_for, key=self.number.__getitem__):
            loop = self.graph.loop_of.get(block)
            edges = len(self.graph.predecessors[block]) - bool(loop and loop.header is block)
            if flow.bound_for[block] == edges and not (frame and block is frame.loop.latches[0]):
                return block
        return None

    def _merge(self, flows: list[Flow]) -> Flow | None:
        if not flows:
            return None
        merged = Flow(
            self.function.append_basic_block(), sum((flow.bound_for for flow in flows), Counter())
        )
        merged.is_recorded = len(merged.bound_for) > 1
        for flow in flows:
            b = self._at(flow.block)
            if merged.is_recorded and not flow.is_recorded:
                b.store(i32(self.number[next(iter(flow.bound_for))]), self.choice)
            b.jump(merged.block)
        return merged

    def _test(
        self, flow: Flow, predicate: str, than: Block, taken: list[Block]
    ) -> tuple[Flow, Flow]:
        """Splits a flow into what is bound for these blocks, and the rest."""
        parts = [
            Counter({b: n for b, n in flow.bound_for.items() if (b in taken) == side})
            for side in (True, False)
        ]
        yes, no = (Flow(self.function.append_basic_block(), part, True) for part in parts)
        b = self._at(flow.block)
        b.branch(
            b.compare(predicate, b.load(I32, self.choice), self.number[than]), yes.block, no.block
        )
        return yes, no

    def _from(self, block: Block, frame: Frame | None) -> Step:
        flow = yield self._block(block, frame)
        return (yield self._sequence(flow, frame))

    def _sequence(self, flow: Flow | None, frame: Frame | None) -> Step:
        while flow:
            leaving = [b for b in flow.bound_for if frame and not self.graph.inside(b, frame.loop)]
            if frame and len(leaving) == len(flow.bound_for):
                frame.breaks.append(flow)
                return None
            if frame and leaving:
                header, (out, flow) = (
                    flow.block,
                    self._test(flow, "ugt", frame.loop.latches[0], leaving),
                )
                frame.breaks.append(out)
                self.constructs[header] = Construct(flow.block)
            target = self._ready(flow, frame)
            if not target:
                break
            if len(flow.bound_for) == 1:
                self._at(flow.block).jump(target)
                loop = self.graph.loop_of.get(target)
                flow = (
                    yield self._loop(loop)
                    if loop and loop.header is target
                    else self._block(target, frame)
                )
            else:
                header, (taken, others) = flow.block, self._test(flow, "eq", target, [target])
                arm = yield self._sequence(taken, frame)
                flow = self._merge([arm, others] if arm else [others])
                self.constructs[header] = Construct(flow.block if flow else None)
        return flow

    def _loop(self, loop: Loop) -> Step:
        frame, header = Frame(loop, []), loop.header
        body = self.function.append_basic_block(header.name)
        body.instructions, header.instructions = header.instructions, [Inst("br", VOID, [], [body])]
        flow = yield self._from(body, frame)
        if flow:
            self._at(flow.block).jump(loop.latches[0])
        after = self._merge(frame.breaks)
        self.constructs[header] = Construct(after.block if after else None, loop.latches[0])
        return after

    def _block(self, block: Block, frame: Frame | None) -> Step:
        last = block.instructions[-1]
        targets = list(dict.fromkeys(block.successors))
        if len(targets) < 2:
            return Flow(block, Counter(targets)) if targets and block.instructions.pop() else None
        edges = {target: self._edge(target) for target in targets}
        last.detail = [edges[target].block for target in last.detail]
        # The largest arm goes last: if all others leave, it follows the construct, unnested.
        *first, largest = sorted(
            targets, key=lambda t: (not frame or self.graph.inside(t, frame.loop), self.sizes[t])
        )
        arms = []
        for target in first:
            arms.append((yield self._sequence(edges[target], frame)))
        arms.append((yield self._sequence(edges[largest], frame)) if any(arms) else edges[largest])
        merged = self._merge([arm for arm in arms if arm])
        self.constructs[block] = Construct(merged.block if merged else None)
        return merged

    def _tidy(self) -> None:
        """Joins blocks that simply follow each other, and skips empty arms."""
        graph, constructs = Graph(self.function), self.constructs
        named = {block for construct in constructs.values() for block in construct if block}
        named |= {header for header, construct in constructs.items() if construct.latch}
        joined: set[Block] = set()
        for block in graph.order:
            is_loop = block in constructs and constructs[block].latch
            while block not in joined and not is_loop and len(block.successors) == 1:
                following = block.successors[0]
                if following in named or len(graph.predecessors[following]) > 1:
                    break
                block.instructions[-1:] = following.instructions
                block.name = block.name or following.name
                joined.add(following)
                if following in constructs:
                    constructs[block] = constructs.pop(following)
        for header, construct in constructs.items():
            for arm in (
                header.successors
                if header.instructions[-1].opname == "br" and not construct.latch
                else ()
            ):
                if (
                    len(arm.instructions) == 1
                    and arm.successors == [construct.merge]
                    and construct.merge not in header.successors
                ):
                    header.retarget(arm, arm.successors[0])
        Graph(self.function).prune()
