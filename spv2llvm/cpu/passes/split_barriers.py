"""Cuts a kernel at its barriers into stages. Each then runs for every vector of a group."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from spv2llvm.cpu.flat import operation
from spv2llvm.cpu.passes.lower_memory import remove_dead
from spv2llvm.ir import constants, types
from spv2llvm.ir.analysis.cfg import Graph, reverse_postorder
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import copy_blocks
from spv2llvm.ir.transforms.loop_form import split_block
from spv2llvm.ir.types import PTR, VOID, Type
from spv2llvm.ir.values import Block, Function, Inst, Value

# Recomputing these keeps indices as what they are made of, which saved vectors would hide.
CHEAP = {
    "add", "sub", "mul", "shl", "lshr", "and", "or", "xor", "zext", "sext", "trunc", "icmp",
    "select",
}  # fmt: skip
MOST_RECOMPUTED = 16
Supplier = Callable[[Value, dict[Value, Value], list[Inst]], Value]


class Saved(NamedTuple):
    """A value that each vector keeps across a barrier."""

    number: int
    type: Type
    varies: bool


def _live_in(graph: Graph, resumes: Collection[Block]) -> dict[Value, list[Block]]:
    """For each value, the blocks after barriers at which it is needed."""
    homes: dict[Value, Block] = {i: block for block in graph.order for i in block.instructions}
    places: dict[Value, list[Block]] = {}
    for inst, block in homes.items():
        for at, value in enumerate(inst.operands):
            if value in homes:
                place = inst.detail[at] if inst.opname == "phi" else block
                places.setdefault(value, []).append(place)
    found = {}
    for value, pending in places.items():
        seen = {homes[value]}
        while pending:
            block = pending.pop()
            if block not in seen:
                seen.add(block)
                pending += graph.predecessors[block]
        if crossed := [block for block in resumes if block in seen and block is not homes[value]]:
            found[value] = crossed
    return found


def _redirect_uses(graph: Graph, values: Collection[Value], supply: Supplier) -> None:
    """A use outside the block that defines the value gets what `supply` puts in its own block."""
    for block in graph.order:
        own, start = set(block.instructions), len(block.phis)
        made: dict[Value, Value] = {}
        added: list[Inst] = []
        uses = [
            (inst, at) for inst in block.instructions[start:] for at in range(len(inst.operands))
        ]
        for successor in dict.fromkeys(block.successors):
            uses += [(phi, phi.detail.index(block)) for phi in successor.phis]
        for inst, at in uses:
            if inst.operands[at] in values and inst.operands[at] not in own:
                inst.operands[at] = supply(inst.operands[at], made, added)
        block.instructions[start:start] = added


def _recompute(graph: Graph, resumes: Collection[Block], varying: set[Value]) -> None:
    """What can be had from the position and from values that all lanes share is not saved."""
    costs: dict[Value, int] = {}
    cheap = [inst for block in graph.order for inst in block.instructions if inst.opname in CHEAP]
    for inst in cheap:
        leaves = [v for v in inst.operands if isinstance(v, Inst) and v not in costs]
        cost = 1 + sum(costs.get(operand, 0) for operand in inst.operands)
        is_worthwhile = cost <= MOST_RECOMPUTED and (inst in varying or not leaves)
        if is_worthwhile and varying.isdisjoint(leaves):
            costs[inst] = cost
    definitions = {inst: list(inst.operands) for inst in costs}

    def supply(value: Value, made: dict[Value, Value], added: list[Inst]) -> Value:
        if value in costs and value not in made:
            operands = [supply(operand, made, added) for operand in definitions[value]]
            made[value] = twin = Inst(value.opname, value.type, operands, value.detail, value.flags)
            added.append(twin)
            if value in varying:
                varying.add(twin)
        return made.get(value, value)

    _redirect_uses(graph, costs.keys() & _live_in(graph, resumes).keys(), supply)


def cut(function: Function, varying: set[Value]) -> list[Function]:
    """Stage 0 starts the kernel. A stage ends with `spill`s; the last names the next stage."""
    resumes: dict[Block, Block] = {}  # by the block after each barrier, the one that it ends
    for block in function.blocks:  # which grows meanwhile
        names = [operation(inst) for inst in block.instructions]
        if "jit.barrier" in names:
            resumes[split_block(block, names.index("jit.barrier") + 1)] = block
    graph = Graph(function)
    _recompute(graph, resumes, varying)
    remove_dead(function)
    live = _live_in(graph, resumes)
    saved = {
        value: Saved(number, value.type, value in varying) for number, value in enumerate(live)
    }
    slots = {value: Inst("alloca", PTR, [], value.type) for value in live}

    def supply(value: Value, made: dict[Value, Value], added: list[Inst]) -> Value:
        if value not in made:
            added.append(Inst("load", value.type, [slots[value]]))
            made[value] = added[-1]
        return made[value]

    _redirect_uses(graph, live, supply)
    for block in graph.order:
        block.instructions[-1:-1] = [
            Inst("store", VOID, [i, slots[i]]) for i in block.instructions if i in live
        ]
    end = next((block for block in graph.order if block.instructions[-1].opname == "ret"), None)
    if not end:
        end = function.append_basic_block()
        end.instructions.append(Inst("ret", VOID, []))
    starts = [function.blocks[0]]
    for number, (resume, before) in enumerate(resumes.items(), 1):
        leaving, entering = [], function.append_basic_block()
        for value in [value for value in live if resume in live[value]]:
            load = Inst("load", value.type, [slots[value]])
            reload = Inst("reload", value.type, [], saved[value])
            leaving += [load, Inst("spill", VOID, [load], saved[value])]
            entering.instructions += [reload, Inst("store", VOID, [reload, slots[value]])]
        entering.instructions.append(Inst("br", VOID, [], [resume]))
        leaving += [Inst("spill", VOID, [constants.i32(number)]), Inst("br", VOID, [], [end])]
        before.instructions[-1:] = leaving
        starts.append(entering)
    return [_stage(start, set(slots.values())) for start in starts]


def next_stages(stage: Function) -> list[int]:
    spills = [inst for inst in stage.each() if inst.opname == "spill" and not inst.detail]
    return sorted({inst.operands[0].known or 0 for inst in spills})


def _stage(start: Block, slots: set[Value]) -> Function:
    stage = Function(start.parent.parent, types.function(VOID, []), "stage")
    blocks = set(copy_blocks(reverse_postorder(start), stage, {}))
    for phi in [phi for block in stage.blocks for phi in block.phis]:
        phi.operands = [
            value for value, source in zip(phi.operands, phi.detail) if source in blocks
        ]
        phi.detail = [source for source in phi.detail if source in blocks]
    ssa.promote(stage, slots, constants.zero)
    for block in stage.blocks:
        block.instructions[:] = [
            inst
            for inst in block.instructions
            if inst.opname != "spill"
            or inst.operands[0].opname != "reload"
            or inst.operands[0].detail != inst.detail
        ]
    remove_dead(stage)
    return stage
