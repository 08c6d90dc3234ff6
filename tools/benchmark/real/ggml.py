"""ggml's Vulkan shaders and OpenCL kernels, compiled with the options of its own back ends."""

import compilers
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runtimes import Local
from workload import Answer, Output, f32, i32, kernel, output, shader, u32

from real.packages import GGML

OPENCL_FLAGS = (
    "-cl-mad-enable",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-Dcl_intel_required_subgroup_size",  # the kernels then require their own subgroup sizes
)
START = np.uint64(0)  # an offset in bytes follows each of a kernel's buffers
Q6_K = np.dtype(
    [("low", "u1", (2, 64)), ("high", "u1", (2, 32)), ("scales", "i1", 16), ("d", "f2")]
)
Q8_1_X4 = np.dtype([("step_and_sum", "f2", (4, 2)), ("levels", "i1", (4, 32))])


def _kernels(name):
    return compilers.opencl(GGML.text(f"kernels/{name}.cl"), *OPENCL_FLAGS)


def _shader(name, defines):
    flags = ["-P#extension GL_GOOGLE_include_directive : enable\n"]
    flags += [f"-I{GGML.path('vulkan-shaders')}", *(f"-D{each}" for each in defines.split())]
    return compilers.optimised(compilers.glsl(GGML.text(f"vulkan-shaders/{name}.comp"), *flags))


