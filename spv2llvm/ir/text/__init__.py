"""LLVM IR as text: the parser and the printer."""
