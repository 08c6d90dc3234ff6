"""What the families with AVX2 and with AVX-512 have in common."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value

# Of four bytes with four bytes. By name: whether each operand's are signed.
DOTS = {"dot_ss": (True, True), "dot_su": (True, False), "dot_uu": (False, False)}


def intrinsic(b: VectorBuilder, name: str, type: Type, arguments: Sequence[Value]) -> Value:
    return b.pure(Call(b.declare(f"llvm.x86.{name}", type, arguments), arguments))


def dot(b: VectorBuilder, name: str, operands: Sequence[Value], multiply_add: str) -> Value:
    """The even bytes and the odd bytes, as 16-bit numbers, each go through `pmaddwd`."""
    type = operands[0].type

    def halves(operand: Value, signed: bool) -> tuple[Expr, Expr]:
        pairs = b.expr(b.bitcast(operand, types.vector(types.I16, 2 * type.lanes)))
        return ((pairs << 8) >> 8, pairs >> 8) if signed else (pairs & 0xFF, pairs.lshr(8))

    sides = zip(*map(halves, operands, DOTS[name]))
    even, odd = (intrinsic(b, multiply_add, type, [x.value, y.value]) for x, y in sides)
    return b.add(even, odd)
