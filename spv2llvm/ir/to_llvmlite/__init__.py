"""Turns our IR into llvmlite's own objects, for users of `spv2llvm.to_llvm` to read and edit."""
