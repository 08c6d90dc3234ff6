"""Reads the debug instruction sets into LLVM's debug metadata and records."""
