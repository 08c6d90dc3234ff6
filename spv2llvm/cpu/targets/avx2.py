"""x86-64 with AVX2."""

from __future__ import annotations

from spv2llvm.cpu.targets.target import Target
from spv2llvm.ir.types import Type


class Avx2(Target):
    """Registers of 256 bits. Its gathers are no quicker than a load for each lane."""

    lanes = 8

    def can_mask(self, element: Type) -> bool:
        return element.width >= 32
