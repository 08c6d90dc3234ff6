"""A kernel's pointer in a shader: the number of its region, and an offset in bytes.

As an integer, the region is in the high bits. The offset has a margin added, so that a pointer just
before its region is still below those inside it.
"""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import Value
from spv2llvm.writer.offsets import Offset, total

MARGIN = 1 << 20
SHIFTS = {64: 32, 32: 24}  # by a pointer's bits: where its region starts


class Address(NamedTuple):
    region: Value
    offset: Offset

    def as_integer(self, b: Builder, type: Type) -> Expr:
        """`type` is as wide as a pointer."""
        low = total(b, self.offset.moved(MARGIN)).to(type, False)
        return (Expr(b, self.region).to(type, False) << SHIFTS[type.width]) + low


NULL = Address(i32(0), Offset(-MARGIN))


def from_integer(number: Expr, region: int | None) -> Address:
    """A 32-bit pointer has few bits for its offset, so it needs to be told its `region`."""
    shift = SHIFTS[number.width]
    own = number.lshr(shift).to(I32)
    if number.width == 32 and region is not None:
        own = number.eq(0).select(0, own.lift(region))
    low = (number - (own.to(number.type, False) << shift)).to(I32)
    return Address(own.value, Offset(-MARGIN, {low.value: 1}))


def as_number(region: int, offset: int, bits: int) -> int:
    return ((region << SHIFTS[bits]) + offset + MARGIN) % (1 << bits)
