"""A function's control flow, for a whole vector: branches where lanes agree, masks where not."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.analysis.divergence import Divergence
from spv2llvm.cpu.forms.addressed import BetweenStages, is_pure
from spv2llvm.cpu.vectorise import operations, polling
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.ir import constants, op
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Block, Branch, Return, Terminator, Unreachable, Value

UNDEFINED = Site("did something whose result is undefined", finding="trap")
COSTLY = {op.CALL, op.FDIV, op.FREM, *op.DIVISIONS}


class Widener:
    """Emits one stage for a vector. A phi, and the mask of a block that may wait, is a variable."""

    def __init__(
        self,
        ctx: Context,
        flow: Divergence,
        between_stages: Callable[[Context, BetweenStages], None] | None = None,
    ) -> None:
        b, allocas = ctx.b, ctx.run.allocas
        insts = (inst for block in flow.order for inst in block.instructions)
        used = {operand for inst in insts for operand in inst.operands}
        self.ctx, self.b = replace(ctx, varying=flow.varying, used=used), b
        self.flow, self.between_stages = flow, between_stages
        self.costs, self.short_loops = polling.costs(ctx, flow)
        self.sent: dict[Block, list[Value]] = {}  # the masks of those with one predecessor
        self.starts = {block: b.new_block() for block in flow.order}
        self.masks = {
            block: allocas.new(b.all_lanes.type) for block in flow.order if flow.waiting[block]
        }
        self.phis = {
            phi: allocas.new(b.wide(phi.type) if phi in flow.varying else phi.type)
            for block in flow.order
            for phi in block.phis
        }

    def run(self) -> int:
        """Leaves the builder where all lanes have finished. Gives the cost, as `polling` has it."""
        b, values = self.b, self.ctx.values
        positions, after = values.affine, b.new_block()
        b.jump(self.starts[self.flow.order[0]])
        for block in self.flow.order:
            b.move(self.starts[block])
            values.affine = dict(positions)
            self._block(block, after)
        b.move(after)
        return self.costs[None]

    def _next(self, block: Block, targets: Sequence[Block]) -> Block:
        """Where to go once lanes have been sent to these targets.

        A variable holds something only while its block may be waiting, which keeps the search for
        its value short. So those that start to count here are emptied.
        """
        flow, following = self.flow, self.flow.next(block, targets)
        fresh = flow.waiting[following] & ~flow.waiting[block]
        for target in targets:
            fresh &= ~flow.bit[target]
        while fresh:
            waiting, fresh = flow.first_of(fresh), fresh & (fresh - 1)
            if variable := self.masks.get(waiting):
                self.b.store(constants.zero(variable.allocated), variable)
            for phi in waiting.phis:
                self.b.store(constants.Undef(self.phis[phi].allocated), self.phis[phi])
        return self.starts[following]

    def _is_short(self, block: Block) -> bool:
        """Whether it may just as well run for no lane at all."""
        body = block.instructions[len(block.phis) : -1]
        joins = len(block.successors) == 1 and self.flow.is_waiting(block.successors[0], block)
        harmless = all(is_pure(inst) and inst.opcode not in COSTLY for inst in body)
        return joins and harmless and len(body) <= self.ctx.target.short_block

    def _block(self, block: Block, after: Block) -> None:
        ctx, b, flow, last = self.ctx, self.b, self.flow, block.terminator
        if variable := self.masks.get(block):
            ctx = replace(ctx, mask=b.load(variable.allocated, variable))
        for phi in block.phis:
            ctx.values.made[phi] = b.load(self.phis[phi].allocated, self.phis[phi])
        if flow.has_guard(block) and not self._is_short(block):
            body = b.new_block()
            b.branch(b.any(ctx.mask), body, self._next(block, ()))
            b.continue_in(body)
            sent = self.sent.get(block, [])
            if len(sent) == 1 and sent[0].is_constant:
                ctx = replace(ctx, mask=sent[0])
        for inst in block.instructions[len(block.phis) : -1]:
            if isinstance(inst, BetweenStages):
                assert self.between_stages
                self.between_stages(ctx, inst)
            else:
                operations.emit(ctx, inst)
        if isinstance(last, Return):
            b.jump(after)
        elif isinstance(last, Unreachable):
            # Only lanes whose faults do not count get here, or code that LLVM found undefined.
            ctx.require_each(constants.FALSE, ctx.kernel.add_site(UNDEFINED), constants.i64(0))
            b.jump(self._next(block, ()) if flow.waiting[block] else ctx.run.stop_block)
        elif flow.diverges(block):
            for target, lanes in self._lanes_by_target(last).items():
                self._send(block, target, b.both(ctx.mask, lanes))
            b.jump(self._next(block, last.targets))
        else:
            self._agreed(ctx, block)

    def _lanes_by_target(self, last: Terminator) -> dict[Block, Value]:
        b = self.b
        selector = self.ctx.vector(last.operands[0])
        selector = selector if selector.is_constant else b.freeze(selector)
        if isinstance(last, Branch):
            return dict(zip(last.targets, (selector, b.not_(selector))))
        matches = [b.compare("eq", selector, b.spread(case)) for case in last.operands[1:]]
        found = {last.targets[0]: b.not_(reduce(b.or_, matches))}
        for target, lanes in zip(last.targets[1:], matches):
            found[target] = b.or_(found[target], lanes) if target in found else lanes
        return found

    def _agreed(self, ctx: Context, block: Block) -> None:
        """Ends a block whose lanes all go the same way."""
        b, last = self.b, block.terminator
        ways = {target: b.new_block() for target in dict.fromkeys(last.targets)}
        if len(ways) == 1:
            b.jump(*ways.values())
        else:
            made = b.emit(last.like(VOID, [ctx.get(operand) for operand in last.operands]))
            made.targets = [ways[target] for target in last.targets]
        for target, way in ways.items():
            with ctx.aside(way):
                self._send(block, target, ctx.mask)
                is_back = self.flow.bit[target] <= self.flow.bit[block]
                if is_back and (loop := self.flow.graph.loop_of[target]) not in self.short_loops:
                    polling.poll(ctx, self.costs[loop], [target, block])
                b.jump(self._next(block, [target]))

    def _send(self, block: Block, target: Block, lanes: Value) -> None:
        """Adds these lanes, with their values, to those that wait for the target."""
        ctx, b, joins = self.ctx, self.ctx.b, self.flow.is_waiting(target, block)
        if len(self.flow.graph.predecessors[target]) == 1:
            self.sent.setdefault(target, []).append(lanes)
        if variable := self.masks.get(target):
            b.store(
                b.or_(b.load(variable.allocated, variable), lanes) if joins else lanes, variable
            )
        for phi in target.phis:
            variable, value = self.phis[phi], ctx.get(phi.value_from(block))
            if phi in self.flow.varying:
                value = ctx.b.spread(value)
                value = (
                    self._blend(lanes, value, b.load(variable.allocated, variable))
                    if joins
                    else value
                )
            b.store(value, variable)

    def _blend(self, lanes: Value, new: Value, old: Value) -> Value:
        b = self.ctx.b
        if new.type.kind == "struct":
            pairs = zip(b.parts(new), b.parts(old))
            return b.compose(new.type, [b.select(lanes, *pair) for pair in pairs])
        return b.select(lanes, new, old)
