"""ncnn's Vulkan layers, on 32-bit floats. A packed tensor has four channels in each element.

As for a model without hints of its shapes, the shapes are push constants.
"""

import hashlib
import re

import compilers
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from workload import f32, output, shader

from real.packages import NCNN

# The library holds its shaders' text without names, so each is known by the start of its hash.
CONVOLUTION, DEPTHWISE, POOLING = "c7aedb0e9903", "d19ec1b006d1", "2b8f7d09a56d"
INTERP, WINOGRAD_GEMM = "db1b5b54515d", "18ec68c45914"
RELU = (1, 0.0, 0.0)  # the kind of activation, and its parameters
CUBE, SLAB = (4, 4, 4), (8, 8, 4)


def _compiled(digest, local):
    texts = re.findall(rb"[\t\n -~]{500,}", NCNN.path("ncnn").read_bytes())
    texts = [part for text in texts for part in re.split(rb"(?=#version 450)", text)]
    source = next(text for text in texts if hashlib.sha256(text).hexdigest().startswith(digest))
    macros = next(text for text in texts if b"#define psc(" in text)
    activations = next(text for text in texts if b"afp activation_afp(" in text)
    version, body = source.replace(b'#include "vulkan_activation.comp"', activations).split(
        b"\n", 1
    )
    sizes = ", ".join(f"local_size_{axis} = {size}" for axis, size in zip("xyz", local))
    lines = [version.decode(), macros.decode(), body.decode(), f"layout({sizes}) in;"]
    return compilers.glsl("\n".join(lines), "-DNCNN_shader_local_memory=1")


def _shapes(*tensors):
    """For each: its rank, width, height and channels, and the distance between two channels."""
    return [n for c, h, w, *_ in (each.shape for each in tensors) for n in (3, w, h, c, w * h)]


def _normal(rng, *shape):
    return rng.standard_normal(shape, f32)


def convolution(rng, subgroup_size):
    """3 by 3 with a stride of 2, from 32 packed channels to 64. An invocation gives 2 by 2 by 2."""
    x, weights, bias = (
        _normal(rng, 8, 57, 57, 4),
        _normal(rng, 16, 8, 3, 3, 4, 4),
        _normal(rng, 16, 4),
    )
    windows = sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2]
    sums = np.einsum("cyxikl,dckloi->dyxo", windows, weights, optimize=True)
    y, unused = np.maximum(sums + bias[:, None, None], 0), np.zeros(4, f32)
    bindings = [unused, unused, x, output(y, 1e-5), weights, bias]
    constants = [3, 3, 1, 1, 2, 2, 1, *RELU, 4, 4]
    items = tuple(size // 2 for size in y.shape[2::-1])
    module = _compiled(CONVOLUTION, SLAB)
    return shader(module, bindings, [*_shapes(x, y), 64], items, SLAB, constants)


def depthwise(rng, subgroup_size):
    """3 by 3, on 128 packed channels."""
    x, weights, bias = _normal(rng, 32, 58, 58, 4), _normal(rng, 32, 3, 3, 4), _normal(rng, 32, 4)
    sums = np.einsum("cyxikl,ckli->cyxi", sliding_window_view(x, (3, 3), (1, 2)), weights)
    y = np.maximum(sums + bias[:, None, None], 0)
    bindings, constants = [x, output(y, 1e-5), weights, bias], [3, 3, 1, 1, 1, 1, 1, 32, *RELU]
    module = _compiled(DEPTHWISE, SLAB)
    return shader(module, bindings, _shapes(x, y), y.shape[2::-1], SLAB, constants)


def pooling(rng, subgroup_size):
    """The largest of 3 by 3 with a stride of 2, on channels that are not packed."""
    x = _normal(rng, 126, 113, 113)
    y = sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2].max(axis=(3, 4))
    push, constants = [*_shapes(x, y), 0, 0], [0, 3, 3, 2, 2]
    return shader(_compiled(POOLING, CUBE), [x, output(y)], push, y.shape[::-1], CUBE, constants)


def interp(rng, subgroup_size):
    """Doubles the size of 64 packed channels, bilinearly."""
    x = _normal(rng, 16, 64, 64, 4)
    places = np.clip((np.arange(128) + 0.5) / 2 - 0.5, 0, 63)
    blend = np.maximum(1 - abs(places[:, None] - np.arange(64)), 0)
    y = np.einsum("yk,ckli,xl->cyxi", blend, x, blend, optimize=True)
    bindings, push = [x, output(y, 1e-6)], [*_shapes(x, y), 0.5, 0.5]
    return shader(_compiled(INTERP, CUBE), bindings, push, y.shape[2::-1], CUBE, [2, 0])


def winograd_gemm(rng, subgroup_size):
    """The 16 products of Winograd's F(2, 3) on 64 packed channels, tiled in shared memory."""
    batch, packs, tiles, local = 16, 16, 256, (8, 8, 1)
    x, weights = _normal(rng, batch, packs, tiles, 4), _normal(rng, batch, packs, packs, 4, 4)
    y = np.einsum("bcti,bdcoi->bdto", x, weights, optimize=True)
    bindings, items = [x, output(y, 1e-5), weights], (tiles // 4, packs, batch)
    module = _compiled(WINOGRAD_GEMM, local)
    return shader(module, bindings, [tiles] * 3, items, local, [batch, packs, packs])
