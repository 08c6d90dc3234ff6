"""x86-64 without AVX2."""

from __future__ import annotations

from spv2llvm.cpu.targets.target import Target


class Baseline(Target):
    """Registers of 128 bits, with no masked accesses and no gathers."""
