"""Keeps a descriptor's index uniform, where it is so only within one iteration of a loop.

In `for (i...) if (i == wanted) { use(buffers[i]); break; }` the use lies outside LLVM's natural
loop. Written after the loop, it would run for all iterations at once, with an index that differs.
The convergence token of the index says which iteration it belongs to.
"""

from __future__ import annotations

from itertools import dropwhile

from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.types import TOKEN
from spv2llvm.ir.values import Block, Function, Inst, Value
from spv2llvm.mapping.calls import name_of
from spv2llvm.writer.instructions import InIteration


def _loop_token(value: Value) -> Inst | None:
    token = value.token if isinstance(value, Inst) else None
    return token if isinstance(token, Inst) and token.token else None


def _is_within(token: Value | None, outer: Value) -> bool:
    while isinstance(token, Inst) and token is not outer:
        token = token.token
    return token is outer


def _outlives_its_iteration(block: Block, chain: Value, token: Inst) -> bool:
    """Whether its block uses the descriptor after an operation that belongs after the loop."""
    derived = {chain}
    has_left = False
    for inst in dropwhile(lambda each: each is not chain, block.instructions):
        has_left |= bool(inst.token) and not _is_within(inst.token, token)
        if not derived.isdisjoint(inst.operands):
            if has_left:
                return True
            if inst.type.kind in ("pointer", "target"):
                derived.add(inst)
    return False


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
        self.outliving = {
            chain
            for chain, block in self.homes.items()
            if chain.type is not TOKEN and (token := _loop_token(chain))
            if _outlives_its_iteration(block, chain, token)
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
        stays = self.homes[chain] is self.block and chain not in self.outliving
        if stays:
            self.used.append(token)
        return stays

    def keep(self, b: Builder) -> None:
        """Ties what has been emitted so far to its iteration, for the structurer."""
        while self.used:
            b.emit(InIteration(self.used.pop()))
