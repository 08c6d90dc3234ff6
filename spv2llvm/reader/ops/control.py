"""Blocks, branches, phis and calls."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir import constants, types
from spv2llvm.ir.instructions import IndirectCall
from spv2llvm.ir.intrinsics import TRAP_MARKER
from spv2llvm.ir.types import I1, VOID, Type
from spv2llvm.ir.values import Function, Phi, Value
from spv2llvm.mapping import loop_controls
from spv2llvm.reader.checks import INTEGER, require
from spv2llvm.reader.context import Body, reads
from spv2llvm.spirv.module import Instruction, join_words


@reads("Label")
def label(r: Body, inst: Instruction) -> None:
    _, id = inst
    blocks, block = r.b.function.blocks, r.blocks[id]
    if blocks and not blocks[-1].is_terminated:
        raise InvalidModuleError("the block before it has no end")
    if block.instructions:
        raise InvalidModuleError(f"%{id} is defined twice")
    blocks.append(block)
    r.b.move(block)
    r.b.location = {}
    if r.debug:
        r.debug.enter()


@reads("Branch")
def branch(r: Body, inst: Instruction) -> None:
    _, target = inst
    r.b.jump(r.blocks[target])


@reads("BranchConditional")
def branch_conditional(r: Body, inst: Instruction) -> None:
    (_, condition, yes, no), weights = inst[:4], inst[4:]
    made = r.b.branch(r.typed(condition, I1), r.blocks[yes], r.blocks[no])
    if weights:
        made.set_metadata("prof", r.context.module.node("branch_weights", *weights))


@reads("Switch")
def switch(r: Body, inst: Instruction) -> None:
    _, selector, default, *words = inst
    value, otherwise = r.value(selector, INTEGER), r.blocks[default]
    width = (value.type.width + 31) // 32  # of a case's literal, in words
    require(len(words) % (width + 1) == 0, "its last case is incomplete")
    cases = []
    for at in range(0, len(words), width + 1):
        *literal, target = words[at : at + width + 1]
        cases.append((constants.from_bits(value.type, join_words(literal)), r.blocks[target]))
    r.b.switch(value, otherwise, cases)


@reads("Return", "ReturnValue")
def leave(r: Body, inst: Instruction) -> None:
    type = r.b.function.ftype.return_type
    require(inst[1:] or type is VOID, "its function must return a value")
    r.b.ret(r.typed(inst[1], type) if inst[1:] else None)


@reads("Unreachable")
def unreachable(r: Body, inst: Instruction) -> None:
    r.b.unreachable()


@reads("Phi")
def phi(r: Body, inst: Instruction) -> Value:
    """Its values may be defined later, so `finish_phi` fills them in."""
    made = r.b.phi(r.types[inst[1]])
    r.phis.append((made, inst))
    return made


def finish_phi(r: Body, made: Phi, inst: Instruction) -> None:
    """Adds the phi's values, now that the whole function has been read."""
    require(len(inst) % 2, "its last value has no block")
    seen: dict[int, int] = {}
    for value, parent in zip(inst[3::2], inst[4::2]):
        if parent not in seen:  # llvm-spirv 19 repeats one for each case of a switch
            seen[parent] = value
            made.add(r.typed(value, made.type), r.blocks[parent])
        elif seen[parent] != value:
            raise InvalidModuleError(f"it has two values from the block %{parent}")


@reads("LoopMerge")
def loop_merge(r: Body, inst: Instruction) -> None:
    _, merge, _, control, *operands = inst
    r.loops[r.b.block] = r.blocks[merge], loop_controls.properties(control, operands)


@reads("LoopControlINTEL")
def loop_control(r: Body, inst: Instruction) -> None:
    """It is for a kernel's loops, which need no merge block."""
    require(inst[1:], "its loop controls are missing")
    _, control, *operands = inst
    if not r.context.is_shader:
        r.loops[r.b.block] = r.b.block, loop_controls.properties(control, operands)


@reads("SelectionMerge", "Nop")
def hint(r: Body, inst: Instruction) -> None:
    """These compute nothing, and the control-flow graph already says where branches meet."""


def _arguments(r: Body, signature: Type, ids: Sequence[int]) -> list[Value]:
    if len(ids) != len(signature.fields):
        raise InvalidModuleError(f"it has {len(ids)} arguments for a function {signature}")
    return [r.typed(id, type) for id, type in zip(ids, signature.fields)]


@reads("FunctionCall")
def call(r: Body, inst: Instruction) -> Value:
    _, _, _, function, *operands = inst
    callee = r.values[function]
    if not isinstance(callee, Function):
        raise InvalidModuleError(f"%{function} is not a function")
    arguments = _arguments(r, callee.ftype, operands)
    if callee.name == TRAP_MARKER and callee.is_local and not arguments:
        callee = r.context.module.declare("llvm.trap", types.function(VOID, []), ["noreturn"])
    return r.b.call(callee, arguments)


@reads("FunctionPointerCallINTEL")
def call_indirect(r: Body, inst: Instruction) -> Value:
    require(inst[3:], "its pointer is missing")
    _, type_id, _, pointer, *operands = inst
    pointee = r.pointee(pointer)
    if pointee and pointee.type.kind == "function":
        signature = pointee.type
    else:  # llvm-spirv calls through the pointer to bytes that it loads from a vtable
        signature = types.function(r.types[type_id], [r.values[id].type for id in operands])
    call = IndirectCall(signature, r.values[pointer], _arguments(r, signature, operands))
    call.calling_convention = "spir_func"
    return r.b.emit(call)
