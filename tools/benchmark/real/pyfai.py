"""pyFAI's integration of diffraction images over rings, and its sort."""

import functools
import re

import compilers
import numpy as np
from runtimes import Local
from workload import Answer, Output, f32, i32, kernel, output, u32

from real.packages import PYFAI, SILX

BINS, GROUP = 1000, 32


def _program(files, pixels, *flags):
    """pyFAI joins files into one program, after silx's pairs of floats, and drops `#include`s."""
    source = "\n".join(
        [SILX.text("doubleword.cl"), *(PYFAI.text(f"{n}.cl") for n in files.split())]
    )
    defines = [f"-DNBINS={BINS}", f"-DNIMAGE={pixels}", f"-DWORKGROUP_SIZE={GROUP}"]
    return compilers.opencl(re.sub(r"(?m)^#include .*", "", source), *defines, *flags)


def _radii(size):
    """Each pixel's distance from the beam, in bins."""
    radii = np.hypot(*(np.mgrid[:size, :size] - 0.4 * size)).ravel()
    return radii * (BINS - 1.5) / radii.max()


def histogram(rng, subgroup_size):
    """Every pixel adds to four sums with compare-and-swap loops, and to a count."""
    rings = _radii(384).astype(int)
    pixels = rng.random((rings.size, 4), f32)
    pixels[:, 3] = 1
    signal, variance, norm, count = pixels.T
    sums = [np.bincount(rings, each, BINS) for each in (signal, variance, norm, norm**2)]
    added = functools.partial(np.sum, axis=1)
    pairs = [Output(np.zeros((BINS, 2), f32), Answer(each, 1e-5 * each, added)) for each in sums]
    counts = output(np.bincount(rings, count, BINS), dtype=u32)
    positions, limits = (rings + 0.5).astype(f32), [0.0, float(BINS), np.int8(0), 0.0, 0.0]
    arguments = [positions, positions, pixels, *pairs, counts, rings.size, BINS, *limits]
    module = _program("deactivate_atomic64 preprocess ocl_histo", rings.size, compilers.NO_PACKING)
    return kernel(module, "histogram_1d_preproc", arguments, (rings.size,), (GROUP,))


def csr_integrate(rng, subgroup_size):
    """A work-group sums each row of a sparse matrix, which splits every pixel between two rings."""
    radii = _radii(768)
    image = rng.random(radii.size, f32)
    rings = np.stack([radii, radii + 1], axis=1).astype(int).ravel()
    shares = np.stack([1 - radii % 1, radii % 1], axis=1).astype(f32).ravel()
    order = np.argsort(rings, kind="stable")
    starts = np.searchsorted(rings[order], np.arange(BINS + 1)).astype(i32)
    totals, areas = np.bincount(rings, shares * image.repeat(2)), np.bincount(rings, shares)
    results = [output(each, 1e-5) for each in (totals, areas, totals / areas)]
    matrix = [shares[order], (order // 2).astype(i32), starts]
    arguments = [image, *matrix, BINS, np.int8(0), 0.0, 1, *results, Local(16 * GROUP)]
    collectives = "collective/reduction collective/scan collective/comb_sort"
    module = _program(f"preprocess memset ocl_azim_CSR {collectives} medfilt", image.size)
    return kernel(module, "csr_integrate", arguments, (BINS * GROUP,), (GROUP,))


def bitonic_sort(rng, subgroup_size):
    """A work-group sorts each row in place. An invocation has eight of its numbers."""
    rows, group = 256, 128
    data = rng.permutation(rows * 8 * group).reshape(rows, -1).astype(f32)
    arguments = [Output(data, Answer(np.sort(data))), Local(32 * group)]
    module = compilers.opencl(PYFAI.text("bitonic.cl"))
    return kernel(module, "bsort_horizontal", arguments, (rows, group), (1, group))
