"""SPIR-V to LLVM IR. `module` walks a module; each other file handles a family of instructions."""
