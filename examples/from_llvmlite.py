"""Builds a function with llvmlite's IRBuilder, writes it as a Vulkan shader, and runs that."""

import numpy as np
from llvmlite import ir

import spv2llvm

module, real, word, size = ir.Module(), ir.FloatType(), ir.IntType(32), ir.IntType(64)
global_id = ir.Function(module, ir.FunctionType(size, [word]), "_Z13get_global_idj")
expf = ir.Function(module, ir.FunctionType(real, [real]), "expf")
sigmoid = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.PointerType()]), "sigmoid")

b = ir.IRBuilder(sigmoid.append_basic_block())
place = b.gep(sigmoid.args[0], [b.call(global_id, [word(0)])], source_etype=real)
falling = b.call(expf, [b.fneg(b.load(place, typ=real))])
b.store(b.fdiv(real(1), b.fadd(real(1), falling)), place)
b.ret_void()

shader = spv2llvm.to_spirv(module, entry="sigmoid", target="vulkan")  # bytes for any Vulkan device
x = np.float32([-100, 0, 100])
spv2llvm.jit(shader)(bindings={(0, 0): x}, groups=len(x))
print(x.round(3))
