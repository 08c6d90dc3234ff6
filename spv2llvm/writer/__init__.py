"""LLVM IR to SPIR-V. `module` runs the passes in order; docs/architecture.md describes them."""
