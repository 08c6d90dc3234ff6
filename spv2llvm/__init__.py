"""Translates between SPIR-V and LLVM IR, and runs kernels and shaders on the CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from spv2llvm.errors import (
    Error,
    Finding,
    InternalError,
    InvalidModuleError,
    KernelError,
    LaunchError,
    UnsupportedError,
)
from spv2llvm.version import __version__ as __version__

__all__ = [
    "Error", "Finding", "Image", "InternalError", "InvalidModuleError", "Kernel", "KernelError",
    "LaunchError", "LocalMemory", "Sampler", "UnsupportedError", "info", "jit", "to_llvm",
    "to_spirv",
]  # fmt: skip

if TYPE_CHECKING:
    from spv2llvm.api import info, jit, to_llvm, to_spirv
    from spv2llvm.cpu.kernel import Kernel
    from spv2llvm.cpu.resources import Image, LocalMemory, Sampler
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'spv2llvm' has no attribute {name!r}")
        home = "api" if name.islower() else "cpu.kernel" if name == "Kernel" else "cpu.resources"
        globals()[name] = getattr(importlib.import_module(f"spv2llvm.{home}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
