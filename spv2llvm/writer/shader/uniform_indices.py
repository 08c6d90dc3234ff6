"""Keeps a descriptor's index uniform, where it is so only within one iteration of a loop.

In `for (i...) if (i == wanted) { use(buffers[i]); break; }` the use lies outside LLVM's natural
loop. Written after the loop, it would run for all iterations at once, with an index that differs.
The convergence token of the index says which iteration it belongs to.
"""

from __future__ import annotations

from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.types import TOKEN
from spv2llvm.ir.values import Block, Function, Inst, Value
from spv2llvm.mapping.calls import name_of
from spv2llvm.writer.instructions import InIteration


def _loop_token(value: Value) -> Inst | None:
    token = value.token if isinstance(value, Inst) else None
    return token if isinstance(token, Inst) and token.token else None


class Iterations:
    """Knows in which loop iteration each descriptor index was computed."""

    def __init__(self, function: Function) -> None:
        self.block = function.blocks[0]  # whose accesses are being rewritten
        self.homes: dict[Value, Block] = {
            inst: block
            for block in function.blocks
            for inst in block.instructions
            if inst.type is TOKEN or (inst.token and name_of(inst) == "AccessChain")
        }
        self.graph = Graph(function) if self.homes else None
        self.used: list[Inst] = []  # the tokens of the current access

    def is_uniform_here(self, chain: Value) -> bool:
        """False if the optimiser has moved the access out of its pointer's iteration."""
        token = _loop_token(chain)
        if not token or not self.graph or all(each.is_constant for each in chain.operands[1:]):
            return True
        loop = self.graph.loop_of.get(self.homes[token])
        if not loop or self.graph.inside(self.block, loop):
            return True
        if self.homes[chain] is self.block:
            self.used.append(token)
        return self.homes[chain] is self.block

    def keep(self, b: Builder) -> None:
        """Ties what has been emitted so far to its iteration, for the structurer."""
        while self.used:
            b.emit(InIteration(self.used.pop()))
