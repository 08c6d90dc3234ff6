"""LLVM itself, in a helper process, so that it cannot end the caller's."""
