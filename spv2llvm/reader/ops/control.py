"""Blocks, branches, phis and calls."""

from __future__ import annotations

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir import constants, types
from spv2llvm.ir.instructions import IndirectCall
from spv2llvm.ir.intrinsics import TRAP_MARKER
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Function, Phi, Value
from spv2llvm.mapping import loop_controls
from spv2llvm.reader.context import Body, reads
from spv2llvm.spirv.module import Instruction, join_words


@reads("Label")
def label(r: Body, inst: Instruction) -> None:
    _, id = inst
    blocks, block = r.function.blocks, r.blocks[id]
    if blocks and not blocks[-1].is_terminated:
        raise InvalidModuleError("the block before it has no end")
    if block.instructions:
        raise InvalidModuleError(f"%{id} is defined twice")
    blocks.append(block)
    r.b.move(block)
    r.b.location = {}


@reads("Branch")
def branch(r: Body, inst: Instruction) -> None:
    _, target = inst
    r.b.jump(r.blocks[target])


@reads("BranchConditional")
def branch_conditional(r: Body, inst: Instruction) -> None:
    (_, condition, yes, no), weights = inst[:4], inst[4:]
    made = r.b.branch(r.values[condition], r.blocks[yes], r.blocks[no])
    if weights:
        made.set_metadata("prof", r.context.module.node("branch_weights", *weights))


@reads("Switch")
def switch(r: Body, inst: Instruction) -> None:
    _, selector, default, *words = inst
    value, otherwise = r.values[selector], r.blocks[default]
    width = (value.type.width + 31) // 32
    cases = [
        (
            constants.from_bits(value.type, join_words(words[at : at + width])),
            r.blocks[words[at + width]],
        )
        for at in range(0, len(words), width + 1)
    ]
    r.b.switch(value, otherwise, cases)


@reads("Return", "ReturnValue")
def leave(r: Body, inst: Instruction) -> None:
    r.b.ret(r.values[inst[1]] if inst[1:] else None)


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
    """llvm-spirv 19 repeats a parent for each case of a switch that leads here. It counts once."""
    seen: dict[int, int] = {}
    for at in range(3, len(inst), 2):
        if inst[at + 1] in seen:
            if seen[inst[at + 1]] != inst[at]:
                raise TypeError("two values from one block")
            continue
        seen[inst[at + 1]] = inst[at]
        value = r.values[inst[at]]
        if value.type is not made.type:
            raise TypeError("a value of another type")
        made.add(value, r.blocks[inst[at + 1]])


@reads("LoopMerge")
def loop_merge(r: Body, inst: Instruction) -> None:
    _, merge, _, control, *operands = inst
    r.loops[r.b.block] = r.blocks[merge], loop_controls.properties(control, operands)


@reads("LoopControlINTEL")
def loop_control(r: Body, inst: Instruction) -> None:
    """It is for a kernel's loops, which need no merge block."""
    _, control, *operands = inst
    if not r.context.is_shader:
        r.loops[r.b.block] = r.b.block, loop_controls.properties(control, operands)


@reads("SelectionMerge", "Nop")
def hint(r: Body, inst: Instruction) -> None:
    """These compute nothing, and the control-flow graph already says where branches meet."""


@reads("FunctionCall")
def call(r: Body, inst: Instruction) -> Value:
    _, _, _, function, *operands = inst
    callee, arguments = r.values[function], [r.values[id] for id in operands]
    if not isinstance(callee, Function) or callee.ftype.fields != tuple(a.type for a in arguments):
        raise TypeError("the arguments do not fit the function")
    if callee.name == TRAP_MARKER and callee.is_local and not arguments:
        callee = r.context.module.declare("llvm.trap", types.function(VOID, []), ["noreturn"])
    return r.b.call(callee, arguments)


@reads("FunctionPointerCallINTEL")
def call_indirect(r: Body, inst: Instruction) -> Value:
    _, _, _, pointer, *operands = inst
    signature = r.context.value_types.of(r.type_of(pointer).element)
    call = IndirectCall(signature, r.values[pointer], [r.values[id] for id in operands])
    return r.b.emit(call)
