"""Translates between SPIR-V and LLVM IR, and runs kernels and shaders on the CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from spv2llvm.errors import Error, InvalidModuleError, KernelError, LaunchError, UnsupportedError

__version__ = "0.1.0"
__all__ = [
    "Error", "Image", "InvalidModuleError", "Kernel", "KernelError", "LaunchError", "LocalMemory",
    "Sampler", "UnsupportedError", "info", "jit", "to_llvm", "to_spirv",
]  # fmt: skip

if TYPE_CHECKING:
    from spv2llvm.api import info, jit, to_llvm, to_spirv
    from spv2llvm.jit.kernel import Kernel
    from spv2llvm.jit.resources import Image, LocalMemory, Sampler
else:
    # Importing a package binds its name here. That is done now, so that it cannot hide `jit()`.
    importlib.import_module("spv2llvm.jit")
    del globals()["jit"]

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'spv2llvm' has no attribute {name!r}")
        home = "api" if name.islower() else "jit.kernel" if name == "Kernel" else "jit.resources"
        globals()[name] = getattr(importlib.import_module(f"spv2llvm.{home}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
