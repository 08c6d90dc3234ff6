"""Shaders with the extensions that inference kernels use, and their round trips."""

import functools

import numpy as np
import toolchain
from writer.writer_harness import optimised

import spv2llvm

EXTENSIONS = """#version 460
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_float_e2m1 : require
#extension GL_EXT_float_e2m3 : require
#extension GL_EXT_float_e3m2 : require
#extension GL_EXT_float_ue8m0 : require
#extension GL_EXT_float_mxint8 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_cooperative_matrix_maintenance1 : require
#extension GL_NV_cooperative_matrix_decode_vector : require
#define ID gl_GlobalInvocationID.x
#define SUBGROUP gl_ScopeSubgroup
#define GROUP gl_ScopeWorkgroup
#define A gl_MatrixUseA
#define B gl_MatrixUseB
#define C gl_MatrixUseAccumulator
#define ROWS gl_CooperativeMatrixLayoutRowMajor
#define COLUMNS gl_CooperativeMatrixLayoutColumnMajor
"""
# The SPIRV-Tools that came with glslc know the newest extensions.
NEWEST = toolchain.TOOLS.with_name("lavapipe") / "bin"


def glsl(source, invocations, *buffers, extensions=()):
    """Each buffer is given as `type name`, and becomes an array at the next binding."""
    blocks = [
        f"layout(binding = {at}) buffer Block{at} {{ {each}[]; }};\n"
        for at, each in enumerate(buffers)
    ]
    size = f"layout(local_size_x = {invocations}) in;\n"
    start = EXTENSIONS + "".join(f"#extension {each} : require\n" for each in extensions)
    return toolchain.glsl(start + size + "".join(blocks) + source, env="vulkan1.3")


def valid(binary, env="vulkan1.3"):
    toolchain.tool(str(NEWEST / "spirv-val"), "--target-env", env, "-", stdin=binary)
    return binary


def spirv_opt(binary):
    """It may make an OpSelect of matrices, which its own validator refuses."""
    options = "--skip-validation", "-O", "-", "-o", "-"
    return toolchain.tool(str(NEWEST / "spirv-opt"), *options, stdin=binary)


@functools.cache
def round_trips(binary, env="vulkan1.3"):
    """What the writer makes of the reader's IR, as it is and after LLVM's optimiser."""
    text = str(spv2llvm.to_llvm(binary))
    return [valid(spv2llvm.to_spirv(each), env) for each in (text, optimised(text))]


def run(binary, *arrays, groups=1, addressable=(), **options):
    """Gives a copy of the last array, as the shader leaves it."""
    arrays = [*map(np.ascontiguousarray, arrays[:-1]), arrays[-1].copy()]
    bindings = {(0, at): each.reshape(-1).view(np.uint8) for at, each in enumerate(arrays)}
    spv2llvm.jit(binary, **options)(bindings=bindings, groups=groups, addressable=addressable)
    return arrays[-1]


def bfloat_bits(values):
    """Of values that a bfloat holds exactly."""
    return (np.float32(values).view(np.uint32) >> 16).astype(np.uint16)
