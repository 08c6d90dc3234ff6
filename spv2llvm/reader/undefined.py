"""Keeps SPIR-V's undefined values from becoming LLVM's poison or undefined behaviour.

An undefined value spoils only what depends on it, so `(x << 40) & 0` is 0. Poison spoils all that
it touches, and lets LLVM delete the store that it reaches.
"""

from __future__ import annotations

from spv2llvm.ir import op
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import Aggregate, is_safe_divisor
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.values import Value


def frozen(b: Builder, value: Value) -> Value:
    return value if value.is_constant else b.freeze(value)


def is_below(value: Value, limit: int) -> bool:
    """Whether each lane is plainly less than the limit, as a constant or a masked count is."""
    if value.known is not None:
        return value.known < limit
    if isinstance(value, Aggregate) or value.opcode is op.ZEXT:
        return all(is_below(each, limit) for each in value.operands)
    return value.opcode is op.AND and is_below(value.operands[1], limit)


def safe_divisor(b: Builder, dividend: Value, divisor: Value, signed: bool) -> Value:
    """The divisor, with 1 in each lane where LLVM's division would be undefined behaviour."""
    if is_safe_divisor(divisor, signed):
        return divisor
    return Expr(b, frozen(b, divisor)).safe_divisor(Expr(b, dividend), signed).value
