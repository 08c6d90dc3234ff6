"""Keeps together the invocations that run an operation together.

A vector runs each block once for each iteration of the natural loops around it, with all the lanes
that get there. So the loops decide who takes part in a barrier or a subgroup operation. LLVM's
optimiser does not preserve them: it gives nested loops one header, and moves the code before a
`break` out of its loop. These passes undo the first, and add the tokens that prevent both.
"""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.ir import types
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.transforms.inline import copy_blocks
from spv2llvm.ir.transforms.loop_form import ENTRY_TOKEN, LOOP_TOKEN, funnel, make_reducible
from spv2llvm.ir.transforms.ssa import Allocas
from spv2llvm.ir.values import Block, Function, Inst
from spv2llvm.mapping import calls
from spv2llvm.mapping.opcodes import SCOPE
from spv2llvm.spirv.grammar import table

# Instructions in which invocations work together, by how their names start.
SCOPED = ("Group", "ControlBarrier")  # their first operand says which invocations
IN_SUBGROUPS = ("Subgroup", "glsl_InterpolateAtOffset")
BIAS = table("ImageOperands")["Bias"]

Test = Callable[[Inst], bool]


def is_subgroup_operation(inst: Inst) -> bool:
    """Whether it involves the other invocations of its subgroup or its quad."""
    name = calls.name_of(inst)
    if name.startswith(SCOPED):
        return "NonUniform" in name or inst.operands[0].known != SCOPE["Workgroup"]
    if name.startswith("Image") and name.endswith("Gather"):  # a bias needs derivatives
        return any((mask.known or 0) & BIAS for mask in inst.operands[3:4])
    return name.startswith(IN_SUBGROUPS) or bool(calls.ACROSS_LANES.fullmatch(name))


def is_collective(inst: Inst) -> bool:
    """Whether it involves any other invocations."""
    return calls.name_of(inst).startswith(SCOPED) or is_subgroup_operation(inst)


def needs_everyone(inst: Inst, is_shader: bool) -> bool:
    """Whether all the invocations of its scope must reach it, and not just the active ones."""
    name = calls.name_of(inst)
    if not name.startswith(SCOPED) or "NonUniform" in name:
        return False
    return not is_shader or inst.operands[0].known == SCOPE["Workgroup"]


def _after_meeting(graph: Graph, loop: Loop, meetings: list[Block]) -> set[Block]:
    """The blocks that can run after one of these, within one iteration of the loop."""
    found: set[Block] = set()
    pending = [block for block in meetings if graph.inside(block, loop)]
    while pending:
        block = pending.pop()
        if block not in found:
            found.add(block)
            targets = [each for each in block.successors if each is not loop.header]
            pending += [each for each in targets if graph.inside(each, loop)]
    return found


def _unshare_latch(graph: Graph, latch: Block, sources: list[Block]) -> Block:
    """Gives these predecessors a copy of a latch that only goes back to its header."""
    function, (header,) = graph.function, latch.successors
    allocas = Allocas(function)
    allocas.demote_phis(header)
    allocas.demote_phis(latch)
    (twin,) = copy_blocks([latch], function, {})
    for source in sources:
        source.retarget(latch, twin)
    allocas.promote()
    return twin


def _separate(graph: Graph, loop: Loop, meetings: list[Block]) -> bool:
    """Whether the loop had ways back to its header both with and without a meeting."""
    late = _after_meeting(graph, loop, meetings)
    inner = [latch for latch in loop.latches if latch not in late]
    for latch in loop.latches:
        is_shared = latch in late and latch not in meetings and len(latch.successors) == 1
        early = [source for source in graph.predecessors[latch] if source not in late]
        if is_shared and early and not inner:
            inner = [_unshare_latch(graph, latch, early)]
    if not (late and inner):
        return False
    funnel([each for each in graph.predecessors[loop.header] if each not in inner], loop.header)
    return True


def separate_loops(function: Function, is_meeting: Test) -> None:
    """Makes an inner loop of the iterations that skip an operation which everyone must reach.

    Lanes then wait at that operation until the others have left the inner loop.
    """
    changed = any(map(is_meeting, function.each()))
    while changed:
        graph = make_reducible(function)
        meetings = [block for block in graph.order if any(map(is_meeting, block.instructions))]
        changed = any(_separate(graph, loop, meetings) for loop in graph.loops)


def add_tokens(function: Function) -> None:
    """Ties each collective operation to the natural loops that are around it now."""
    graph, declare = make_reducible(function), function.parent.declare
    users = [(i, block) for block in graph.order for i in block.instructions if is_collective(i)]
    if not any(block in graph.loop_of for _, block in users):
        return
    needed: set[Loop] = set()
    for _, block in users:
        loop = graph.loop_of.get(block)
        while loop and loop not in needed:
            needed.add(loop)
            loop = loop.parent

    def new_token(block: Block, name: str, outer: Inst | None) -> Inst:
        token = Call(declare(name, types.function(types.TOKEN, [])), [])
        token.token = outer
        block.instructions.insert(len(block.phis), token)
        return token

    tokens: dict[Loop | None, Inst] = {None: new_token(graph.order[0], ENTRY_TOKEN, None)}
    for loop in graph.loops:
        if loop in needed:
            tokens[loop] = new_token(loop.header, LOOP_TOKEN, tokens[loop.parent])
    for inst, block in users:
        inst.token = tokens[graph.loop_of.get(block)]
