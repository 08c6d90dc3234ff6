"""Asks LLVM to unroll the loops whose iterations can be counted."""

from __future__ import annotations

from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.forms.unit import SCALAR, Unit
from spv2llvm.ir import fold
from spv2llvm.ir.analysis.cfg import Graph, Loop
from spv2llvm.ir.instructions import Alloca, Call, Gep, Load
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.types import I1
from spv2llvm.ir.values import Block, Branch, Inst, Node, Phi, Value, Variable

MOST_ITERATIONS = 64
BARRIER_SIZE = 60  # instructions: the loop and the saved values of the stage that it starts


def _evaluate(value: Value, known: dict[Value, Value], depth: int = 4) -> Value | None:
    if value.is_constant or value in known:
        return known.get(value, value)
    if not depth or not isinstance(value, Inst) or isinstance(value, (Phi, Call, Load)):
        return None
    operands = [_evaluate(operand, known, depth - 1) for operand in value.operands]
    found = [operand for operand in operands if operand]
    return fold.simplify(value, value.type, found) if all(operands) else None


def _first_values(graph: Graph, loop: Loop | None) -> dict[Value, Value]:
    if not loop:
        return {}
    outer = _first_values(graph, loop.parent)
    found: dict[Value, Value] = {}
    for phi in [phi for phi in loop.header.phis if len(phi.operands) == 2]:
        start = _evaluate(phi.operands[graph.inside(phi.sources[0], loop)], outer)
        if start:
            found[phi] = start
    return found


def _iterations(graph: Graph, loop: Loop, blocks: list[Block]) -> int | None:
    """By running the loop's counters, if they start from constants. One that starts from an outer
    loop's counter is run for that loop's first iteration.
    """
    tests = [
        block.terminator
        for block in blocks
        if len(block.successors) == 2 and not all(graph.inside(s, loop) for s in block.successors)
    ]
    phis = [phi for phi in loop.header.phis if phi.type.kind == "int" and len(phi.operands) == 2]
    outer = {phi: int(graph.inside(phi.sources[0], loop)) for phi in phis}
    known = _first_values(graph, loop)
    for iteration in range(MOST_ITERATIONS + 1 if known else 0):
        outcomes = [(test, _evaluate(test.operands[0], known)) for test in tests]
        decided = [(test, each.known) for test, each in outcomes if each and each.type is I1]
        if any(not graph.inside(test.targets[not taken], loop) for test, taken in decided):
            return iteration + 1
        if not decided:
            break
        following = {
            phi: _evaluate(phi.operands[1 - outer[phi]], known) for phi in phis if phi in known
        }
        known = {phi: value for phi, value in following.items() if value}
    return None


def _indexes_variable(inst: Inst) -> bool:
    """Whether it is an address in a variable or a table, at an offset that is not constant."""
    pointer: Value = inst
    is_constant = True
    while isinstance(pointer, Gep):
        is_constant &= pointer.operands[1].is_constant
        pointer = pointer.operands[0]
    return not is_constant and isinstance(pointer, (Alloca, Variable))


def _request(loop: Loop, unrolling: str) -> None:
    module = loop.header.parent.parent
    node = Node(module)
    node.operands = [node, module.node(f"llvm.loop.unroll.{unrolling}")]
    for latch in loop.latches:
        latch.terminator.set_metadata("llvm.loop", node)


@as_pass("request-unrolling", SCALAR)
def request_unrolling(unit: Unit) -> None:
    """Marks the loops that LLVM should unroll fully.

    LLVM's own threshold is for scalar code, where a loop's control costs little.
    """
    kernel = unit.kernel
    graph, target = kernel.graph(), kernel.target
    if kernel.description.is_quick:
        for loop in graph.loops:
            _request(loop, "disable")
        return
    sizes: dict[Loop, int] = {}
    touches_array: dict[Loop, bool] = {}
    for loop in reversed(graph.loops):
        blocks = [block for block in graph.order if graph.loop_of.get(block) is loop]
        insts = [inst for block in blocks for inst in block.instructions]
        inner = [each for each in sizes if each.parent is loop]
        own = sum(not isinstance(inst, (Branch, Phi)) for inst in insts)
        own += BARRIER_SIZE * sum(called(inst) == "jit.barrier" for inst in insts)
        sizes[loop] = own + sum(sizes[each] for each in inner)
        touches_array[loop] = any(touches_array[each] for each in inner) or any(
            map(_indexes_variable, insts)
        )
        budget = target.unrolled_array_loop if touches_array[loop] else target.unrolled_loop
        iterations = _iterations(graph, loop, blocks)
        if iterations and iterations * sizes[loop] <= budget:
            sizes[loop] *= iterations
            _request(loop, "full")
