"""A typed LLVM IR, with its text form, analyses and passes. It knows nothing of SPIR-V."""
