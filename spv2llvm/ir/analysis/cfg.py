"""Block order, dominators and natural loops. Nothing here recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Iterable

from spv2llvm.compiled import mypyc_attr
from spv2llvm.ir.values import Block, Function
from spv2llvm.lazy import lazy_attribute


def reverse_postorder(entry: Block) -> list[Block]:
    """A branch's first target comes before its second."""
    order, seen, stack = [], {entry}, [(entry, reversed(entry.successors))]
    while stack:
        for successor in stack[-1][1]:
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, reversed(successor.successors)))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


class Loop:
    """A natural loop. Its latches are the blocks that branch back to its header."""

    parent: Loop | None = None
    depth = 1
    # Loops are numbered so that those inside one follow it.
    number = 0
    count = 1

    def __init__(self, header: Block) -> None:
        self.header = header
        self.latches: list[Block] = []

    def holds(self, inner: Loop | None) -> bool:
        return inner is not None and 0 <= inner.number - self.number < self.count


def _number(loops: list[Loop]) -> None:
    """Numbers the loops for `holds`. In the list, each must come before those inside it."""
    for loop in reversed(loops):
        if loop.parent:
            loop.parent.count += loop.count
    free: dict[Loop | None, int] = {None: 0}
    for loop in loops:
        loop.depth = loop.parent.depth + 1 if loop.parent else 1
        loop.number = free[loop.parent]
        free[loop.parent] += loop.count
        free[loop] = loop.number + 1


@mypyc_attr(native_class=False)
class Graph:
    """The control-flow graph of the reachable blocks. It is stale once an edge changes."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.order = reverse_postorder(function.blocks[0])
        self.index = {block: at for at, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in dict.fromkeys(block.successors):
                self.predecessors[successor].append(block)

    def prune(self) -> None:
        """Removes the unreachable blocks, and their entries in phis."""
        blocks, index = self.function.blocks, self.index
        if len(blocks) > len(index):
            blocks[:] = [block for block in blocks if block in index]
            for phi in [phi for block in blocks for phi in block.phis]:
                phi.set_incoming(pair for pair in phi.incoming if pair[1] in index)

    @lazy_attribute
    def idom(self) -> dict[Block, Block]:
        """Each block's immediate dominator, by Cooper, Harvey and Kennedy's iteration.

        The entry is its own.
        """
        sources = [[self.index[p] for p in reversed(self.predecessors[b])] for b in self.order]
        parents, changed = [0] + [-1] * (len(sources) - 1), True
        while changed:
            changed = False
            passed = [0] * len(sources)  # on the way up from which block's predecessors
            for at in range(1, len(sources)):
                common, *others = [each for each in sources[at] if parents[each] >= 0]
                for other in others:
                    while common != other and passed[other] != at:
                        if common > other:
                            passed[common] = at
                            common = parents[common]
                        else:
                            passed[other] = at
                            other = parents[other]
                changed |= parents[at] != common
                parents[at] = common
        return {block: self.order[parent] for block, parent in zip(self.order, parents)}

    @lazy_attribute
    def _spans(self) -> dict[Block, tuple[int, int]]:
        sizes = dict.fromkeys(self.order, 1)
        for block in self.order[:0:-1]:
            sizes[self.idom[block]] += sizes[block]
        spans, free = {self.order[0]: (0, len(sizes))}, {self.order[0]: 1}
        for block in self.order[1:]:
            start = free[self.idom[block]]
            free[self.idom[block]] += sizes[block]
            spans[block], free[block] = (start, start + sizes[block]), start + 1
        return spans

    def dominates(self, first: Block, second: Block) -> bool:
        start, end = self._spans[first]
        return start <= self._spans[second][0] < end

    def dominated_count(self, block: Block) -> int:
        start, end = self._spans[block]
        return end - start

    def reaching(self, targets: Iterable[Block]) -> set[Block]:
        """These blocks, and those from which a path leads to one of them."""
        found, pending = set(), list(targets)
        while pending:
            if (block := pending.pop()) not in found:
                found.add(block)
                pending += self.predecessors[block]
        return found

    def retreating(self) -> list[tuple[Block, Block]]:
        index = self.index
        return [(p, b) for b in self.order for p in self.predecessors[b] if index[p] >= index[b]]

    @lazy_attribute
    def loop_of(self) -> dict[Block, Loop]:
        """The innermost natural loop of each block that is in one."""
        loops: dict[Block, Loop] = {}
        for latch, header in self.retreating():
            if self.dominates(header, latch):
                loops.setdefault(header, Loop(header)).latches.append(latch)
        found, outermost = dict(loops), {loop: loop for loop in loops.values()}
        for loop in reversed(loops.values()):
            pending = list(loop.latches)
            while pending:
                block = pending.pop()
                inner = found.get(block)
                if inner is None:
                    found[block] = loop
                    pending += self.predecessors[block]
                    continue
                while outermost[inner] is not inner:
                    outermost[inner] = outermost[outermost[inner]]
                    inner = outermost[inner]
                if inner is not loop:
                    inner.parent = outermost[inner] = loop
                    pending += self.predecessors[inner.header]
        _number(list(loops.values()))
        return found

    @lazy_attribute
    def loops(self) -> list[Loop]:
        """All the loops, each before those inside it."""
        return [loop for b in self.order if (loop := self.loop_of.get(b)) and loop.header is b]

    def inside(self, block: Block, loop: Loop) -> bool:
        return loop.holds(self.loop_of.get(block))

    def compact_order(self) -> list[Block]:
        """A reverse postorder in which each loop's blocks are next to each other."""
        members: dict[Loop | None, list[Block | Loop]] = {None: []}
        for block in self.order:
            loop = self.loop_of.get(block)
            if loop and loop.header is block:
                members[loop.parent].append(loop)
            members.setdefault(loop, []).append(block)
        order, pending = [], members[None][::-1]
        while pending:
            item = pending.pop()
            if isinstance(item, Loop):
                pending += reversed(members[item])
            else:
                order.append(item)
        return order
