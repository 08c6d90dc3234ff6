"""silx's image processing and tomography."""

import os

import compilers
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runtimes import Local
from workload import f32, i32, kernel, output

from real.packages import SILX


def histogram(rng, subgroup_size):
    """Each core has a work-group that counts in local memory, and the last one adds them up."""
    bins, groups = 256, os.cpu_count()
    levels = rng.normal(128, 40, 1024 * 2048).clip(0, bins - 1).astype(int)
    image = (levels + rng.uniform(0.1, 0.9, levels.size)).astype(f32)
    counts, edges = output(np.bincount(levels), dtype=i32), output(np.arange(bins + 1), 1e-6)
    scratch = [np.zeros(groups * bins, i32), np.zeros(1, i32), Local(4 * bins)]
    arguments = [image, image.size, 0.0, float(bins), 0, counts, edges, bins, *scratch]
    module = compilers.opencl(SILX.text("image/histogram.cl"))
    return kernel(module, "histogram", arguments, (groups * bins,), (bins,))


def backprojection(rng, subgroup_size):
    """The sinogram fades at its ends, so it does not matter how a ray there is rounded."""
    size, views = 192, 128
    axis, angles = (size - 1) / 2, np.linspace(0, np.pi, views, endpoint=False)
    sinogram = (rng.random((views, size)) * np.hanning(size)).astype(f32)
    cosines, sines = np.cos(angles).astype(f32), np.sin(angles).astype(f32)
    y, x = np.mgrid[:size, :size] - axis
    picture = sum(
        np.interp(axis + x * cosine - y * sine, np.arange(size), row)
        for row, cosine, sine in zip(sinogram, cosines, sines)
    )
    geometry = [0.0, 0.0, cosines, sines, np.full(views, axis, f32), Local(3 * 256 * 4)]
    arguments = [views, size, axis, output(picture, 1e-4), sinogram, *geometry]
    module = compilers.opencl(SILX.text("backproj.cl"))
    return kernel(module, "backproj_cpu_kernel", arguments, (size // 2, size // 2), (16, 16))


def convolve_2d(rng, subgroup_size):
    (height, width), taps = (600, 800), 5
    image, weights = rng.random((height, width), f32), rng.random((taps, taps), f32)
    windows = sliding_window_view(np.pad(image, taps // 2, "symmetric"), weights.shape)
    result = output(np.einsum("yxij,ij->yx", windows, weights[::-1, ::-1]), 1e-5)
    arguments = [image, result, weights, taps, taps, width, height, 1]
    module = compilers.opencl(SILX.text("convolution.cl"), "-DUSED_CONV_MODE=CONV_MODE_REFLECT")
    return kernel(module, "convol_2D_XY", arguments, (width, height), None)
