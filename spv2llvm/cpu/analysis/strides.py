"""Guesses how much an integer grows from lane to lane, before the width of a vector is chosen.

`vectorise.affine` has the exact form, for which it emits tests.
"""

from __future__ import annotations

from spv2llvm.cpu.analysis.counters import constant_factor
from spv2llvm.cpu.analysis.divergence import Divergence
from spv2llvm.cpu.forms.addressed import Atomic, Part, Read
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.scalar import operation
from spv2llvm.ir import op
from spv2llvm.ir.values import Inst, Phi, Value

# The result of these usually has the stride of an operand.
STEADY = {
    op.ADD, op.SUB, *op.BITWISE, *op.DIVISIONS, op.LSHR, op.ASHR, op.ZEXT, op.SEXT, op.TRUNC,
    op.FREEZE, op.SELECT, op.PHI, "llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax",
    "llvm.usub.sat",
}  # fmt: skip


def guess_per_lane(kernel: ScalarKernel, flow: Divergence) -> dict[Value, int]:
    """From one lane of a row to the next, for the varying values where that can be guessed."""
    positions = kernel.positions().items()
    strides = {value: int(not name.endswith(("_y", "_z"))) for value, name in positions}

    def guess(inst: Inst) -> int | None:
        operands = inst.operands[1:] if inst.opcode is op.SELECT else inst.operands
        if isinstance(inst, Phi):  # a counter keeps the stride that it starts with
            operands = [min(inst.incoming, key=lambda pair: flow.graph.index[pair[1]])[0]]
        parts = [strides.get(each) for each in operands if each in flow.varying]
        if None in parts or (isinstance(inst, Phi) and not parts):
            return None
        stride = max(filter(None, parts), default=0)
        if operation(inst) in STEADY or not (stride or isinstance(inst, (Part, Read, Atomic))):
            return stride
        factor = constant_factor(inst)
        return None if factor is None or factor < 0 else stride * factor

    for block in flow.order:
        for inst in block.instructions:
            if inst in flow.varying and (stride := guess(inst)) is not None:
                strides[inst] = stride
    return strides