def _strides(array):
    """In elements, innermost first."""
    return [stride // array.itemsize for stride in array.strides[::-1]]


def _divisor(value):
    """The multiplier and the shift with which a shader divides by this."""
    shift = (value - 1).bit_length()
    return u32((((1 << shift) - value) << 32) // value + 1), shift


def _windows(images):
    """Each pixel's 3 by 3 neighbours, with zeros beyond the edges."""
    return sliding_window_view(np.pad(images, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))


def cumsum(rng, subgroup_size):
    rows, columns, group = 256, 4096, 256
    x = rng.random((rows, columns), f32)
    strides = [columns, x.size, x.size]
    push = [columns, rows, 1, *strides, *strides, 1.0, 0, *_divisor(rows), *_divisor(rows)]
    module = _shader("cumsum", "A_TYPE=float D_TYPE=float FLOAT_TYPE=float")
    bindings, constants = [x, output(x.cumsum(1, float), 1e-5)], u32([group, subgroup_size, 4])
    return shader(module, bindings, push, (rows * group,), (group,), constants, subgroup_size)


def _q8_1_values(buffer):
    """A row for each block: its levels, its step and its sum."""
    blocks = buffer.view(Q8_1_X4)
    return np.concatenate([blocks["levels"], blocks["step_and_sum"]], axis=2)


def quantize_q8_1(rng, subgroup_size):
    """Eight lanes of a subgroup round each block of 32 floats. No input is near to a tie."""
    blocks = 1 << 15
    levels, steps = rng.normal(0, 40, (blocks, 32)).round(), rng.uniform(0.01, 0.03, (blocks, 1))
    x = (levels + rng.uniform(-0.4, 0.4, levels.shape)).clip(-127, 127)
    x[np.arange(blocks), rng.integers(32, size=blocks)] = 127
    values = np.hstack([x.round(), steps, steps * x.round().sum(axis=1, keepdims=True)])
    result = Output(
        np.zeros(36 * blocks, np.uint8), Answer(values, 1e-3 * abs(values), _q8_1_values)
    )
    module = _shader("quantize_q8_1", "QBLOCK_X4=1 USE_SUBGROUPS=1")
    bindings, push = [(x * steps).astype(f32), result], [x.size, 8 * blocks // subgroup_size]
    local = (subgroup_size,)
    return shader(module, bindings, push, (8 * blocks,), local, u32(local), subgroup_size)


def im2col(rng, subgroup_size):
    """Lays out each pixel's neighbours in every channel as a row of halves."""
    channels, size = 64, 56
    x, row = rng.standard_normal((channels, size, size), f32), 9 * channels
    rows = output(_windows(x).transpose(1, 2, 0, 3, 4), 1e-3, np.float16)
    shapes = [x.size, size * size, channels, size, size, size, size, 3, 3, size, row]
    push = [np.uint64(0), *shapes, *[1] * 6, channels]  # the strides, padding and dilations are 1
    module = _shader("im2col", "A_TYPE=float D_TYPE=float16_t D_SIZE=2 BDA=0 FLOAT_TYPE=float")
    items = (-(-row // 512) * subgroup_size, size, size)
    return shader(module, [x, rows], push, items, (subgroup_size, 1, 1), u32([subgroup_size]))


def rope(rng, subgroup_size):
    """Rotary position embedding, as in GPT-NeoX. A head keeps a quarter of its work-group busy."""
    tokens, heads, size, base = 128, 32, 128, 10000.0
    x, ratio = rng.standard_normal((tokens, heads, size), f32), f32(base ** (-2 / size))
    angles = np.arange(tokens)[:, None, None] * float(ratio) ** np.arange(size // 2)
    turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
    y = output(np.concatenate([turned.real, turned.imag], axis=2), 1e-3)
    frequencies = [1.0, base, 0.0, 1.0, 0.0, 0.0, ratio]  # they are not rescaled
    strides = [size, heads * size, x.size]
    shapes = [size, heads, tokens, *strides, *strides, 0, 0]
    push = [2, tokens * heads, size, 0, *frequencies, *[0] * 8, *shapes]
    bindings = [x, np.arange(tokens, dtype=i32), np.zeros(1, f32), y, np.zeros(2, u32)]
    module = _shader("rope_neox", "A_TYPE=float ROPE_D_TYPE=float")
    return shader(module, bindings, push, (tokens * heads, 256), (1, 256))


def conv_2d(rng, subgroup_size):
    """A convolution as a product in tiles of 64 by 64, which are gathered into local memory."""
    channels, size = 64, 32
    x = rng.standard_normal((1, channels, size, size), f32)
    weights = rng.standard_normal((channels, channels, 3, 3), f32)
    y = output(np.einsum("cyxkl,dckl->dyx", _windows(x[0]), weights, optimize=True), 1e-5)
    buffers = [weights, START, x, START, y, START, Local(2 * 64 * 16 * 4)]
    shapes = [channels, channels, 1, 3, 3, *[size] * 4, *[1] * 6]
    arguments = [*buffers, *shapes, *_strides(weights), *_strides(x), *_strides(x)[1:]]
    items = (channels // 4, size * size // 8, 1)
    return kernel(_kernels("conv2d"), "kernel_conv_2d", arguments, items, (16, 8, 1))


def mul_mv_q6_k(rng, subgroup_size):
    """A matrix of 6-bit weights times a vector. A subgroup of 16 takes each row."""
    rows, columns = 2048, 4096
    stored = rng.integers(256, size=rows * columns // 256 * Q6_K.itemsize, dtype=np.uint8)
    blocks, x = stored.view(Q6_K), rng.standard_normal(columns, f32)
    blocks["d"] = rng.uniform(1e-4, 1e-3, len(blocks))
    low = np.concatenate([blocks["low"] & 15, blocks["low"] >> 4], axis=2)
    high = np.concatenate([blocks["high"] >> shift & 3 for shift in (0, 2, 4, 6)], axis=2)
    levels = (low | high << 4).reshape(-1, 16, 16).astype(f32) - 32
    weights = levels * (blocks["scales"] * blocks["d"].astype(f32)[:, None])[..., None]
    y = output(weights.reshape(rows, columns) @ x, 2e-5)
    arguments = [stored, START, x, START, y, START, columns, rows, 1, columns, 1, rows, 1, 1, 1]
    module = _kernels("mul_mv_q6_k_f32")
    return kernel(module, "kernel_mul_mv_q6_K_f32", arguments, (rows * 16, 1, 1), (32, 1, 1))
