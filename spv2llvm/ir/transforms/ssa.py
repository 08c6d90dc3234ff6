"""Replacing and removing values, and moving them between variables and registers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import Undef
from spv2llvm.ir.instructions import Alloca, Call, DebugRecord, Load, Store
from spv2llvm.ir.types import VOID, Type
from spv2llvm.ir.values import Block, Function, Inst, Phi, Value

EFFECTS = op.TERMINATORS | {
    op.STORE, op.ATOMICRMW, op.CMPXCHG, op.FENCE, op.INDIRECT_CALL, op.DEBUG_RECORD,
}  # fmt: skip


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
            if type(inst) is DebugRecord:
                while inst.value and inst.value in changes:
                    inst.value = changes[inst.value]


def substitute(function: Function, changes: Mapping[Value, Inst]) -> None:
    """Puts new instructions in the places of old ones, whose names and users they take."""
    if not changes:
        return
    for old, new in changes.items():
        new.name = old.name
    for block in function.blocks:
        block.instructions[:] = [changes.get(inst, inst) for inst in block.instructions]
    replace(function, changes)


def users(function: Function) -> dict[Value, list[Inst]]:
    found: dict[Value, list[Inst]] = {}
    for inst in function.each():
        for operand in inst.operands:
            found.setdefault(operand, []).append(inst)
    return found


def has_effect(inst: Inst) -> bool:
    if not isinstance(inst, Call):
        return inst.opcode in EFFECTS or "volatile" in inst.flags
    if inst.callee.name.startswith("llvm."):
        return inst.type is VOID or inst.token is not None
    return "memory(none)" not in inst.callee.attributes


def remove_dead(function: Function, is_root: Callable[[Inst], bool] = has_effect) -> None:
    """Keeps only the roots, and what they use."""
    pending = [inst for inst in function.each() if is_root(inst)]
    live = set(pending)
    while pending:
        inst = pending.pop()
        for operand in [*inst.operands, inst.token] if inst.token else inst.operands:
            if operand not in live and isinstance(operand, Inst):
                live.add(operand)
                pending.append(operand)
    for block in function.blocks:
        block.instructions[:] = [inst for inst in block.instructions if inst in live]


class Allocas:
    """Temporary variables that carry values while the control flow changes, until `promote`."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.made: list[Alloca] = []

    def new(self, type: Type) -> Alloca:
        self.made.append(Alloca(type))
        return self.made[-1]

    def store_at_end(self, block: Block, value: Value, variable: Value) -> None:
        block.instructions.insert(-1, Store(value, variable))

    def demote_phis(self, block: Block) -> None:
        """Each phi turns into a load, after which its variable is dead."""
        phis = block.phis
        loads: dict[Value, Inst] = {}
        kills = []
        for phi in phis:
            variable = self.new(phi.type)
            for value, source in phi.incoming:
                self.store_at_end(source, value, variable)
            loads[phi] = Load(phi.type, variable)
            loads[phi].metadata = phi.metadata
            kills.append(Store(Undef(phi.type), variable))
        block.instructions[len(phis) : len(phis)] = kills
        substitute(self.function, loads)

    def promote(self, default: Callable[[Type], Value] = Undef) -> None:
        promote(self.function, set(self.made), default)
        self.made = []


def promotable(function: Function) -> set[Alloca]:
    """The variables that are only loaded and stored, whole."""
    found = {i for i in function.each() if isinstance(i, Alloca) and not i.operands}
    for inst in function.each():
        for at, operand in enumerate(inst.operands):
            if operand in found and isinstance(operand, Alloca):
                loads = isinstance(inst, Load) and inst.type is operand.allocated
                stores = isinstance(inst, Store) and at == 1
                if not (loads or (stores and inst.operands[0].type is operand.allocated)):
                    found.remove(operand)
    return found


