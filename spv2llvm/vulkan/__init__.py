"""Turns OpenCL kernels into compute shaders, in the LLVM form that the writer takes."""
