"""Gives any control flow the nested constructs that a shader needs. No block is duplicated.

A branch's arms each take the blocks that only they reach, and meet in a merge block. If they are
then bound for different places, a variable says which, and each such place is entered under a test
of it. So invocations always rejoin as early as they can.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Any, NamedTuple

from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import i32
from spv2llvm.ir.instructions import Alloca, Load, Predicate, Store
from spv2llvm.ir.transforms import loop_form, ssa
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import Block, Branch, Function, Inst, Value
from spv2llvm.writer.instructions import Construct


@dataclass
class Flow:
    """An unfinished block, and the edges of the original graph that it stands for."""

    block: Block
    is_recorded: bool = False  # whether the variable says which
    bound_for: dict[int, int] = field(default_factory=dict)  # counts, by their targets' numbers
    ready: list[int] = field(default_factory=list)  # a heap of those that have no other edges
    furthest: int = 0  # no target's number is higher


class Frame(NamedTuple):
    """The innermost loop around the blocks that are being placed."""

    last: int  # the number of the loop's latch; an edge to a higher one leaves the loop
    breaks: list[Flow]


# A step yields the steps that it needs, and is sent their results; so nesting needs no recursion.
Step = Generator[Any, Flow | None, Flow | None]


class Structurer:
    """Rebuilds one function's control flow, placing each block inside its constructs."""

    def __init__(self, function: Function) -> None:
        self.function, self.graph = function, loop_form.normalise(function)
        self.order = self.graph.compact_order()
        self.number = {block: at for at, block in enumerate(self.order)}
        self.edges = [len(self.graph.predecessors[block]) for block in self.order]
        self.loops = {loop.header: loop for loop in self.graph.loops}
        for loop in self.graph.loops:
            self.edges[self.number[loop.header]] -= 1
            self.edges[self.number[loop.latches[0]]] = 0  # never ready, as `_loop` places it
        self.b = Builder(function.parent)
        self.choice = Alloca(I32)
        self.phi_variables: dict[tuple[Type, int], Alloca] = {}
        self.loads: dict[Value, Value] = {}  # by the phis that they stand for
        # By each edge's source and target: what it gives to phis.
        self.stores: dict[Block, dict[Block, list[Inst]]] = {block: {} for block in self.order}
        self.placed: set[Block] = set()  # the blocks that hold the original code
        self.constructs: dict[Block, Construct] = {}

    def run(self) -> dict[Block, Construct]:
        for block in self.order:
            self._demote_phis(block)
        stack, result = [self._from(self.function.blocks[0], None)], None
        while stack:
            try:
                stack.append(stack[-1].send(result))
                result = None
            except StopIteration as done:
                stack.pop()
                result = done.value
        ssa.replace(self.function, self.loads)
        self._join_blocks()
        ssa.promote(
            self.function, {self.choice, *self.phi_variables.values()}, constants.Undef, self.placed
        )
        self._skip_empty_arms()
        return self.constructs

    def _demote_phis(self, block: Block) -> None:
        """An invocation is on one edge at a time, so all blocks' phis share a few variables."""
        seen: Counter[Type] = Counter()
        for at, phi in enumerate(block.phis):
            seen[phi.type] += 1
            variable = self.phi_variables.setdefault((phi.type, seen[phi.type]), Alloca(phi.type))
            for value, source in phi.incoming:
                store = Store(value, variable)
                self.stores[source].setdefault(block, []).append(store)
            block.instructions[at] = self.loads[phi] = Load(phi.type, variable)
            self.loads[phi].name = phi.name

    def _new(self) -> Block:
        return self.function.append_basic_block()

    def _at(self, block: Block) -> Builder:
        self.b.move(block)
        return self.b

    def _add(self, flow: Flow, edges: Iterable[tuple[int, int]]) -> Flow:
        for target, count in edges:
            flow.bound_for[target] = flow.bound_for.get(target, 0) + count
            flow.furthest = max(flow.furthest, target)
            if flow.bound_for[target] == self.edges[target]:
                heappush(flow.ready, target)
        return flow

    def _edge(self, source: Block, target: Block, block: Block) -> Flow:
        """`block` is where the edge now starts."""
        block.instructions += self.stores[source].get(target, ())
        return self._add(Flow(block), [(self.number[target], 1)])

    def _merge(self, flows: list[Flow]) -> Flow | None:
        """The largest flow takes in the others, so that no edge is moved often."""
        if not flows:
            return None
        block, merged = self._new(), max(flows, key=lambda flow: len(flow.bound_for))
        is_recorded = len(merged.bound_for) > 1 or any(
            flow.bound_for.keys() != merged.bound_for.keys() for flow in flows
        )
        for flow in flows:
            b = self._at(flow.block)
            if is_recorded and not flow.is_recorded:
                (target,) = flow.bound_for
                b.store(i32(target), self.choice)
            b.jump(block)
        for flow in flows:
            if flow is not merged:
                self._add(merged, flow.bound_for.items())
        merged.block, merged.is_recorded = block, is_recorded
        return merged

    def _branch_off(self, flow: Flow, predicate: Predicate, than: int, targets: list[int]) -> Flow:
        """Takes what is bound for these targets out of a flow, which goes on with the rest."""
        taken = Flow(self._new(), is_recorded=True)
        self._add(taken, [(target, flow.bound_for.pop(target)) for target in targets])
        b, flow.block = self._at(flow.block), self._new()
        b.branch(b.compare(predicate, b.load(I32, self.choice), than), taken.block, flow.block)
        return taken

    def _break(self, flow: Flow, frame: Frame) -> Flow | None:
        """Sends the edges that leave the loop to its end, and gives the others."""
        leaving = [target for target in flow.bound_for if target > frame.last]
        if len(leaving) == len(flow.bound_for):
            frame.breaks.append(flow)
            return None
        header = flow.block
        frame.breaks.append(self._branch_off(flow, "ugt", frame.last, leaving))
        self.constructs[header] = Construct(flow.block)
        return self._add(Flow(flow.block, is_recorded=True), flow.bound_for.items())

    def _sequence(self, flow: Flow | None, frame: Frame | None) -> Step:
        """Places each block to which all edges are in this flow, and gives what is left."""
        while flow:
            if frame and flow.furthest > frame.last:
                flow = self._break(flow, frame)
            elif not flow.ready:
                break
            elif len(flow.bound_for) == 1:
                target = self.order[flow.ready[0]]
                self._at(flow.block).jump(target)
                loop = self.loops.get(target)
                flow = yield self._loop(loop) if loop else self._block(target, frame)
            else:
                header, first = flow.block, heappop(flow.ready)
                arm = yield self._sequence(self._branch_off(flow, "eq", first, [first]), frame)
                flow = self._merge([arm, flow] if arm else [flow])
                self.constructs[header] = Construct(flow.block if flow else None)
        return flow

    def _from(self, block: Block, frame: Frame | None) -> Step:
        flow = yield self._block(block, frame)
        return (yield self._sequence(flow, frame))

    def _loop(self, loop: Loop) -> Step:
        header, latch = loop.header, loop.latches[0]
        frame, body = Frame(self.number[latch], []), self.function.append_basic_block(header.name)
        body.instructions, header.instructions = header.instructions, [Branch([body])]
        latch.instructions[-1:-1] = self.stores[latch].get(header, ())
        self.stores[body] = self.stores.pop(header)
        flow = yield self._from(body, frame)
        if flow:
            self._at(flow.block).jump(latch)
        after = self._merge(frame.breaks)
        self.placed.add(latch)
        self.constructs[header] = Construct(after.block if after else None, latch)
        return after

    def _block(self, block: Block, frame: Frame | None) -> Step:
        self.placed.add(block)
        targets = list(dict.fromkeys(block.successors))
        if not targets:
            return None
        if len(targets) == 1:
            block.instructions.pop()
            return self._edge(block, targets[0], block)
        edges = {target: self._edge(block, target, self._new()) for target in targets}
        block.terminator.targets = [edges[target].block for target in block.successors]

        def weight(target: Block) -> tuple[bool, int]:
            stays = not frame or self.number[target] <= frame.last
            return stays, self.graph.dominated_count(target)

        # The largest arm goes last: if all others leave, it follows the construct, unnested.
        *first, largest = sorted(targets, key=weight)
        arms = []
        for target in first:
            arms.append((yield self._sequence(edges[target], frame)))
        arms.append((yield self._sequence(edges[largest], frame)) if any(arms) else edges[largest])
        merged = self._merge([arm for arm in arms if arm])
        self.constructs[block] = Construct(merged.block if merged else None)
        return merged

    def _join_blocks(self) -> None:
        """Joins each block with its only successor, unless a construct names that one."""
        graph, constructs = Graph(self.function), self.constructs
        headers = {header for header, construct in constructs.items() if construct.latch}
        named = {block for construct in constructs.values() for block in construct if block}
        named |= headers
        joined: set[Block] = set()
        for block in graph.order:
            while block not in joined and block not in headers and len(block.successors) == 1:
                following = block.successors[0]
                if following in named or len(graph.predecessors[following]) > 1:
                    break
                block.instructions[-1:] = following.instructions
                block.name = block.name or following.name
                joined.add(following)
                if following in self.placed:
                    self.placed.add(block)
                if following in constructs:
                    constructs[block] = constructs.pop(following)

    def _skip_empty_arms(self) -> None:
        """Leads an empty arm straight to the merge: only one, as the two targets must differ."""
        skipped = set()
        for header, (merge, latch) in self.constructs.items():
            if latch or not merge or header.instructions[-1].opcode is not op.BR:
                continue
            for arm in header.successors:
                if len(arm.instructions) == 1 and arm.successors == [merge]:
                    header.retarget(arm, merge)
                    merge.rename_predecessor(arm, header)
                    skipped.add(arm)
                    break
        self.function.blocks[:] = [block for block in self.function.blocks if block not in skipped]
