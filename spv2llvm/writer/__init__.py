"""LLVM IR to SPIR-V. `pipeline` runs the passes and emits; docs/architecture.md describes them."""
