"""Finds the loops that have controls such as `Unroll`."""

from __future__ import annotations

from collections.abc import Mapping

from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.values import Block, Function
from spv2llvm.mapping import loop_controls
from spv2llvm.writer.capabilities.requirements import Requirements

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
