"""Each correspondence between SPIR-V and LLVM IR, written once to serve both directions."""
