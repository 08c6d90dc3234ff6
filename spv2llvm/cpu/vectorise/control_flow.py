"""A function's control flow, for a whole vector: branches where lanes agree, masks where not."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.analysis.divergence import Divergence
from spv2llvm.cpu.forms.addressed import NextStage, Reload, Spill, is_pure
from spv2llvm.cpu.vectorise import operations, polling
from spv2llvm.cpu.vectorise.lanes import Lanes
from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.instructions import Alloca, Load, Store
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Block, Branch, Phi, Return, Terminator, Unreachable, Value

UNDEFINED = Site("did something whose result is undefined")
COSTLY = {op.CALL, op.FDIV, op.FREM, *op.DIVISIONS}
SHORT = 12  # instructions that cost less than testing whether a lane needs them


class Widener:
    def __init__(
        self, x: Lanes, flow: Divergence, special: Callable[[Spill | Reload | NextStage], None]
    ) -> None:
        self.x, self.flow, self.special = x, flow, special
        self.costs = polling.costs(x, flow)
        self.starts = {block: x.b.new_block() for block in flow.order}
        self.masks = {
            block: x.slots.new(x.mask.type) for block in flow.order if flow.waiting[block]
        }
        self.phis = {
            phi: x.slots.new(x.wide(phi.type) if phi in flow.varying else phi.type)
            for block in flow.order
            for phi in block.phis
        }

    def run(self) -> int:
        """Leaves the builder where all lanes have finished. Gives the cost, as `polling` has it."""
        x, b = self.x, self.x.b
        x.varying, given, after = self.flow.varying, x.affine, b.new_block()
        insts = (inst for block in self.flow.order for inst in block.instructions)
        x.used = {operand for inst in insts for operand in inst.operands}
        for slot in self.masks.values():
            b.store(constants.zero(slot.allocated), slot)
        for slot in self.phis.values():
            b.store(constants.Undef(slot.allocated), slot)
        b.jump(self.starts[self.flow.order[0]])
        for block in self.flow.order:
            b.move(self.starts[block])
            x.affine = dict(given)
            self._block(block, after)
        b.move(after)
        return self.costs[None]

    def _take(self, slot: Alloca, left: Callable[..., Value]) -> Value:
        value = self.x.b.load(slot.allocated, slot)
        self.x.b.store(left(slot.allocated), slot)
        return value

    def _is_short(self, block: Block) -> bool:
        """Whether it may just as well run for no lane at all."""
        body = block.instructions[len(block.phis) : -1]
        joins = len(block.successors) == 1 and self.flow.is_waiting(block.successors[0], block)
        harmless = all(is_pure(inst) and inst.opcode not in COSTLY for inst in body)
        return joins and harmless and len(body) <= SHORT

    def _block(self, block: Block, after: Block) -> None:
        x, b, flow = self.x, self.x.b, self.flow
        slot = self.masks.get(block)
        x.mask = self._take(slot, constants.zero) if slot else x.entry_mask
        for phi in block.phis:
            x.values[phi] = self._take(self.phis[phi], constants.Undef)
        if flow.has_guard(block) and not self._is_short(block):
            body = b.new_block()
            b.branch(x.any(x.mask), body, self.starts[flow.next(block, ())])
            x.continue_in(body)
        last = block.terminator
        for inst in block.instructions[len(block.phis) : -1]:
            if isinstance(inst, (Spill, Reload, NextStage)):
                self.special(inst)
            else:
                operations.emit(x, inst)
        if isinstance(last, Return):
            b.jump(after)
        elif isinstance(last, Unreachable):
            # Only lanes whose faults do not count get here, or code that LLVM found undefined.
            x.require_each(constants.FALSE, x.site(UNDEFINED), constants.i64(0))
            b.jump(self.starts[flow.next(block, ())] if flow.waiting[block] else x.stop_block)
        elif flow.diverges(block):
            for target, lanes in self._lanes_by_target(last).items():
                self._send(block, target, x.both(x.mask, lanes))
            b.jump(self.starts[flow.next(block, last.targets)])
        else:
            self._agreed(block, last)

    def _lanes_by_target(self, last: Terminator) -> dict[Block, Value]:
        b, selector = self.x.b, self.x.frozen(self.x.vector(last.operands[0]))
        if isinstance(last, Branch):
            return dict(zip(last.targets, (selector, b.not_(selector))))
        matches = [b.compare("eq", selector, self.x.spread(case)) for case in last.operands[1:]]
        found = {last.targets[0]: b.not_(reduce(b.or_, matches))}
        for target, lanes in zip(last.targets[1:], matches):
            found[target] = b.or_(found[target], lanes) if target in found else lanes
        return found

    def _agreed(self, block: Block, last: Terminator) -> None:
        x, b = self.x, self.x.b
        ways = {target: b.new_block() for target in dict.fromkeys(last.targets)}
        if len(ways) == 1:
            b.jump(*ways.values())
        else:
            operands = [x.get(operand) for operand in last.operands]
            b.emit(last.like(VOID, operands)).targets = [ways[target] for target in last.targets]
        for target, way in ways.items():
            with x.aside(way):
                self._send(block, target, x.mask)
                is_back = self.flow.bit[target] <= self.flow.bit[block]
                if is_back and polling.NEEDS_NO_POLL not in last.metadata:
                    polling.poll(x, self.costs[self.flow.graph.loop_of[target]])
                b.jump(self.starts[self.flow.next(block, [target])])

    def _send(self, block: Block, target: Block, lanes: Value) -> None:
        x, b, joins = self.x, self.x.b, self.flow.is_waiting(target, block)
        if slot := self.masks.get(target):
            b.store(b.or_(b.load(slot.allocated, slot), lanes) if joins else lanes, slot)
        for phi in target.phis:
            slot, value = self.phis[phi], x.get(phi.value_from(block))
            if phi in self.flow.varying:
                value = x.spread(value)
                value = self._blend(lanes, value, b.load(slot.allocated, slot)) if joins else value
            b.store(value, slot)

    def _blend(self, lanes: Value, new: Value, old: Value) -> Value:
        b = self.x.b
        if new.type.kind == "struct":
            pairs = zip(b.parts(new), b.parts(old))
            return b.compose(new.type, [b.select(lanes, *pair) for pair in pairs])
        return b.select(lanes, new, old)


def repair_dominance(x: Lanes) -> None:
    """A block that no lane needs is skipped, so what it defines may no longer dominate its uses."""
    graph = Graph(x.function)
    graph.prune()
    homes: dict[Value, Block] = {i: block for block in graph.order for i in block.instructions}
    slots: dict[Value, Alloca] = {}
    for block in graph.order:
        loads: dict[Value, Load] = {}
        for inst in block.instructions:
            for at, value in enumerate(inst.operands):
                place = inst.sources[at] if isinstance(inst, Phi) else block
                home = homes.get(value, place)
                if home is not place and not graph.dominates(home, place):
                    if value not in slots:
                        slots[value] = x.slots.new(value.type)
                    load = Load(value.type, slots[value])
                    if isinstance(inst, Phi):
                        place.instructions.insert(-1, load)
                    else:
                        load = loads.setdefault(value, load)
                    inst.operands[at] = load
        start = len(block.phis)
        block.instructions[start:start] = loads.values()
    for value, slot in slots.items():
        x.slots.store_at_end(homes[value], value, slot)
        if loop := graph.loop_of.get(homes[value]):  # nothing needs the value of an earlier turn
            forget = Store(constants.Undef(value.type), slot)
            loop.header.instructions.insert(len(loop.header.phis), forget)
