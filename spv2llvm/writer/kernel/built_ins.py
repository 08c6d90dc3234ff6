"""Makes a kernel read each built-in variable whole, and in its own type.

Drivers turn such loads into calls, and cannot follow a cast. The optimiser, though, reads a part of
the variable, or reads `<3 x i64>` as `<6 x i32>`.
"""

from __future__ import annotations

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import Expression
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import ExtractElement, Gep
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Function, Inst, Value, Variable
from spv2llvm.mapping.calls import built_in_name
from spv2llvm.writer.legalise.builder import is_kept


def _part(b: Builder, load: Inst, layout: DataLayout) -> Value | None:
    """None if the load can stay as it is."""
    pointer, type = load.operands[0], load.type
    steps: list[Gep] = []
    while isinstance(pointer, (Expression, Gep)) or pointer.opcode is op.ADDRSPACECAST:
        if isinstance(pointer, Gep):
            steps.append(pointer)
        pointer = pointer.inst if isinstance(pointer, Expression) else pointer.operands[0]
    if not isinstance(pointer, Variable) or not built_in_name(pointer):
        return None
    own, unit = pointer.value_type, type.scalar.width // 8
    if (own is type and pointer is load.operands[0]) or not (unit and own.bits):
        return None
    moves = [layout.steps(step.source, step.operands[1:]) for step in steps]
    start, terms = sum(move[0] for move in moves), [term for move in moves for term in move[1]]
    sizes = [start, own.bits // 8, *(stride for _, stride in terms)]
    if type.scalar.width % 8 or any(size % unit for size in sizes):
        return None
    first = Expr(b, constants.i32(start // unit))
    for index, stride in terms:
        first += Expr(b, index).to(types.I32) * (stride // unit)
    lanes = b.bitcast(b.load(own, pointer), types.vector(type.scalar, own.bits // 8 // unit))
    places = [(first + lane).value for lane in range(type.lanes or 1)]
    return b.compose(type, [b.pure(ExtractElement(lanes, at)) for at in places])


def load_whole(function: Function, layout: DataLayout) -> None:
    b = FoldingBuilder(function.parent)
    changes: dict[Value, Value] = {}
    for block in function.blocks:
        original, block.instructions = block.instructions, []
        b.move(block)
        for inst in original:
            if inst.opcode is op.LOAD and (part := _part(b, inst, layout)):
                changes[inst] = part
            b.out.append(inst)
    if changes:
        ssa.replace(function, changes)
        ssa.remove_dead(function, is_kept)
