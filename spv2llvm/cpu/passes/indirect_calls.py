"""Turns each call through a pointer into a choice among the functions that it can reach.

Every call is inlined, so a function has no address. Where a module takes one, it gets a number.
"""

from __future__ import annotations

from spv2llvm.cpu.forms.source import STRAY_CALL
from spv2llvm.cpu.forms.unit import DIRECT, LLVM, Unit
from spv2llvm.ir import constants, op
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import Aggregate, Expression
from spv2llvm.ir.instructions import Cast, IndirectCall
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.transforms.loop_form import split_block
from spv2llvm.ir.types import I64, VOID
from spv2llvm.ir.values import Block, Function, Phi, Value, Variable

SPACING = 4  # C++ keeps a flag in the lowest bit of a pointer to a member function


def _numbered(value: Value, numbers: dict[Function, Value]) -> Value:
    """The constant, with a number in place of each function in it."""
    if isinstance(value, Function):
        number = numbers.setdefault(value, constants.i64(SPACING * (len(numbers) + 1)))
        return constants.Expression(Cast(op.INTTOPTR, number, value.type))
    if isinstance(value, (Aggregate, Expression)):
        value.operands[:] = [_numbered(each, numbers) for each in value.operands]
    return value


def _switch(call: IndirectCall, block: Block, numbers: dict[Function, Value]) -> Value:
    """Gives the result. Where no function has the number, `STRAY_CALL` is called."""
    after = split_block(block, block.instructions.index(call) + 1)
    del block.instructions[-2:]
    pointer, *arguments = call.operands
    b = Builder(block.parent.parent, block)
    b.location = call.metadata
    targets = [each for each in numbers if each.ftype is call.signature and each.blocks]
    otherwise, *arms = (b.new_block() for _ in range(len(targets) + 1))
    cases = [numbers[target] for target in targets]
    b.switch(b.cast(op.PTRTOINT, pointer, I64), otherwise, list(zip(cases, arms)))
    b.move(otherwise)
    b.call(b.declare(STRAY_CALL, VOID, []), [])
    b.unreachable()
    results: list[Value] = []
    for target, arm in zip(targets, arms):
        b.move(arm)
        results.append(b.call(target, arguments))
        b.jump(after)
    if call.type is VOID or not targets:
        return constants.Undef(call.type)
    after.instructions.insert(0, Phi(call.type, zip(results, arms)))
    return after.instructions[0]


@as_pass("resolve-calls", LLVM, DIRECT)
def resolve_calls(unit: Unit) -> None:
    """Turns each call through a pointer into a switch over the functions that it can reach."""
    roots = unit.source.roots
    used, numbers = used_globals(roots), dict[Function, Value]()
    values = [each for each in roots[0].parent.globals.values() if each in used]
    functions = [each for each in values if isinstance(each, Function)]
    for variable in values:
        if isinstance(variable, Variable) and variable.initializer:
            variable.initializer = _numbered(variable.initializer, numbers)
    for inst in [inst for function in functions for inst in function.each()]:
        for at, operand in enumerate(inst.operands):
            if operand.is_constant:
                inst.operands[at] = _numbered(operand, numbers)
    for function in functions:
        changes: dict[Value, Value] = {}
        for block in list(function.blocks):
            for call in [i for i in block.instructions if isinstance(i, IndirectCall)][::-1]:
                changes[call] = _switch(call, block, numbers)
        ssa.replace(function, changes)
