"""The constants in sums and products, and how much each iteration of a loop adds to an integer."""

from __future__ import annotations

from collections.abc import Container

from spv2llvm.ir import constants, op
from spv2llvm.ir.instructions import is_sum
from spv2llvm.ir.values import Block, Phi, Value

LONGEST_SHIFT, LARGEST_CONSTANT = 30, 1 << 24


def without_constant(value: Value) -> tuple[Value, int]:
    """What is left of a sum without the small constant that it adds, and that constant."""
    total = 0
    while is_sum(value):
        left, right = value.operands
        if right.known is None or abs(total + constants.signed(right)) > LARGEST_CONSTANT:
            break
        value, total = left, total + constants.signed(right)
    return value, total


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
