"""SPIR-V as a format: the grammar, the module, and its three encodings. Knows nothing of LLVM."""
