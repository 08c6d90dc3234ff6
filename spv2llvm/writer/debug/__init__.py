"""Writes LLVM's debug metadata and records as one of the debug instruction sets."""
