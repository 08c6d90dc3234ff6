"""Cuts a kernel at its barriers into stages. Each then runs for every vector of a group."""

from __future__ import annotations

from collections.abc import Callable, Collection

from spv2llvm.cpu.analysis.divergence import Flows, dead_ends
from spv2llvm.cpu.forms.addressed import NextStage, Reload, Saved, Spill, remove_dead
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.forms.unit import SIZED, STAGED, Unit
from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import Graph, reverse_postorder
from spv2llvm.ir.instructions import Alloca, Load, Store
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import copy_blocks
from spv2llvm.ir.transforms.loop_form import split_block
from spv2llvm.ir.values import Block, Branch, Function, Inst, Phi, Return, Value

# Recomputing these keeps indices as what they are made of, which saved vectors would hide.
CHEAP = {
    op.ADD, op.SUB, op.MUL, op.SHL, op.LSHR, *op.BITWISE, op.ZEXT, op.SEXT, op.TRUNC, op.ICMP,
    op.SELECT,
}  # fmt: skip
MOST_RECOMPUTED = 16
Supplier = Callable[[Value, dict[Value, Value], list[Inst]], Value]


def _live_in(graph: Graph, resumes: Collection[Block]) -> dict[Value, list[Block]]:
    """For each value, the blocks after barriers at which it is needed."""
    homes: dict[Value, Block] = {i: block for block in graph.order for i in block.instructions}
    places: dict[Value, list[Block]] = {}
    for block in graph.order:
        for inst in block.instructions:
            for at, value in enumerate(inst.operands):
                if value in homes:
                    place = inst.sources[at] if isinstance(inst, Phi) else block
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
            uses += [(phi, phi.sources.index(block)) for phi in successor.phis]
        for inst, at in uses:
            if inst.operands[at] in values and inst.operands[at] not in own:
                inst.operands[at] = supply(inst.operands[at], made, added)
        block.instructions[start:start] = added


def _recompute(graph: Graph, resumes: Collection[Block], varying: set[Value]) -> None:
    """What can be had from the position and from values that all lanes share is not saved."""
    costs: dict[Value, int] = {}
    cheap = [inst for block in graph.order for inst in block.instructions if inst.opcode in CHEAP]
    for inst in cheap:
        leaves = [v for v in inst.operands if isinstance(v, Inst) and v not in costs]
        cost = 1 + sum(costs.get(operand, 0) for operand in inst.operands)
        is_worthwhile = cost <= MOST_RECOMPUTED and (inst in varying or not leaves)
        if is_worthwhile and varying.isdisjoint(leaves):
            costs[inst] = cost
    definitions = {inst: list(inst.operands) for inst in costs}

    def supply(value: Value, made: dict[Value, Value], added: list[Inst]) -> Value:
        if isinstance(value, Inst) and value in costs and value not in made:
            operands = [supply(operand, made, added) for operand in definitions[value]]
            made[value] = twin = value.like(value.type, operands, value.flags)
            added.append(twin)
            if value in varying:
                varying.add(twin)
        return made.get(value, value)

    _redirect_uses(graph, costs.keys() & _live_in(graph, resumes).keys(), supply)


def _cut(function: Function, varying: set[Value]) -> list[Function]:
    """Stage 0 starts the kernel. A stage ends with its `Spill`s and a `NextStage`."""
    resumes: dict[Block, Block] = {}  # by the block after each barrier, the one that it ends
    for block in function.blocks:  # which grows meanwhile
        names = [called(inst) for inst in block.instructions]
        if "jit.barrier" in names:
            resumes[split_block(block, names.index("jit.barrier") + 1)] = block
    graph = Graph(function)
    _recompute(graph, resumes, varying)
    remove_dead(function)
    live = _live_in(graph, resumes)
    saved = {
        value: Saved(number, value.type, value in varying) for number, value in enumerate(live)
    }
    allocas = {value: Alloca(value.type) for value in live}

    def supply(value: Value, made: dict[Value, Value], added: list[Inst]) -> Value:
        if value not in made:
            added.append(Load(value.type, allocas[value]))
            made[value] = added[-1]
        return made[value]

    _redirect_uses(graph, live, supply)
    for block in graph.order:
        block.instructions[-1:-1] = [Store(i, allocas[i]) for i in block.instructions if i in live]
    end = next((block for block in graph.order if isinstance(block.terminator, Return)), None)
    if not end:
        end = function.append_basic_block()
        end.instructions.append(Return())
    starts = [function.blocks[0]]
    for number, (resume, before) in enumerate(resumes.items(), 1):
        leaving, entering = list[Inst](), function.append_basic_block()
        for value in [value for value in live if resume in live[value]]:
            load = Load(value.type, allocas[value])
            reload = Reload(saved[value])
            leaving += [load, Spill(load, saved[value])]
            entering.instructions += [reload, Store(reload, allocas[value])]
        entering.instructions.append(Branch([resume]))
        leaving += [NextStage(number), Branch([end])]
        before.instructions[-1:] = leaving
        starts.append(entering)
    return [_stage(start, set(allocas.values())) for start in starts]


def _is_saved_already(inst: Inst) -> bool:
    """Whether it spills a value to the place that it was reloaded from."""
    if not isinstance(inst, Spill):
        return False
    (value,) = inst.operands
    return isinstance(value, Reload) and value.saved == inst.saved


def _stage(start: Block, allocas: set[Alloca]) -> Function:
    whole = start.parent
    stage = Function(whole.parent, whole.ftype, "stage")
    stage.args = whole.args
    blocks = set(copy_blocks(reverse_postorder(start), stage, {}))
    for phi in [phi for block in stage.blocks for phi in block.phis]:
        phi.set_incoming(pair for pair in phi.incoming if pair[1] in blocks)
    ssa.promote(stage, allocas, constants.zero)
    for block in stage.blocks:
        block.instructions[:] = [i for i in block.instructions if not _is_saved_already(i)]
    remove_dead(stage)
    return stage


@as_pass("split-barriers", SIZED, STAGED)
def split_barriers(unit: Unit) -> None:
    """Cuts the kernel at its barriers into stages, which save what later ones need.

    One vector needs no stages, unless it may trap: in a stage, the lanes that are on their way to a
    trap get there before the barrier that they miss fails.
    """
    kernel, whole = unit.kernel, unit.kernel.function
    if not any(called(inst) == "jit.barrier" for inst in whole.each()):
        return
    if kernel.vectors > 1 or (kernel.description.group and dead_ends(kernel.graph())):
        (flow,) = kernel.analysis(Flows).stages
        kernel.stages = _cut(whole, flow.varying)
        del kernel.module.globals[whole.name]
        kernel.normalise()
