"""What the JIT finds out about a kernel before it vectorises it."""
