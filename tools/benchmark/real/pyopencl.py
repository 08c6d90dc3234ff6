"""pyopencl's random numbers and Bessel functions."""

import ast
import os

import compilers
import numpy as np
from workload import Answer, Output, f32, kernel, output, u32

from real.packages import PYOPENCL

GROUP = 128
ITEMS = 32 * os.cpu_count() * GROUP  # pyopencl spreads any large array over this many
THREEFRY_ROTATIONS = [(10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)]


def _compiled(source, *flags):
    return compilers.opencl(source, f"-I{PYOPENCL.path('cl')}", *flags)


def _generator(name, key_length, transform):
    """Fills in the template that `clrandom` has for all its generators."""
    nodes = ast.walk(ast.parse(PYOPENCL.text("clrandom.py")))
    texts = (str(node.value) for node in nodes if isinstance(node, ast.Constant))
    source = next(text for text in texts if "{rng_expr}" in text).format(
        kernel_name="generate",
        gen_name=f"{name}4x32",
        header_name=f"pyopencl-random123/{name}.cl",
        output_t="float",
        key_length=key_length,
        include_box_muller=int(bool(transform)),
        rng_expr=f"shift + scale * {transform}(0x1p-32f * convert_float4(gen))",
    )
    return _compiled(source)


def _streams(rng, count, key_length):
    """The seed, and the key and counter of each four numbers. An invocation's id starts its key."""
    seed = rng.integers(1 << 30, size=key_length + 3).tolist()
    step, invocation = np.divmod(np.arange(count // 4, dtype=u32), u32(ITEMS))
    words = [np.full_like(step, word) for word in seed]
    key, (low, *high) = [invocation, *words[:-4]], words[-4:]
    return seed, key, [low + step, *high]


def _fractions(words):
    return (np.stack(words, axis=1).astype(f32) * f32(2**-32)).astype(float)


def philox_uniform(rng, subgroup_size):
    count = 1 << 22
    seed, key, x = _streams(rng, count, 2)
    for _ in range(10):
        a, b = x[0] * np.uint64([0xD2511F53]), x[2] * np.uint64([0xCD9E8D57])
        x = [(b >> 32) ^ x[1] ^ key[0], b, (a >> 32) ^ x[3] ^ key[1], a]
        x = [word.astype(u32) for word in x]
        key = [key[0] + u32(0x9E3779B9), key[1] + u32(0xBB67AE85)]
    arguments = [*seed, output(_fractions(x), 1e-7), np.int64(count), 1.0, 0.0]
    return kernel(_generator("philox", 2, ""), "generate", arguments, (ITEMS,), (GROUP,))


def threefry_normal(rng, subgroup_size):
    count = 1 << 21
    seed, key, x = _streams(rng, count, 4)
    key.append(np.bitwise_xor.reduce(key) ^ u32(0x1BD11BDA))
    x = [word + part for word, part in zip(x, key)]
    for at in range(20):
        for to, other, by in zip((0, 2), (3, 1) if at % 2 else (1, 3), THREEFRY_ROTATIONS[at % 8]):
            x[to] += x[other]
            x[other] = (x[other] << by | x[other] >> (32 - by)) ^ x[to]
        if at % 4 == 3:
            injection = at // 4 + 1
            x = [word + key[(injection + n) % 5] for n, word in enumerate(x)]
            x[3] += u32(injection)
    sizes, turns = _fractions(x).reshape(-1, 2).T
    points = np.sqrt(-2 * np.log(sizes)) * np.exp(2j * np.pi * turns)
    arguments = [*seed, output(points.view(float), 1e-5), np.int64(count), 1.0, 0.0]
    module = _generator("threefry", 4, "box_muller")
    return kernel(module, "generate", arguments, (ITEMS,), (GROUP,))


def _integral(function, end):
    nodes, weights = np.polynomial.legendre.leggauss(128)
    return end / 2 * weights @ function(end / 2 * (nodes[:, None] + 1))


def bessel_y(rng, subgroup_size):
    """The answer is from the function's two integrals, at points that the input repeats."""
    order, x, picks = 3, rng.uniform(1, 30, 4096), rng.integers(4096, size=200_000)
    wave = _integral(lambda t: np.sin(x * np.sin(t) - order * t), np.pi)
    tail = _integral(lambda t: 2 * np.sinh(order * t) * np.exp(-x * np.sinh(t)), 5)
    source = """
    #include <pyopencl-bessel-y.cl>
    kernel void each(global double *y, int order, global double *x, long count) {
        for (long at = get_global_id(0); at < count; at += get_global_size(0))
            y[at] = bessel_yn(order, x[at]);
    }"""
    y = Output(np.zeros(len(picks)), Answer(((wave - tail) / np.pi)[picks], 1e-11))
    arguments = [y, order, x[picks], np.int64(len(picks))]
    module = _compiled(source, compilers.NO_PACKING)
    return kernel(module, "each", arguments, (ITEMS,), (GROUP,))
