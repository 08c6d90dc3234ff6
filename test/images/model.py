"""Vulkan's formulas for sampling, one texel at a time and in double precision."""

import itertools
import math

import numpy as np


def as_floats(texels):
    if texels.dtype.kind == "f":
        return texels.astype(float)
    return np.maximum(texels / np.iinfo(texels.dtype).max, -1)


def rgba(channels):
    return np.array([*channels, *(0, 0, 0, 1)[len(channels) :]])


def mirror(n):
    return n if n >= 0 else -1 - n


WRAPS = {
    "clamp_to_edge": lambda i, size: min(max(i, 0), size - 1),
    "clamp_to_border": lambda i, size: i,
    "repeat": lambda i, size: i % size,
    "mirrored_repeat": lambda i, size: size - 1 - mirror(i % (2 * size) - size),
    "mirror_clamp_to_edge": lambda i, size: min(mirror(i), size - 1),
}


def texel(level, sampler, place):
    """`place` is from x on, and `level` is an array of floats without layers."""
    sizes = level.shape[-2::-1]
    place = [WRAPS[mode](i, size) for mode, i, size in zip(sampler.address, place, sizes)]
    if all(0 <= i < size for i, size in zip(place, sizes)):
        return rgba(level[tuple(place[::-1])])
    return rgba(sampler.border[: level.shape[-1]])


def filtered(level, sampler, at, offset=0, filter=None):
    at = np.array(at, float) * (level.shape[-2::-1] if sampler.normalized else 1) + offset
    if (filter or sampler.filter) == "nearest":
        return texel(level, sampler, np.floor(at).astype(int))
    low, weight = np.floor(at - 0.5).astype(int), (at - 0.5) % 1
    return sum(
        np.where(step, weight, 1 - weight).prod() * texel(level, sampler, low + step)
        for step in itertools.product((0, 1), repeat=len(at))
    )


def mipmapped(levels, sampler, at, lod):
    lod = min(max(lod + sampler.lod_bias, sampler.min_lod), sampler.max_lod)
    filter = sampler.min_filter if lod > 0 else None
    lod = min(max(lod, 0), len(levels) - 1)
    if sampler.mip_filter == "nearest":
        return filtered(levels[math.ceil(lod + 0.5) - 1], sampler, at, 0, filter)
    low, high = (filtered(levels[k], sampler, at, 0, filter) for k in (int(lod), math.ceil(lod)))
    return low + (high - low) * (lod % 1)


# For each face: the direction of its centre, of its s axis, and of its t axis.
X, Y, Z = np.eye(3)
FACES = np.array([(X, -Z, -Y), (-X, Z, -Y), (Y, X, Z), (-Y, X, -Z), (Z, X, -Y), (-Z, -X, -Y)])


def on_cube(direction):
    """The face, and the coordinates on it."""
    face = np.argmax(FACES[:, 0] @ direction)
    out, *across = FACES[face] @ direction
    return face, np.array(across) / out / 2 + 0.5


def cube_texel(faces, face, place):
    """Past an edge it is the texel over the fold; past a corner, the mean of the three there."""
    size = faces.shape[1]
    edge = np.clip(place, 0, size - 1)
    if (edge != place).all():
        around = (edge, [edge[0], place[1]], [place[0], edge[1]])
        return sum(cube_texel(faces, face, np.array(each)) for each in around) / 3
    if (edge != place).any():
        folded = np.clip((place + 0.5) / size * 2 - 1, -1, 1)
        face, at = on_cube(np.array([1 - 1 / size, *folded]) @ FACES[face])
        place = np.floor(at * size).astype(int)
    return rgba(faces[face, place[1], place[0]])


def cube(faces, sampler, direction):
    face, at = on_cube(direction)
    if sampler.filter == "nearest":
        return filtered(faces[face], sampler, at)
    at = at * faces.shape[1] - 0.5
    return sum(
        np.where(step, at % 1, 1 - at % 1).prod()
        * cube_texel(faces, face, np.floor(at).astype(int) + step)
        for step in itertools.product((0, 1), repeat=2)
    )


def random_texels(shape, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.random(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
