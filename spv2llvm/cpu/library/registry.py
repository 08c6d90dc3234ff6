"""The JIT's functions: those of the shared library, and its own."""

from __future__ import annotations

from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.library import registry

FUNCTIONS = registry.Library(registry.FUNCTIONS)
whole, lanewise, formulas = FUNCTIONS.whole, FUNCTIONS.lanewise, FUNCTIONS.formulas


class Call(registry.Call):
    """A call in a kernel that is compiled for the CPU."""

    kernel: KernelBuilder
