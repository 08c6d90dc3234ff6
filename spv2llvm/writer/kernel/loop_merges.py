"""Gives the loops of a kernel that have controls their OpLoopMerge."""

from __future__ import annotations

from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.transforms.loop_form import split_block
from spv2llvm.ir.values import Block, Function
from spv2llvm.writer.emit.loops import Controls
from spv2llvm.writer.instructions import Construct


def constructs(function: Function, headers: Controls) -> dict[Block, Construct]:
    """A kernel needs no structure, so its OpLoopMerge only carries the controls."""
    for header in headers:
        if header.instructions and header.instructions[-1].opcode is op.SWITCH:
            split_block(header, len(header.instructions) - 1)
    graph, found = Graph(function), {}
    merges: set[Block | None] = set()
    for loop in graph.loops:
        header, latch = loop.header, loop.latches[0]
        if header in headers:
            exits = [
                block
                for block in (*latch.successors, *header.successors)
                if not graph.inside(block, loop) and graph.dominates(header, block)
            ]
            merge = next((block for block in exits if block not in merges), None)
            merges.add(merge)
            found[header] = Construct(merge, latch)
    return found
