"""OpenCL C's built-in functions and types, as clang names them."""
