"""Writes memcpy, memmove and memset as loads and stores."""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.values import Flags, Value

GENERIC = types.pointer(4)


class Copy(NamedTuple):
    """A copy of `size` bytes. A source that is a byte fills the target instead."""

    target: Value
    source: Value
    size: Value
    step: int  # the bytes in each access, which divide the size
    align: int
    flags: Flags
    may_overlap: bool

    def _fetch(self, b: Builder, at: Value | int) -> Value:
        unit = types.integer(8 * self.step)
        if self.source.type.kind == "int":
            return (Expr(b, self.source).to(unit, False) * 0x01010101).value
        return b.load(unit, b.offset(self.source, at), self.align, self.flags)

    def unrolled(self, b: Builder, size: int) -> None:
        for at, value in [(at, self._fetch(b, at)) for at in range(0, size, self.step)]:
            b.store(value, b.offset(self.target, at), self.align, self.flags)

    def in_loop(self, b: Builder) -> None:
        backwards: Value = constants.FALSE
        if self.may_overlap:
            ends = [self.target, self.source]
            if self.target.type is not self.source.type:
                ends = [b.cast(op.ADDRSPACECAST, each, GENERIC) for each in ends]
            backwards = b.compare("ugt", *ends)
        count = Expr(b, self.size).udiv(self.step)
        with b.count(count.lift(0).value, count.value) as index:
            turn = Expr(b, index)
            place = (Expr(b, backwards).select(count - 1 - turn, turn) * self.step).value
            b.store(self._fetch(b, place), b.offset(self.target, place), self.align, self.flags)
