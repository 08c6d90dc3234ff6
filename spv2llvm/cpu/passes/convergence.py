"""Keeps together the invocations that run an operation together.

A vector runs each block once for each iteration of the natural loops around it, with all the lanes
that get there. So the loops decide who takes part in a barrier or a subgroup operation. LLVM's
optimiser does not preserve them: it gives nested loops one header, and moves the code before a
`break` out of its loop. These passes undo the first, and add the tokens that prevent both.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from spv2llvm.cpu.analysis import waiting
from spv2llvm.cpu.analysis.cooperation import is_collective, needs_everyone
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.forms.unit import CANONICAL, LEGAL, REDUCIBLE, TOKENLESS, Unit
from spv2llvm.ir import types
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import i32
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import loop_form
from spv2llvm.ir.transforms.inline import copy_blocks
from spv2llvm.ir.transforms.loop_form import ENTRY_TOKEN, LOOP_TOKEN, funnel, make_reducible
from spv2llvm.ir.transforms.ssa import Allocas
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Block, Function, Inst
from spv2llvm.mapping.opcodes import SCOPE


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


def _separate_loops(function: Function, is_meeting: Callable[[Inst], bool]) -> None:
    """Makes an inner loop of the iterations that skip an operation which everyone must reach.

    Lanes then wait at that operation until the others have left the inner loop.
    """
    changed = any(map(is_meeting, function.each()))
    while changed:
        graph = make_reducible(function)
        meetings = [block for block in graph.order if any(map(is_meeting, block.instructions))]
        changed = any(_separate(graph, loop, meetings) for loop in graph.loops)


@as_pass("separate-loops", CANONICAL)
def separate_loops(unit: Unit) -> None:
    """Gives the iterations that skip a collective operation an inner loop of their own.

    A kernel that has tokens has said which loops are meant.
    """
    source = unit.source
    if source.uses_subgroups and not any(inst.token for inst in source.function.each()):
        _separate_loops(source.function, partial(needs_everyone, is_shader=source.is_shader))


@as_pass("separate-barrier-loops", LEGAL)
def separate_barrier_loops(unit: Unit) -> None:
    """Separates the loops around a barrier that LLVM has given one header."""
    kernel = unit.kernel
    _separate_loops(kernel.function, lambda inst: called(inst) == "jit.barrier" and not inst.token)
    kernel.invalidate()


@as_pass("apply-tokens", CANONICAL, TOKENLESS)
def apply_tokens(unit: Unit) -> None:
    """Removes the input's convergence tokens, having made the loops say what they said."""
    loop_form.apply_tokens(unit.source.function)


@as_pass("keep-releases", REDUCIBLE)
def keep_releases(unit: Unit) -> None:
    """Puts a subgroup barrier after each atomic operation in a loop that waits.

    Lanes can share a lock that is released inside the loop that takes it. Without the barrier's
    token, LLVM would move the release out of that loop, where it waits for all lanes.
    """
    source, scope = unit.source, i32(SCOPE["Subgroup"])
    for block in waiting.waiting_blocks(source.function) if source.uses_subgroups else ():
        original, block.instructions = block.instructions, []
        b = Builder(source.module, block)
        for inst in original:
            b.out.append(inst)
            if waiting.is_atomic(inst):
                source.calls.call(b, "ControlBarrier", VOID, [scope, scope, i32(0)])


@as_pass("add-tokens", REDUCIBLE)
def add_tokens(unit: Unit) -> None:
    """Ties each collective operation to the natural loops that are around it now."""
    if not unit.source.uses_subgroups:
        return
    graph, declare = Graph(unit.source.function), unit.source.module.declare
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
