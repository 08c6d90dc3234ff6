"""Replacing and removing values, and moving them between variables and registers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from spv2llvm.ir import constants
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.types import PTR, VOID, Type
from spv2llvm.ir.values import TERMINATORS, Block, Function, Inst, Value

EFFECTS = TERMINATORS | {"store", "atomicrmw", "cmpxchg", "fence", "call", "call_indirect"}


def replace(function: Function, changes: Mapping[Value, Value]) -> None:
    """Removes the instructions that are keys, and follows chains of changes in their users."""
    if not changes:
        return
    for block in function.blocks:
        block.instructions[:] = [inst for inst in block.instructions if inst not in changes]
        for inst in block.instructions:
            for at, operand in enumerate(inst.operands):
                if operand in changes:
                    while operand in changes:
                        operand = changes[operand]
                    inst.operands[at] = operand


def users(function: Function) -> dict[Value, list[Inst]]:
    found: dict[Value, list[Inst]] = {}
    for inst in function.each():
        for operand in inst.operands:
            found.setdefault(operand, []).append(inst)
    return found


def has_effect(inst: Inst) -> bool:
    if inst.opname == "call" and inst.detail.name.startswith("llvm."):
        return inst.type is VOID or inst.token is not None
    if inst.opname == "call":
        return "memory(none)" not in inst.detail.attributes
    return inst.opname in EFFECTS or inst.flags == "volatile "


def remove_dead(function: Function, is_root: Callable[[Inst], bool] = has_effect) -> None:
    pending: list[Value] = [inst for inst in function.each() if is_root(inst)]
    live = set(pending)
    while pending:
        inst = pending.pop()
        token = getattr(inst, "token", None)
        for operand in [*inst.operands, token] if token else inst.operands:
            if operand not in live and not operand.is_constant:
                live.add(operand)
                pending.append(operand)
    for block in function.blocks:
        block.instructions[:] = [inst for inst in block.instructions if inst in live]


class Slots:
    """Variables that carry values while the control flow changes, until `promote`."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.made: list[Inst] = []

    def new(self, type: Type) -> Inst:
        self.made.append(Inst("alloca", PTR, [], type))
        return self.made[-1]

    def store_at_end(self, block: Block, value: Value, slot: Value) -> None:
        block.instructions.insert(-1, Inst("store", VOID, [value, slot]))

    def demote_phis(self, block: Block) -> None:
        """Each phi turns into a load, after which its variable is dead."""
        phis = block.phis
        kills = []
        for phi in phis:
            slot = self.new(phi.type)
            for value, source in zip(phi.operands, phi.detail):
                self.store_at_end(source, value, slot)
            phi.opname, phi.operands, phi.detail, phi.flags = "load", [slot], None, ""
            kills.append(Inst("store", VOID, [constants.undef(phi.type), slot]))
        block.instructions[len(phis) : len(phis)] = kills

    def promote(self, default: Callable[[Type], Value] = constants.undef) -> None:
        promote(self.function, set(self.made), default)
        self.made = []


def promotable(function: Function) -> set[Value]:
    """The variables that are only loaded and stored, whole."""
    found: set[Value] = {i for i in function.each() if i.opname == "alloca" and not i.operands}
    for inst in function.each():
        for at, operand in enumerate(inst.operands):
            if operand in found:
                loads = inst.opname == "load" and inst.type is operand.detail
                stores = (
                    inst.opname == "store" and at == 1 and inst.operands[0].type is operand.detail
                )
                if not (loads or stores):
                    found.remove(operand)
    return found


def promote(
    function: Function,
    slots: Collection[Value],
    default: Callable[[Type], Value],
    forgetting: Collection[Block] = (),
) -> None:
    """Puts variables in registers, with phis only where a value is needed and paths differ.

    No variable carries a value through a block in `forgetting`, so searches for one end there.
    """
    if not slots:
        return
    graph = Graph(function)
    graph.prune()
    changes: dict[Value, Value] = {}
    at_end: dict[tuple[Block, Value], Value] = {}
    at_start: dict[tuple[Block, Value], Value] = {}
    exposed: list[tuple[Inst, Block]] = []
    for block in function.blocks:
        kept = []
        for inst in block.instructions:
            if inst.opname == "store" and inst.operands[1] in slots:
                at_end[block, inst.operands[1]] = inst.operands[0]
            elif inst.opname == "load" and inst.operands[0] in slots:
                if stored := at_end.get((block, inst.operands[0])):
                    changes[inst] = stored
                else:
                    exposed.append((inst, block))
            elif inst not in slots:
                kept.append(inst)
        block.instructions[:] = kept
    phis: list[tuple[Inst, Block, Value]] = []
    writers: dict[Value, list[Block]] = {}
    for block, slot in at_end:
        writers.setdefault(slot, []).append(block)

    def on_exit(block: Block, slot: Value) -> Value | None:
        """None if it is the value with which the block is entered."""
        stored = at_end.get((block, slot))
        return default(slot.detail) if not stored and block in forgetting else stored

    def on_entry(block: Block, slot: Value) -> Value:
        chain = []
        while not (value := at_start.get((block, slot))):
            chain.append(block)
            sources = graph.predecessors[block]
            if len(sources) > 1:
                value = Inst("phi", slot.detail, [], list(sources))
                value.name = slot.name
                phis.append((value, block, slot))
                break
            if value := on_exit(sources[0], slot) if sources else default(slot.detail):
                break
            block = sources[0]
        for each in chain:
            at_start[each, slot] = value
        return value

    def dominated(block: Block, slot: Value) -> Value | None:
        """Once the searches have cost more than the dominators do, those end what they can."""
        if len(phis) <= len(graph.order) or len(writers.get(slot, ())) != 1:
            return None
        (writer,) = writers[slot]
        return (
            at_end[writer, slot] if writer is not block and graph.dominates(writer, block) else None
        )

    for load, block in exposed:
        changes[load] = on_entry(block, load.operands[0])
    for phi, block, slot in phis:  # which grows meanwhile
        if not dominated(block, slot):
            phi.operands = [on_exit(each, slot) or on_entry(each, slot) for each in phi.detail]
    # The earlier phis too, or they would be left in cycles that do not look trivial.
    changes |= {phi: value for phi, block, slot in phis if (value := dominated(block, slot))}
    _drop_trivial([phi for phi, _, _ in phis], changes)
    for phi, block, _ in phis:
        if phi not in changes:
            block.instructions.insert(0, phi)
    replace(function, changes)


def _drop_trivial(phis: list[Inst], changes: dict[Value, Value]) -> None:
    def settled(value: Value) -> Value:
        start = value
        while value in changes:
            value = changes[value]
        if start is not value:
            changes[start] = value
        return value

    waiting: dict[Value, dict[Inst, None]] = {}
    pending = dict.fromkeys(phis)
    while pending:
        phi, _ = pending.popitem()
        if phi in changes:
            continue
        values = [value for value in dict.fromkeys(map(settled, phi.operands)) if value is not phi]
        if len(values) == 1 or all(value.opname == "undef" for value in values):
            changes[phi] = values[0] if values else constants.undef(phi.type)
            pending |= waiting.pop(phi, {})
        else:
            for value in values:
                waiting.setdefault(value, {})[phi] = None