def _remove_accesses(
    function: Function, variables: Collection[Value]
) -> tuple[dict[Value, Value], dict[tuple[Block, Value], Value], list[tuple[Inst, Block]]]:
    """Removes the variables, with their loads and stores.

    Gives the value of each load that follows a store in its block, the last value that each block
    stores in each variable, and the loads that see what their block is entered with.
    """
    changes: dict[Value, Value] = {}
    at_end: dict[tuple[Block, Value], Value] = {}
    exposed: list[tuple[Inst, Block]] = []
    for block in function.blocks:
        kept = []
        for inst in block.instructions:
            if inst.opcode is op.STORE and inst.operands[1] in variables:
                at_end[block, inst.operands[1]] = inst.operands[0]
            elif inst.opcode is op.LOAD and inst.operands[0] in variables:
                if stored := at_end.get((block, inst.operands[0])):
                    changes[inst] = stored
                else:
                    exposed.append((inst, block))
            elif inst not in variables:
                kept.append(inst)
        block.instructions[:] = kept
    return changes, at_end, exposed


def promote(
    function: Function,
    variables: Collection[Alloca],
    default: Callable[[Type], Value],
    forgetting: Collection[Block] = (),
) -> None:
    """Puts variables in registers, with phis only where a value is needed and paths differ.

    No variable carries a value through a block in `forgetting`, so searches for one end there.
    """
    if not variables:
        return
    graph = Graph(function)
    graph.prune()
    allocated: dict[Value, Type] = {each: each.allocated for each in variables}
    changes, at_end, exposed = _remove_accesses(function, allocated)
    at_start: dict[tuple[Block, Value], Value] = {}
    phis: list[tuple[Phi, Block, Value]] = []
    writers: dict[Value, list[Block]] = {}
    for block, variable in at_end:
        writers.setdefault(variable, []).append(block)

    def on_exit(block: Block, variable: Value) -> Value | None:
        """None if it is the value with which the block is entered."""
        stored = at_end.get((block, variable))
        return default(allocated[variable]) if not stored and block in forgetting else stored

    def on_entry(block: Block, variable: Value) -> Value:
        chain = []
        while not (value := at_start.get((block, variable))):
            chain.append(block)
            sources = graph.predecessors[block]
            if len(sources) > 1:
                value = phi = Phi(allocated[variable])
                phi.name, phi.sources = variable.name, list(sources)
                phis.append((phi, block, variable))
                break
            if value := on_exit(sources[0], variable) if sources else default(allocated[variable]):
                break
            block = sources[0]
        for each in chain:
            at_start[each, variable] = value
        return value

    def dominated(block: Block, variable: Value) -> Value | None:
        """The value of a variable's only store, if that dominates the block.

        This ends a search early. It is tried only once the searches have cost more than finding
        the dominators does.
        """
        if len(phis) <= len(graph.order) or len(writers.get(variable, ())) != 1:
            return None
        (writer,) = writers[variable]
        is_before = writer is not block and graph.dominates(writer, block)
        return at_end[writer, variable] if is_before else None

    for load, block in exposed:
        changes[load] = on_entry(block, load.operands[0])
    for phi, block, variable in phis:  # which grows meanwhile
        if not dominated(block, variable):
            phi.operands = [on_exit(b, variable) or on_entry(b, variable) for b in phi.sources]
    # The earlier phis too, or they would be left in cycles that do not look trivial.
    changes |= {phi: value for phi, block, each in phis if (value := dominated(block, each))}
    _drop_trivial([phi for phi, _, _ in phis], changes)
    for phi, block, _ in phis:
        if phi not in changes:
            block.instructions.insert(0, phi)
    replace(function, changes)


def _drop_trivial(phis: list[Phi], changes: dict[Value, Value]) -> None:
    """Adds a change for each phi that has only one value besides itself."""

    def settled(value: Value) -> Value:
        start = value
        while value in changes:
            value = changes[value]
        if start is not value:
            changes[start] = value
        return value

    waiting: dict[Value, dict[Phi, None]] = {}
    pending = dict.fromkeys(phis)
    while pending:
        phi, _ = pending.popitem()
        if phi in changes:
            continue
        values = [value for value in dict.fromkeys(map(settled, phi.operands)) if value is not phi]
        if len(values) == 1 or all(isinstance(value, Undef) for value in values):
            changes[phi] = values[0] if values else Undef(phi.type)
            pending |= waiting.pop(phi, {})
        else:
            for value in values:
                waiting.setdefault(value, {})[phi] = None
