"""64-bit Arm."""

from __future__ import annotations

from spv2llvm.cpu.targets.target import Target


class Neon(Target):
    """Registers of 128 bits, with no masked accesses and no gathers."""

    atomics_need_alignment = True

    @property
    def has_fma(self) -> bool:
        return True
