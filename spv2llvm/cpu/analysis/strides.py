"""How much an integer grows: from one iteration of a loop to the next, or from lane to lane.

`vectorise.affine` has the exact form of the second, for which it emits tests.
"""

from __future__ import annotations

from collections.abc import Container

from spv2llvm.cpu.analysis.divergence import Divergence
from spv2llvm.cpu.forms.addressed import Atomic, Part, Read
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.scalar import operation
from spv2llvm.ir import constants, op
from spv2llvm.ir.instructions import is_sum
from spv2llvm.ir.values import Block, Inst, Phi, Value

LONGEST_SHIFT = 30
# The result of these usually has the stride of an operand.
STEADY = {
    op.ADD, op.SUB, *op.BITWISE, *op.DIVISIONS, op.LSHR, op.ASHR, op.ZEXT, op.SEXT, op.TRUNC,
    op.FREEZE, op.SELECT, op.PHI, "llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax",
    "llvm.usub.sat",
}  # fmt: skip


def constant_factor(value: Value) -> int | None:
    """What a `mul` or a `shl` multiplies its first operand by, if that is a constant."""
    if value.opcode not in (op.MUL, op.SHL) or (known := value.operands[1].known) is None:
        return None
    if value.opcode is op.MUL:
        return constants.signed(value.operands[1])
    return 1 << known if known <= LONGEST_SHIFT else None


def counter_step(phi: Phi, latch: Block) -> Value | None:
    """What each iteration adds to a phi of a loop's header, if adding is all that it does."""
    following = phi.value_from(latch)
    steps = [each for each in following.operands if each is not phi]
    return steps[0] if following.opcode is op.ADD and len(steps) == 1 else None


def per_iteration(
    value: Value, changing: Container[Value], latch: Block, depth: int = 12
) -> int | None:
    """What an iteration adds to the value, if that is a constant. Only `changing` values change."""
    if value not in changing:
        return 0
    if isinstance(value, Phi):
        step = counter_step(value, latch)
        return constants.signed(step) if step and step.known is not None else None
    factor = constant_factor(value)
    if not depth or (factor is None and not is_sum(value)):
        return None
    left, right = (per_iteration(each, changing, latch, depth - 1) for each in value.operands)
    if left is None or right is None:
        return None
    return left + right if factor is None else left * factor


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
