"""Copying blocks, and inlining calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from spv2llvm import limits
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.debug import mark_inlined
from spv2llvm.ir.instructions import Alloca, Call, DebugRecord, callee_name
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.loop_form import ENTRY_TOKEN, split_block
from spv2llvm.ir.values import (
    Block,
    Branch,
    Function,
    Global,
    Inst,
    Module,
    Phi,
    Return,
    Value,
    Variable,
)


def copy_blocks(blocks: Iterable[Block], into: Function, copies: dict[Value, Value]) -> list[Block]:
    """`copies` gives what to use for outside values, and gains every block and instruction."""
    twins: dict[Block, Block] = {}
    for block in blocks:
        copies[block] = twins[block] = into.append_basic_block(block.name)
        for inst in block.instructions:
            if inst not in copies:
                copies[inst] = twin = inst.copy()
                twins[block].instructions.append(twin)
    for block in twins.values():
        for inst in block.instructions:
            inst.operands = [copies.get(operand, operand) for operand in inst.operands]
            if inst.token and isinstance(token := copies[inst.token], Inst):
                inst.token = token
            if isinstance(inst, DebugRecord) and inst.value:
                inst.value = copies.get(inst.value, inst.value)
        for phi in block.phis:
            phi.sources = [twins.get(source, source) for source in phi.sources]
        block.terminator.targets = [twins.get(target, target) for target in block.successors]
    return list(twins.values())


def _callees(function: Function) -> list[Function]:
    return [inst.callee for inst in function.each() if isinstance(inst, Call)]


def used_globals(
    roots: Iterable[Value], read_body: Callable[[Function], object] = bool
) -> set[Global]:
    """The variables and functions that these can reach. `read_body` is told of each function."""
    seen: set[Value] = set()
    pending: list[Value] = list(roots)
    while pending:
        value = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        if isinstance(value, Function):
            read_body(value)
            for inst in value.each():
                pending += [v for v in inst.operands if v.is_constant and v.known is None]
            pending += _callees(value)
        elif isinstance(value, Variable):
            pending += [value.initializer] if value.initializer else []
        else:
            pending += value.operands
    return {value for value in seen if isinstance(value, Global)}


def drop_unused(module: Module, roots: Iterable[Value]) -> None:
    """One that metadata names stays, as a declaration or as a variable that holds nothing."""
    used = used_globals(roots)
    nodes = [node for node in module.metadata if "@" in node.text or not node.text]
    named = {each for node in nodes for each in node.operands if isinstance(each, Global)}
    module.other_lines = []
    for value in [each for each in module.globals.values() if each not in used]:
        if value not in named:
            del module.globals[value.name]
        elif isinstance(value, Variable):
            value.linkage, value.metadata = "internal", {}
            value.initializer, value.externally_initialized = (
                constants.Undef(value.value_type),
                False,
            )
        elif isinstance(value, Function):
            value.linkage, value.metadata, value.blocks, value.has_unread_body = "", {}, [], False


def bottom_up(
    roots: Iterable[Function], wanted: Callable[[Function], bool] = bool
) -> list[Function]:
    """The defined functions that these reach, each after those that it calls."""
    done: dict[Function, bool] = {}
    for root in roots:
        stack = [] if root in done else [(root, _callees(root))]
        done.setdefault(root, False)
        while stack:
            function, rest = stack[-1]
            if not rest:
                del done[function]
                done[stack.pop()[0]] = True
            elif (callee := rest.pop()).blocks and wanted(callee):
                if callee not in done:
                    done[callee] = False
                    stack.append((callee, _callees(callee)))
                elif not done[callee]:
                    raise UnsupportedError(f"the function {callee.ref} is recursive")
    return list(done)


def inline_calls(
    function: Function, wanted: Callable[[Function], bool] = bool, notes_calls: bool = False
) -> None:
    """Also the calls that come with the inlined bodies.

    With `notes_calls`, the location of each copied instruction says where it was inlined.
    """
    sizes: dict[Function, int] = {}
    for each in bottom_up([function], wanted):
        sizes[each] = sum(sizes.get(i.callee, 1) if isinstance(i, Call) else 1 for i in each.each())
    if sizes[function] > limits.INLINED_INSTRUCTIONS:
        raise UnsupportedError(
            f"with its calls inlined, {function.ref} is past the limit of "
            f"{limits.INLINED_INSTRUCTIONS} instructions"
        )
    results: dict[Value, Value] = {}
    variables: list[Inst] = []
    for block in function.blocks:  # which grows meanwhile
        for at in range(len(block.instructions) - 1, -1, -1):
            call = block.instructions[at]
            if isinstance(call, Call) and call.callee in sizes:
                after, count = split_block(block, at + 1), len(function.blocks)
                results[call] = _inline(call, block, after, variables)
                if notes_calls and "dbg" in call.metadata:
                    copied = [i for each in function.blocks[count:] for i in each.instructions]
                    mark_inlined(copied, call.metadata["dbg"])
    entry = function.blocks[0].instructions
    first = int(callee_name(entry[0]) == ENTRY_TOKEN)
    entry[first:first] = variables
    ssa.replace(function, results)


def _inline(call: Call, before: Block, after: Block, variables: list[Inst]) -> Value:
    """Gives the call's result, and adds the callee's variables to `variables`."""
    callee, function = call.callee, before.parent
    copies: dict[Value, Value] = dict(zip(callee.args, call.operands))
    del before.instructions[-2:]
    b = Builder(function.parent, before)
    for parameter in callee.args:
        if parameter.by_value:
            variables.append(Alloca(parameter.by_value))
            variables[-1].type = parameter.type
            size = DataLayout(b.module.data_layout).size(parameter.by_value)
            b.copy_memory(variables[-1], copies[parameter], constants.i64(size))
            copies[parameter] = variables[-1]
    for inst in callee.blocks[0].instructions:
        if call.token and callee_name(inst) == ENTRY_TOKEN:
            copies[inst] = call.token
        elif isinstance(inst, Alloca) and not inst.operands:
            variables.append(inst.copy())
            copies[inst] = variables[-1]
    blocks = copy_blocks(callee.blocks, function, copies)
    b.jump(blocks[0])
    result = Phi(call.type)
    for block in blocks:
        if isinstance(block.terminator, Return):
            for value in block.terminator.operands:
                result.add(value, block)
            block.instructions[-1] = Branch([after])
    if len(result.operands) < 2:
        return result.operands[0] if result.operands else constants.Undef(call.type)
    after.instructions.insert(0, result)
    return result
