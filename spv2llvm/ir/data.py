"""The bytes of program-scope variables."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.constants import NUMBERS, Aggregate, Blank, Bytes, Expression
from spv2llvm.ir.instructions import Gep
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value, Variable

# Where it is stored, the variable that it points into, and how far.
Pointer = tuple[int, Variable, int]


def _address(value: Value, layout: DataLayout) -> tuple[Value, int]:
    """A variable or a plain constant, and what is added to it."""
    offset = 0
    while isinstance(value, Expression):
        inst, source = value.inst, value.operands[0]
        if isinstance(inst, Gep):
            step, unknown = layout.steps(inst.source, inst.operands[1:])
            offset, is_known = offset + step, not unknown
        else:
            narrows = layout.bits(inst.type) < layout.bits(source.type)
            is_known = len(inst.operands) == 1 and (not narrows or source.known is not None)
        if not is_known or inst.type.lanes or source.type.lanes:
            raise UnsupportedError(f"an initialiser that uses {inst.opcode} cannot be run")
        value = source
    return value, offset


def _packed_lanes(vector: Aggregate) -> int:
    if any(isinstance(lane, Expression) for lane in vector.operands):
        raise UnsupportedError(f"an initialiser that computes lanes of {vector.type} cannot be run")
    width = vector.type.element.width
    return sum((lane.known or 0) << (at * width) for at, lane in enumerate(vector.operands))


def initial_bytes(variable: Variable, layout: DataLayout) -> tuple[bytearray, list[Pointer]]:
    """The bytes of its initialiser, and the pointers that are still to be written into them."""
    data, pointers = bytearray(layout.size(variable.value_type)), []

    def write(at: int, type: Type, bits: int) -> None:
        size = layout.store_size(type)
        data[at : at + size] = (bits % (1 << (8 * size))).to_bytes(size, "little")

    pending = [(0, variable.initializer)] if variable.initializer else []
    while pending:
        at, value = pending.pop()
        if isinstance(value, Aggregate) and layout.is_bit_packed(value.type):
            write(at, value.type, _packed_lanes(value))
        elif isinstance(value, Aggregate):
            pending += [
                (at + layout.offset(value.type, i), part) for i, part in enumerate(value.operands)
            ]
        elif isinstance(value, Bytes):
            data[at : at + len(value.data)] = value.data
        elif isinstance(value, Expression) and value.inst.opcode is op.BITCAST:
            pending.append((at, value.operands[0]))
        elif not isinstance(value, Blank):
            target, offset = _address(value, layout)
            if isinstance(target, Variable):
                pointers.append((at, target, offset))
            else:
                write(at, value.type, (target.bits if isinstance(target, NUMBERS) else 0) + offset)
    return data, pointers
