"""x86-64 with AVX2."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.cpu.targets import x86
from spv2llvm.cpu.targets.target import Target
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value


class Avx2(Target):
    """Registers of 256 bits. Its gathers are no quicker than a load for each lane."""

    lanes = 8
    natives = x86.DOTS.keys()
    crossing_cost = 2.0

    def can_mask(self, element: Type) -> bool:
        return element.width >= 32

    def permuted_lanes(self, element: Type) -> int:
        return self.lanes if element.width == 32 else 0

    def permute_pair(self, b: VectorBuilder, low: Value, high: Value, lanes: Value) -> Value:
        low, high = (x86.intrinsic(b, "avx2.permd", lanes.type, [v, lanes]) for v in (low, high))
        is_high = (b.expr(lanes) << 28) < 0
        return b.select(is_high.value, high, low)

    def native(self, b: VectorBuilder, name: str, operands: Sequence[Value]) -> Value:
        return x86.dot(b, name, operands, "avx2.pmadd.wd")
