"""The kernels, each with its input and the answer that NumPy gives."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from small.case import Case

SMALL = {}
i32, f32 = np.int32, np.float32


def workload(make):
    SMALL[make.__name__] = lambda rng, subgroup_size: make(rng).workload()
    return make


def _neighbours(image, mode):
    return sliding_window_view(np.pad(image, 1, mode), (3, 3))


@workload
def sobel(rng):
    image = rng.integers(0, 256, (1500, 2001), np.uint8)
    near, weights = _neighbours(image.astype(int), "edge"), np.outer([1, 2, 1], [-1, 0, 1])
    slopes = [abs(np.einsum("yxij,ij->yx", near, each)) for each in (weights, weights.T)]
    body = """
    int x = ID(0), y = ID(1);
    if (x >= w || y >= h) return;
    int l = max(x - 1, 0), r = min(x + 1, w - 1), u = max(y - 1, 0), d = min(y + 1, h - 1);
    #define P(x, y) int(uint(image[(y) * w + (x)]))
    int gx = P(r, u) + 2 * P(r, y) + P(r, d) - P(l, u) - 2 * P(l, y) - P(l, d);
    int gy = P(l, d) + 2 * P(x, d) + P(r, d) - P(l, u) - 2 * P(x, u) - P(r, u);
    edges[y * w + x] = uint8_t(uint(min(int(abs(gx) + abs(gy)), 255)));
    """
    arrays = {"edges": np.zeros_like(image), "image": image}
    scalars = {"w": i32(2001), "h": i32(1500)}
    return Case(body, arrays, scalars, (2001, 1500), (16, 16), np.minimum(sum(slopes), 255))


@workload
def median(rng):
    image = rng.random((1000, 1200), f32)
    body = """
    int x = ID(0), y = ID(1);
    if (x >= w || y >= h) return;
    float v[9];
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++)
            v[3 * j + i] = image[clamp(y + j - 1, 0, h - 1) * w + clamp(x + i - 1, 0, w - 1)];
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++) {
            float low = min(v[i], v[j]);
            v[j] = max(v[i], v[j]);
            v[i] = low;
        }
    result[y * w + x] = v[4];
    """
    arrays = {"result": np.zeros_like(image), "image": image}
    expected = np.median(_neighbours(image, "edge"), axis=(2, 3))
    return Case(body, arrays, {"w": i32(1200), "h": i32(1000)}, (1200, 1000), (8, 8), expected)


@workload
def bilinear(rng):
    picture, size = rng.integers(0, 256, (512, 512, 4), np.uint8), 1000
    y, x = (np.mgrid[:size, :size] + 0.5) / size
    expected, places = 0, [512 * v - 0.5 for v in (0.8 * y - 0.3 * x + 0.2, 0.8 * x + 0.3 * y)]
    for corner in np.ndindex(2, 2):
        at = [np.clip(np.floor(p) + k, 0, 511).astype(int) for p, k in zip(places, corner)]
        weight = np.prod([p % 1 if k else 1 - p % 1 for p, k in zip(places, corner)], axis=0)
        expected = expected + picture[at[0], at[1]] / 255 * weight[..., None]
    body = """
    if (ID(0) >= n || ID(1) >= n) return;
    float x = (float(ID(0)) + 0.5f) / float(n), y = (float(ID(1)) + 0.5f) / float(n);
    V4 texel = SAMPLE(picture, vec2(0.8f * x + 0.3f * y, 0.8f * y - 0.3f * x + 0.2f));
    int at = 4 * (ID(1) * n + ID(0));
    result[at] = texel.x; result[at + 1] = texel.y;
    result[at + 2] = texel.z; result[at + 3] = texel.w;
    """
    arrays = {"result": np.zeros((size, size, 4), f32), "picture": picture}
    return Case(body, arrays, {"n": i32(size)}, (size, size), (16, 16), expected, 0.02)


@workload
def bitonic_sort(rng):
    keys = rng.integers(0, 1 << 32, (1500, 256), np.uint32)
    body = """
    int i = LOCAL_ID;
    tile[i] = keys[ID(0)];
    SYNC;
    for (int size = 2; size <= n; size *= 2)
        for (int step = size / 2; step > 0; step /= 2) {
            uint own = tile[i], other = tile[i ^ step];
            SYNC;
            tile[i] = ((i & step) == 0) == ((i & size) == 0) ? min(own, other) : max(own, other);
            SYNC;
        }
    sorted[ID(0)] = tile[i];
    """
    arrays, shared = {"sorted": np.zeros_like(keys), "keys": keys}, ["uint tile[256]"]
    return Case(body, arrays, {"n": i32(256)}, (keys.size,), (256,), np.sort(keys), shared=shared)


@workload
def binary_search(rng):
    table, keys = np.sort(rng.random(30_000, f32)), rng.random(400_001, f32)
    body = """
    if (ID(0) >= n) return;
    float key = keys[ID(0)];
    int low = 0, high = count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1; else high = middle;
    }
    places[ID(0)] = low;
    """
    arrays = {"places": np.zeros(keys.size, i32), "table": table, "keys": keys}
    scalars = {"n": i32(keys.size), "count": i32(table.size)}
    return Case(body, arrays, scalars, keys.shape, (64,), np.searchsorted(table, keys))


@workload
def chacha(rng):
    key, count = rng.integers(0, 1 << 32, 16, np.uint32), 150_000
    start = np.repeat(key[:, None], count, axis=1)
    start[12] = np.arange(count)
    s = start.copy()
    for turn in range(80):
        shift = turn // 4 % 2
        a, b, c, d = (4 * row + (turn + shift * row) % 4 for row in range(4))
        for p, q, r, by in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
            s[p] += s[q]
            s[r] = (s[r] ^ s[p]) << by | (s[r] ^ s[p]) >> 32 - by
    body = """
    if (ID(0) >= n) return;
    #define MIX(p, q, r, by) s[p] += s[q]; s[r] ^= s[p]; s[r] = s[r] << by | s[r] >> (32 - by);
    #define QUARTER(a, b, c, d) MIX(a, b, d, 16) MIX(c, d, b, 12) MIX(a, b, d, 8) MIX(c, d, b, 7)
    uint s[16];
    for (int i = 0; i < 16; i++) s[i] = i == 12 ? uint(ID(0)) : key[i];
    for (int turn = 0; turn < 10; turn++) {
        QUARTER(0, 4, 8, 12) QUARTER(1, 5, 9, 13) QUARTER(2, 6, 10, 14) QUARTER(3, 7, 11, 15)
        QUARTER(0, 5, 10, 15) QUARTER(1, 6, 11, 12) QUARTER(2, 7, 8, 13) QUARTER(3, 4, 9, 14)
    }
    for (int i = 0; i < 16; i++) stream[16 * ID(0) + i] = s[i] + (i == 12 ? uint(ID(0)) : key[i]);
    """
    arrays = {"stream": np.zeros((count, 16), np.uint32), "key": key}
    return Case(body, arrays, {"n": i32(count)}, (count,), (128,), (s + start).T)


@workload
def heat(rng):
    field = rng.random((130, 130, 130), f32)
    around = sum(np.roll(field, by, axis) for by in (-1, 1) for axis in range(3))
    expected = field.copy()
    expected[1:-1, 1:-1, 1:-1] = (field + 0.1 * (around - 6 * field))[1:-1, 1:-1, 1:-1]
    body = """
    int x = ID(0), y = ID(1), z = ID(2), at = (z * n + y) * n + x;
    if (x >= n || y >= n || z >= n) return;
    float t = field[at];
    if (x > 0 && y > 0 && z > 0 && x < n - 1 && y < n - 1 && z < n - 1)
        t += rate * (field[at - 1] + field[at + 1] + field[at - n] + field[at + n]
                     + field[at - n * n] + field[at + n * n] - 6.0f * t);
    next[at] = t;
    """
    arrays, scalars = {"next": np.zeros_like(field), "field": field}, {"n": i32(130)}
    return Case(body, arrays, scalars | {"rate": f32(0.1)}, field.shape, (8, 8, 2), expected, 1e-5)


@workload
def life(rng):
    cells = rng.integers(0, 2, (1000, 1500), np.uint32)
    total = _neighbours(cells, "wrap").sum(axis=(2, 3))
    body = """
    int x = ID(0), y = ID(1);
    if (x >= w || y >= h) return;
    uint total = 0u;
    for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++)
            total += cells[(y + j + h) % h * w + (x + i + w) % w];
    next[y * w + x] = total == 3u || (total == 4u && cells[y * w + x] != 0u) ? 1u : 0u;
    """
    arrays = {"next": np.zeros_like(cells), "cells": cells}
    expected = (total == 3) | (total == 4) & (cells == 1)
    return Case(body, arrays, {"w": i32(1500), "h": i32(1000)}, (1500, 1000), (32, 4), expected)


@workload
def fir(rng):
    signal, taps = rng.random(1_000_000, f32), rng.random(63, f32)
    body = """
    int i = ID(0);
    if (i >= n) return;
    float sum = 0.0f;
    for (int k = 0; k < count; k++)
        if (i >= k) sum += taps[k] * signal[i - k];
    result[i] = sum;
    """
    arrays = {"result": np.zeros_like(signal), "signal": signal, "taps": taps}
    scalars = {"n": i32(signal.size), "count": i32(taps.size)}
    expected = np.convolve(signal, taps)[: signal.size]
    return Case(body, arrays, scalars, signal.shape, (256,), expected, 1e-3)


@workload
def fft(rng):
    signal = rng.random((1500, 256, 2), f32)
    spectrum = np.fft.fft(signal[..., 0] + 1j * signal[..., 1])
    body = """
    int i = LOCAL_ID, base = 512 * GROUP_ID;
    for (int at = i; at < 256; at += 128) {
        re[at] = signal[base + 2 * at]; im[at] = signal[base + 2 * at + 1];
    }
    SYNC;
    for (int span = 1; span < n; span *= 2) {
        int k = i & (span - 1), to = 2 * (i - k) + k;
        float angle = -3.14159265f * float(k) / float(span), c = cos(angle), s = sin(angle);
        float ar = re[i], ai = im[i];
        float br = re[i + 128] * c - im[i + 128] * s, bi = re[i + 128] * s + im[i + 128] * c;
        SYNC;
        re[to] = ar + br; im[to] = ai + bi; re[to + span] = ar - br; im[to + span] = ai - bi;
        SYNC;
    }
    for (int at = i; at < 256; at += 128) {
        result[base + 2 * at] = re[at]; result[base + 2 * at + 1] = im[at];
    }
    """
    arrays = {"result": np.zeros_like(signal), "signal": signal}
    expected, shared = np.dstack([spectrum.real, spectrum.imag]), ["float re[256]", "float im[256]"]
    return Case(body, arrays, {"n": i32(256)}, (1500 * 128,), (128,), expected, 0.2, shared=shared)


@workload
def int8_layer(rng):
    inputs = rng.integers(-128, 128, (200, 512), np.int8)
    weights = rng.integers(-128, 128, (500, 512), np.int8)
    body = """
    int unit = ID(0), row = ID(1), sum = 0;
    if (unit >= units) return;
    for (int k = 0; k < depth; k++)
        sum += int(inputs[row * depth + k]) * int(weights[unit * depth + k]);
    result[row * units + unit] = max(float(sum) * scale, 0.0f);
    """
    arrays = {"result": np.zeros((200, 500), f32), "inputs": inputs, "weights": weights}
    scalars = {"units": i32(500), "depth": i32(512), "scale": f32(1 / 1024)}
    expected = np.maximum(inputs.astype(float) @ weights.T / 1024, 0)
    return Case(body, arrays, scalars, (500, 200), (64, 1), expected)


@workload
def kmeans(rng):
    points, centres = rng.random((100_000, 8), f32), rng.random((32, 8), f32)
    body = """
    if (ID(0) >= n) return;
    float best = 1e30f;
    for (int c = 0; c < count; c++) {
        float sum = 0.0f;
        for (int k = 0; k < 8; k++) {
            float d = points[8 * ID(0) + k] - centres[8 * c + k];
            sum += d * d;
        }
        best = min(best, sum);
    }
    nearest[ID(0)] = best;
    """
    arrays = {"nearest": np.zeros(len(points), f32), "points": points, "centres": centres}
    expected = np.min([((points - centre) ** 2).sum(axis=1) for centre in centres], axis=0)
    scalars = {"n": i32(len(points)), "count": i32(32)}
    return Case(body, arrays, scalars, (len(points),), (64,), expected, 1e-5)


@workload
def transpose(rng):
    matrix = rng.random((1200, 1600), f32)
    body = """
    int x = ID(0), y = ID(1), i = x % 16, j = y % 16;
    tile[17 * j + i] = matrix[y * w + x];
    SYNC;
    result[(x - i + j) * h + y - j + i] = tile[17 * i + j];
    """
    arrays = {"result": np.zeros((1600, 1200), f32), "matrix": matrix}
    scalars, shared = {"w": i32(1600), "h": i32(1200)}, ["float tile[272]"]
    return Case(body, arrays, scalars, (1600, 1200), (16, 16), matrix.T, shared=shared)
