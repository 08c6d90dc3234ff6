"""Runs LLVM IR on the CPU, with invocations as SIMD lanes. docs/architecture.md has the steps."""
