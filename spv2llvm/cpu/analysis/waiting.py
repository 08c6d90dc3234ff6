"""Finds loops in which an invocation waits for another one: locks, flags and tickets.

The lanes of a vector cannot wait for each other. So a kernel with such a loop runs one work-group
after another, and one invocation at a time unless it uses subgroups.
"""

from __future__ import annotations

from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.instructions import Access, AtomicRMW, Store, callee_name
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Block, Function, Inst, Value
from spv2llvm.mapping import facts
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.storage import SPACE

OWN_SPACES = {SPACE["Function"], SPACE["Private"]}
COUNTING = {"add", "sub", "AtomicIAdd", "AtomicISub", "AtomicIIncrement", "AtomicIDecrement"}


def is_atomic(inst: Inst) -> bool:
    if isinstance(inst, Access):
        return bool(inst.ordering)
    return name_of(inst) in facts.ATOMIC and bool(inst.operands)


def _is_load(inst: Inst) -> bool:
    return inst.opcode is op.LOAD or (name_of(inst) == "Load" and bool(inst.operands))


def _is_own(pointer: Value) -> bool:
    """Whether it leads to memory that only this invocation sees."""
    while pointer.opcode in (op.GEP, op.ADDRSPACECAST):
        pointer = pointer.operands[0]
    return pointer.type.addrspace in OWN_SPACES


def _counts(atomic: Inst) -> bool:
    """Whether it draws the next number from a counter, as a work queue does."""
    if isinstance(atomic, AtomicRMW):
        return atomic.operation in COUNTING and atomic.operands[1].known != 0
    return name_of(atomic) in COUNTING and all(each.known != 0 for each in atomic.operands[3:])


def _polls(insts: list[Inst]) -> set[Value]:
    """Those of a loop's instructions that can see what others write while it runs."""
    names = set(map(name_of, insts))
    has_fence = "MemoryBarrier" in names or any(inst.opcode is op.FENCE for inst in insts)
    rereads = has_fence and not any(name in facts.SCOPED for name in names)
    atomics = [inst for inst in insts if is_atomic(inst) and inst.type is not VOID]
    found: set[Value] = set()
    for inst in atomics:
        is_undone = sum(each.operands[0] is inst.operands[0] for each in atomics) > 1
        if is_undone or not _counts(inst):
            found.add(inst)
    for inst in insts:
        if _is_load(inst) and not _is_own(inst.operands[0]):
            if rereads or inst.opcode is op.CALL or "volatile" in inst.flags:
                found.add(inst)
        elif name_of(inst) == "ImageRead" and (rereads or "_volatile" in callee_name(inst)):
            found.add(inst)
    return found


def _waits(graph: Graph, loop: Loop, blocks: list[Block]) -> bool:
    """Whether the moment at which the loop ends depends on a poll."""
    homes: dict[Value, Block] = {i: block for block in blocks for i in block.instructions}
    insts = [inst for block in blocks for inst in block.instructions]
    polls = _polls(insts)
    if not polls:
        return False
    # Whatever depends on the path through the body is taken to depend on all of these.
    choices = [block.instructions[-1] for block in blocks]
    choices += [inst for inst in insts if isinstance(inst, Store) and _is_own(inst.pointer)]
    pending: list[Value] = []
    for block in blocks:
        if not all(graph.inside(target, loop) for target in block.successors):
            always_runs = all(graph.dominates(block, latch) for latch in loop.latches)
            pending += [block.instructions[-1]] if always_runs else choices
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, Inst) and value in homes and value not in seen:
            seen.add(value)
            pending += value.operands
            is_carried = homes[value] is loop.header and len(loop.latches) == 1
            is_merge = value.opcode is op.PHI and not is_carried
            if is_merge or (_is_load(value) and _is_own(value.operands[0])):
                pending += choices
                choices = []
    return not polls.isdisjoint(seen)


def waiting_blocks(function: Function) -> list[Block]:
    """The blocks of the loops that wait. The function must be reducible."""
    graph = Graph(function)
    members: dict[Loop, list[Block]] = {loop: [] for loop in graph.loops}
    for block in graph.order:
        loop = graph.loop_of.get(block)
        while loop:
            members[loop].append(block)
            loop = loop.parent
    found = [blocks for loop, blocks in members.items() if _waits(graph, loop, blocks)]
    return list(dict.fromkeys(block for blocks in found for block in blocks))
