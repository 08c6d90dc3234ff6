"""`Settings` has moved to `abi`."""

from spv2llvm.cpu.abi import Settings

__all__ = ["Settings"]
