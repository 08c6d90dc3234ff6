"""Other projects' kernels, with our own launches and answers. Each module is for one project.

A kernel is a function of a random generator and lavapipe's subgroup size, and gives a `Workload`.
"""

from real import ggml, gputools, ncnn, pyfai, pyopencl, sasmodels, silx

# The JIT may be profiled and tuned on the first of each pair, and never on the second. Add kernels
# in pairs of a kind, before timing them, and take none out for being slow.
PAIRS = [
    (pyopencl.philox_uniform, pyopencl.threefry_normal),  # random numbers
    (pyopencl.bessel_y, sasmodels.cylinder),  # special functions of doubles
    (silx.histogram, pyfai.histogram),  # atomics
    (pyfai.csr_integrate, silx.backprojection),  # gathers
    (pyfai.bitonic_sort, gputools.median),  # sorting and selection
    (gputools.convolve_3d, silx.convolve_2d),  # stencils
    (ggml.cumsum, gputools.scan),  # scans
    (ggml.quantize_q8_1, ggml.mul_mv_q6_k),  # quantised bytes
    (ncnn.winograd_gemm, ncnn.convolution),  # products of packed channels
    (ncnn.depthwise, ncnn.pooling),  # windows
    (ggml.im2col, ncnn.interp),  # resampling
    (ggml.conv_2d, ggml.rope),  # other layers
]
PROBE, HELD_OUT = (
    {f"{make.__module__.removeprefix('real.')}_{make.__name__}": make for make in side}
    for side in zip(*PAIRS)
)
