"""Compiles a Python function with Numba, writes it as a Vulkan shader, and runs that."""

import math

import numpy as np
from llvmlite import binding
from numba import cfunc, types

import spv2llvm

# OpenCL's get_global_id. Numba links for the CPU too, so it needs an address. Nothing calls it.
global_id = types.ExternalFunction("_Z13get_global_idj", types.int64(types.int32))
binding.add_symbol(global_id.symbol, 1)
floats = types.CPointer(types.float32)


@cfunc(types.void(floats, floats, types.float32), error_model="numpy")
def lengths(x, y, scale):
    i = global_id(0)
    x[i] = scale * math.hypot(x[i], y[i])


shader = spv2llvm.to_spirv(lengths.inspect_llvm(), entry=lengths.native_name, target="vulkan")
x, y = np.float32([3, 5, 8]), np.float32([4, 12, 15])
buffers, scale = {(0, 0): x, (0, 1): y}, np.float32(2).tobytes()
spv2llvm.jit(shader)(bindings=buffers, push_constants=scale, groups=len(x))
print(x)
