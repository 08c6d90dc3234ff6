"""Checks what every form of the IR must satisfy. A failure is a bug in the pass that ran last."""

from __future__ import annotations

from spv2llvm.ir import instructions as shapes
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.text.printer import describe
from spv2llvm.ir.types import I1
from spv2llvm.ir.values import Block, Branch, Function, Inst, Phi, Terminator, Value


class VerifierError(Exception):
    """The IR is not in the form that it should be. This is our bug, never the user's."""


def require(holds: bool, inst: Inst, problem: str) -> None:
    if not holds:
        raise VerifierError(f"`{describe(inst)}`: {problem}")


def _layout(block: Block) -> None:
    if not block.is_terminated:
        raise VerifierError("a block has no terminator")
    for inst in block.instructions[len(block.phis) : -1]:
        require(not isinstance(inst, (Phi, Terminator)), inst, "it is in the middle of its block")


def _types(inst: Inst) -> None:
    found = [operand.type for operand in inst.operands]
    if isinstance(inst, (shapes.Binary, shapes.Unary, Phi)):
        require(all(each is inst.type for each in found), inst, "an operand has another type")
    elif isinstance(inst, shapes.Compare):
        require(found[0] is found[1], inst, "its operands differ in type")
    elif isinstance(inst, shapes.Select):
        fits = found[0].scalar is I1 and found[1] is found[2] is inst.type
        require(fits, inst, "its operands have the wrong types")
    elif isinstance(inst, Branch):
        require(found in ([], [I1]), inst, "its condition is no i1")
    elif isinstance(inst, shapes.Access):
        require(inst.pointer.type.kind == "pointer", inst, "its address is no pointer")


def verify_function(function: Function) -> None:
    """Blocks are well-formed, phis match their predecessors, and definitions dominate their uses.

    Only the blocks that can be reached are looked at.
    """
    for block in function.blocks:
        _layout(block)
    graph, own = Graph(function), set(function.blocks)
    places: dict[Value, tuple[Block, int]] = {
        inst: (block, at) for block in graph.order for at, inst in enumerate(block.instructions)
    }

    def reaches(value: Value, block: Block, at: int) -> bool:
        if not isinstance(value, Inst):
            return True
        if value not in places:
            return False
        home, position = places[value]
        return position < at if home is block else graph.dominates(home, block)

    for block in graph.order:
        require(own.issuperset(block.successors), block.terminator, "it leaves its function")
        for at, inst in enumerate(block.instructions):
            _types(inst)
            if isinstance(inst, Phi):
                live = [(value, each) for value, each in inst.incoming if each in graph.index]
                sources = sorted(graph.index[each] for _, each in live)
                wanted = sorted(graph.index[each] for each in graph.predecessors[block])
                require(sources == wanted, inst, "its sources are not its block's predecessors")
                is_defined = all(reaches(v, each, len(each.instructions)) for v, each in live)
            else:
                is_defined = all(reaches(value, block, at) for value in inst.operands)
            require(is_defined, inst, "an operand's definition does not dominate it")


def verify_loop_form(function: Function) -> None:
    """What `loop_form.normalise` promises."""
    verify_function(function)
    graph = Graph(function)
    for source, target in graph.retreating():
        require(graph.dominates(target, source), source.terminator, "it closes an irreducible loop")
    for loop in graph.loops:
        is_simple = len(graph.predecessors[loop.header]) == 2 and len(loop.latches) == 1
        require(is_simple, loop.header.terminator, "its loop lacks one preheader and one latch")
    loops: dict[Value, Block] = {i: b for b in graph.loop_of for i in b.instructions}
    for block in graph.order:
        for inst in block.instructions:
            users = inst.sources if isinstance(inst, Phi) else [block] * len(inst.operands)
            for value, user in zip(inst.operands, users):
                stays = value not in loops or graph.inside(user, graph.loop_of[loops[value]])
                require(stays, inst, "an operand leaves its loop without a phi")
