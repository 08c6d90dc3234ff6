"""Changes to a function that the writer and the JIT both need."""
