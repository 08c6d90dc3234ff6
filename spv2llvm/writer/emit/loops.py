"""Finds the loops that have controls such as `Unroll`, and gives a kernel's their OpLoopMerge."""

from __future__ import annotations

from collections.abc import Mapping

from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.transforms.loop_form import split_block
from spv2llvm.ir.values import Block, Function
from spv2llvm.mapping import loop_controls
from spv2llvm.writer.capabilities.requirements import Requirements
from spv2llvm.writer.instructions import Construct

Controls = Mapping[Block, list[int]]  # by header: the mask, and then its operands


def controls(function: Function, needs: Requirements) -> Controls:
    """They are hints, so one that the version does not allow is left out."""
    nodes = {block: block.instructions[-1].metadata.get("llvm.loop") for block in function.blocks}
    said = {node: loop_controls.controls(node) for node in nodes.values() if node}
    if not any(said.values()):
        return {}
    found = {}
    for loop in Graph(function).loops:
        node, *others = {nodes[latch] for latch in loop.latches}
        if not node or others:  # as in LLVM, the latches have to agree
            continue
        words = [0]
        for entry, operands in said[node].items():
            if needs.permits(entry):
                needs.need(entry, f"the loop control {entry.name}")
                words = [words[0] | entry.number, *words[1:], *(n & 0xFFFFFFFF for n in operands)]
        if words[0]:
            found[loop.header] = words
    return found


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
