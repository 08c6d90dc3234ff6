"""Rebuilding a function, instruction by instruction."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.errors import Error, located
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import Aggregate, Expression, Poison, i32
from spv2llvm.ir.instructions import InsertElement, InsertValue
from spv2llvm.ir.text.printer import describe
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Function, Global, Inst, Phi, Value


def rewrite(function: Function, b: Builder, rule: Callable[[Inst], Value | None]) -> None:
    """Gives each instruction to a rule, after those that it uses, with `b` at its place.

    The rule returns the instruction to keep it. Otherwise it emits what takes its place, which may
    branch, and returns the result, if there is one.
    """
    graph, changes = Graph(function), dict[Value, Value]()
    graph.prune()
    for block in graph.order:
        original, block.instructions = block.instructions, []
        b.move(block)
        for inst in original:
            b.location = {"dbg": inst.metadata["dbg"]} if "dbg" in inst.metadata else {}
            inst.operands = [changes.get(each, each) for each in inst.operands]
            try:
                made = rule(inst)
            except Error as error:
                raise located(error, f"in {function.ref}: `{describe(inst)}`") from None
            if made is inst:
                b.out.append(inst)
            elif made:
                changes[inst] = made
        for successor in b.block.successors if b.block is not block else ():
            successor.rename_predecessor(block, b.block)
    b.location = {}
    ssa.replace(function, changes)


def holds_address(constant: Value) -> bool:
    return isinstance(constant, (Expression, Global)) or any(map(holds_address, constant.operands))


def _computed(value: Value, out: list[Inst]) -> Value:
    if isinstance(value, Expression):
        operands = [_computed(each, out) for each in value.operands]
        out.append(value.inst.like(value.type, operands, value.inst.flags))
        return out[-1]
    if not (isinstance(value, Aggregate) and holds_address(value)):
        return value
    made: Value = Poison(value.type)
    for at, part in enumerate([_computed(each, out) for each in value.operands]):
        is_vector = value.type.lanes > 0
        made = InsertElement(made, part, i32(at)) if is_vector else InsertValue(made, part, (at,))
        out.append(made)
    return made


def expand_constants(function: Function) -> None:
    """Turns constant expressions into instructions, so that a global is only ever an operand."""
    for block in function.blocks:
        original, block.instructions = block.instructions, []
        for inst in original:
            if not isinstance(inst, Phi):
                inst.operands = [_computed(each, block.instructions) for each in inst.operands]
            block.instructions.append(inst)
    for phi in [phi for block in function.blocks for phi in block.phis]:
        for at, source in enumerate(phi.sources):
            needed: list[Inst] = []
            phi.operands[at] = _computed(phi.operands[at], needed)
            source.instructions[-1:-1] = needed
