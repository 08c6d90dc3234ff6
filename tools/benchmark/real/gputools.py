"""gputools' filters for images and volumes."""

import string

import compilers
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runtimes import Local
from workload import f32, i32, kernel, output

from real.packages import GPUTOOLS


def convolve_3d(rng, subgroup_size):
    volume, weights = rng.random((32, 64, 64), f32), rng.random((5, 5, 5), f32)
    windows = sliding_window_view(np.pad(volume, 2), weights.shape)
    result = output(np.einsum("zyxijk,ijk->zyx", windows, weights[::-1, ::-1, ::-1]), 1e-5)
    module = compilers.opencl(GPUTOOLS.text("convolve/kernels/convolve.cl"))
    arguments = [volume, weights, result, *weights.shape]
    return kernel(module, "convolve3d_buf", arguments, volume.shape[::-1], None)


def median(rng, subgroup_size):
    """Each invocation runs a quickselect on a private array of bytes."""
    image = rng.integers(256, size=(192, 256), dtype=np.uint8)
    medians = np.median(sliding_window_view(np.pad(image, 2), (5, 5)), axis=(2, 3))
    template = string.Template(GPUTOOLS.text("convolve/kernels/median_filter.cl"))
    source = template.substitute(DTYPE="uchar", FSIZE_X=5, FSIZE_Y=5, FSIZE_Z=1, CVAL=0)
    arguments = [image, output(medians, dtype=np.uint8)]
    return kernel(compilers.opencl(source), "median_2", arguments, image.shape[::-1], None)


def scan(rng, subgroup_size):
    """The first pass of an integral image: a work-group sweeps up and down a tree over each row."""
    height, width = 1024, 1024
    image = rng.integers(256, size=(height, width), dtype=i32)
    sums = [output(each, dtype=i32) for each in (image.cumsum(axis=1), image.sum(axis=1))]
    arguments = [image, *sums, Local(4 * width), width, 1, width, 0, 0, 1, width]
    module = compilers.opencl(GPUTOOLS.text("transforms/kernels/integral_image.cl"), "-DDTYPE=int")
    return kernel(module, "scan2d", arguments, (width // 2, height), (width // 2, 1))
