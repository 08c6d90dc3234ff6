"""Turns each call through a pointer into a choice among the functions that it can reach.

Every call is inlined, so a function has no address. Where a module takes one, it gets a number.
"""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.ir import constants
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.transforms.loop_form import split_block
from spv2llvm.ir.types import I64, VOID
from spv2llvm.ir.values import Block, Function, Inst, Value, Variable

SPACING = 4  # C++ keeps a flag in the lowest bit of a pointer to a member function


def _numbered(value: Value, numbers: dict[Function, Value]) -> Value:
    """The constant, with a number in place of each function in it."""
    if isinstance(value, Function):
        number = numbers.setdefault(value, constants.i64(SPACING * (len(numbers) + 1)))
        return constants.Expression(Inst("inttoptr", value.type, [number]))
    if value.opname in ("aggregate", "expression"):
        operands = (value.detail if value.opname == "expression" else value).operands
        operands[:] = [_numbered(each, numbers) for each in operands]
    return value


def _switch(call: Inst, block: Block, numbers: dict[Function, Value]) -> Value:
    """Gives the result. The call itself is left on the path where no function has the number."""
    after = split_block(block, block.instructions.index(call) + 1)
    del block.instructions[-2:]
    pointer, *arguments = call.operands
    b = Builder(block.parent.parent, block)
    b.location = call.metadata
    targets = [each for each in numbers if each.ftype is call.detail and each.blocks]
    otherwise, *arms = (b.new_block() for _ in range(len(targets) + 1))
    cases = [numbers[target] for target in targets]
    b.emit("switch", VOID, [b.cast("ptrtoint", pointer, I64), *cases], [otherwise, *arms])
    b.move(otherwise)
    b.emit(call.opname, VOID, [pointer], call.detail)
    b.emit("unreachable", VOID, [])
    results: list[Value] = []
    for target, arm in zip(targets, arms):
        b.move(arm)
        results.append(b.call(target, arguments))
        b.jump(after)
    if call.type is VOID or not targets:
        return constants.Undef(call.type)
    after.instructions.insert(0, Inst("phi", call.type, results, arms))
    return after.instructions[0]


def resolve(roots: Sequence[Function]) -> None:
    """In all that these functions can reach."""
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
            for call in [i for i in block.instructions if i.opname == "call_indirect"][::-1]:
                changes[call] = _switch(call, block, numbers)
        ssa.replace(function, changes)
