"""What structured loops say beyond the control-flow graph: unrolling, and who runs together.

In `while (true) { if (c) { subgroupAdd(x); break; } }` the add is outside LLVM's natural loop, yet
runs once for each iteration, with that iteration's invocations. Convergence tokens say so.
"""

from __future__ import annotations

from collections.abc import Mapping

from spv2llvm.ir import types
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import Call, Compare
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.loop_form import ENTRY_TOKEN, LOOP_TOKEN, SIDE_EFFECT, guard, pin
from spv2llvm.ir.values import Block, Function, Inst, Node, Value
from spv2llvm.mapping import facts, opcodes
from spv2llvm.mapping.calls import Calls, builtin
from spv2llvm.mapping.loop_controls import Property

EQUALITIES = {"eq": "IEqual", "ne": "INotEqual"}
Loops = Mapping[Block, tuple[Block, list[Property]]]  # by header: the merge block, and the controls


def mark_unrolling(function: Function, loops: Loops) -> None:
    """Puts each loop's controls on its back edges, as `llvm.loop` metadata."""
    module = function.parent
    graph = Graph(function) if any(hints for _, hints in loops.values()) else None
    for header, (_, hints) in loops.items():
        if graph and hints and header in graph.index:
            node = Node(module)
            node.operands = [node, *(module.node(*hint) for hint in hints)]
            for latch in graph.predecessors[header]:
                if graph.dominates(header, latch):
                    latch.instructions[-1].set_metadata("llvm.loop", node)


def _is_convergent(inst: Inst) -> bool:
    return isinstance(inst, Call) and "convergent" in inst.callee.attributes


def _needs_token(call: Inst) -> bool:
    """Whether it matters which invocations run it together."""
    found = builtin(call)
    if not found or "Image" in found.name:
        return False
    if found.name == "ControlBarrier":  # a work-group's is reached by all, or by none
        return bool(call.operands[0].known != opcodes.SCOPE["Workgroup"])
    return "uniform" in found.postfixes or found.name in facts.ACROSS_LANES


def _hidden_equalities(block: Block, calls: Calls) -> dict[Value, Inst]:
    """A call for each `a == b`.

    Where it holds, LLVM would use either value for the other, though only one may be uniform.
    """
    b = Builder(block.parent.parent)
    hidden: dict[Value, Inst] = {}
    for inst in block.instructions:
        if not isinstance(inst, Compare) or inst.predicate not in EQUALITIES:
            continue
        if all(v.type.width > 1 and not v.is_constant for v in inst.operands):
            b.location = inst.metadata
            hidden[inst] = calls.call(b, EQUALITIES[inst.predicate], inst.type, inst.operands)
    return hidden


def mark_convergence(calls: Calls, bodies: Mapping[Function, Loops]) -> None:
    """Marks the callers of convergent functions as convergent, and adds tokens if loops need them.

    A function must have tokens on all its convergent calls or on none, also after inlining, so
    either the whole module gets them or no part does.
    """
    callers: dict[Function, list[Function]] = {}
    across_lanes = False
    for function in bodies:
        for inst in function.each():
            if isinstance(inst, Call):
                callers.setdefault(inst.callee, []).append(function)
                across_lanes |= _needs_token(inst)
    pending = [callee for callee in callers if "convergent" in callee.attributes]
    while pending:
        for caller in callers.get(pending.pop(), ()):
            if "convergent" not in caller.attributes:
                caller.attributes.add("convergent")
                pending.append(caller)
    if across_lanes and any(bodies.values()):
        for function, loops in bodies.items():
            if "convergent" in function.attributes:
                _add_tokens(function, loops, calls)


def _token(block: Block, name: str, outer: Inst | None) -> Inst:
    """Adds a token at the top of a block.

    A loop's token also gets a use with a side effect, as inlining drops the one that `pin` adds.
    """
    declare, at = block.parent.parent.declare, len(block.phis)
    token = Call(declare(name, types.function(types.TOKEN, [])), [])
    token.token = outer
    block.instructions.insert(at, token)
    pin(token, block)
    if outer:
        effect = declare(SIDE_EFFECT, types.function(types.VOID, []))
        block.instructions.insert(at + 2, anchor := Call(effect, []))
        anchor.token = token
    return token


def _add_tokens(function: Function, loops: Loops, built_ins: Calls) -> None:
    graph = Graph(function)
    graph.prune()
    calls = {block: list(filter(_is_convergent, block.instructions)) for block in graph.order}
    merges = {merge: header for header, (merge, _) in loops.items()}
    inside: dict[Block, Block | None] = {}  # the header of the innermost loop construct
    outer: dict[Block, Block | None] = {}
    for block in graph.order:
        header = inside.get(graph.idom[block])
        if merges.get(block) in outer:
            header = outer[merges[block]]
        if block in loops:
            outer[block], header = header, block
        inside[block] = header
    needed: set[Block] = set()
    for block in graph.order:
        header = inside[block] if calls[block] else None
        while header and header not in needed:
            needed.add(header)
            header = outer[header]
    tokens: dict[Block | None, Inst] = {None: _token(function.blocks[0], ENTRY_TOKEN, None)}
    hidden: dict[Value, Inst] = {}
    for block in graph.order:
        if block in needed:
            tokens[block] = _token(block, LOOP_TOKEN, tokens[outer[block]])
        for call in calls[block]:
            call.token = tokens[inside[block]]
        if inside[block] in needed:
            hidden |= _hidden_equalities(block, built_ins)
    ssa.substitute(function, hidden)
    for header in [block for block in graph.order if block in needed]:
        guard(graph, header)
