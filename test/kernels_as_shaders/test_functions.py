"""The built-in functions of a kernel that has become a shader."""

import math
from fractions import Fraction

import numpy as np
import pytest
from cpu.test_maths import OPENCL, check, samples
from kernels_as_shaders.harness import Local, Resource, both, on_jit, on_lavapipe, shader

import spv2llvm


def results_of(table, type, run, x, y):
    body = "".join(f"out[{at} * n + i] = {call};" for at, call in enumerate(table))
    source = f"""kernel void k(global {type} *out, global {type} *xs, global {type} *ys, int n) {{
        int i = get_global_id(0); {type} x = xs[i], y = ys[i]; {body} }}"""
    module, out = shader(source), np.zeros((len(table), x.size), x.dtype)
    assert ("Float64" in spv2llvm.info(module).capabilities) == (type == "double")
    return run(module, out, x, y, np.int32(x.size), groups=(x.size // 4,), local=(4,))[0]


@pytest.mark.parametrize("type", ["float", "double"])
def test_maths_is_as_exact_as_opencl_asks(type):
    x, y = samples({"float": np.float32, "double": np.float64}[type])
    check(OPENCL, results_of(OPENCL, type, on_jit, x, y), x, y)


def test_maths_on_a_device_that_has_no_fused_multiply_add():
    """lavapipe also flushes subnormal numbers, which OpenCL allows for floats."""
    x, y = (np.where(abs(each) < 1e-10, 0, each) for each in samples(np.float32))
    table = {call: row for call, row in OPENCL.items() if call != "sqrt(x)"}
    found = results_of(table, "float", on_lavapipe, x, y)

    def flushed(model, own):
        return lambda *values: np.where(
            (abs(model(*values)) < 1.2e-38) & (own == 0), 0, model(*values)
        )

    rows = zip(table.items(), found)
    check({call: (flushed(model, own), bound) for (call, (model, bound)), own in rows}, found, x, y)


def test_fma_rounds_once():
    rng = np.random.default_rng(3)
    x, y = rng.uniform(1, 2, (2, 2000)).astype(np.float32)
    addends = {"-x * y": -x * y, "y * 0x1p-24f": y * np.float32(2**-24), "x * 3": x * 3}
    found = results_of([f"fma(x, y, {each})" for each in addends], "float", on_lavapipe, x, y)
    for row, addend in zip(found, addends.values()):
        for got, *values in zip(row.tolist(), x.tolist(), y.tolist(), addend.tolist()):
            exact = Fraction(values[0]) * Fraction(values[1]) + Fraction(values[2])
            assert abs(got - exact) <= Fraction(2) ** (math.frexp(exact)[1] - 25)


def test_halves_are_stored_with_each_rounding():
    source = """kernel void k(global half *out, global float *x) {
      int i = get_global_id(0);
      vstore_half(x[i], i, out); vstore_half_rtz(x[i], 4 + i, out);
      vstore_half_rtp(x[i], 8 + i, out);
      x[i] = vload_half(i, out);
    }"""
    x = np.float32([1 + 2**-11 + 2**-20, -70000, 2**-25 * 1.5, -0.0])
    out, back = both(shader(source), np.zeros(12, np.uint16), x, local=(4,))
    nearest = [0x3C01, 0xFC00, 1, 0x8000]
    assert out.tolist() == [*nearest, 0x3C00, 0xFBFF, 0, 0x8000, 0x3C01, 0xFBFF, 1, 0x8000]
    np.testing.assert_array_equal(back, np.uint16(nearest).view(np.float16))


@pytest.mark.parametrize("size", [1, 8, 21])
def test_work_group_and_subgroup_functions(size):
    source = """kernel void k(global int *out, global int *x, local int *tile) {
      int i = get_local_id(0), n = get_local_size(0);
      event_t copy = async_work_group_copy(tile, x, n, 0);
      wait_group_events(1, &copy);
      int own = tile[n - 1 - i];
      out[i] = work_group_scan_exclusive_add(own);
      out[n + i] = work_group_reduce_max(own) + work_group_any(own == 3);
      out[n + i] += work_group_broadcast(own, 0);
      out[2 * n + i] = sub_group_scan_inclusive_add(own);
      out[3 * n + i] = sub_group_scan_exclusive_min((char)own) + get_sub_group_size();
    }"""
    x = np.arange(size, dtype=np.int32)
    out, _ = both(shader(source), np.zeros((4, size), np.int32), x, Local(4 * size), local=(size,))
    own, subgroups = x[::-1], np.split(x[::-1], range(8, size, 8))
    assert out[0].tolist() == (own.cumsum() - own).tolist()
    assert set(out[1]) == {2 * own[0] + (size > 3)}
    assert out[2].tolist() == [v for each in subgroups for v in each.cumsum()]
    assert out[3].tolist() == [v + len(each) for each in subgroups for v in [127, *each[:-1]]]


@pytest.mark.parametrize("filter", ["NEAREST", "LINEAR"])
@pytest.mark.parametrize("address", ["CLAMP", "CLAMP_TO_EDGE", "REPEAT", "MIRRORED_REPEAT"])
def test_a_sampler_that_the_kernel_declares(filter, address):
    source = f"""
    constant sampler_t s = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_{address} | CLK_FILTER_{filter};
    kernel void k(global float4 *out, read_only image2d_t picture) {{
      int i = get_global_id(0);
      out[i] = read_imagef(picture, s, (float2)(i * 0.109375f - 1.28125f, 0.5f));
    }}"""
    row = np.uint8([0, 255, 51, 102])
    texels = Resource("texture", [np.tile(row[None, :, None], (2, 1, 4))])
    out, _ = on_lavapipe(shader(source), np.zeros((32, 4), np.float32), texels, local=(32,))
    mode = {"CLAMP": "constant", "CLAMP_TO_EDGE": "edge", "REPEAT": "wrap"}.get(
        address, "symmetric"
    )
    padded, places = np.pad(row / 255, 8, mode), (np.arange(32) * 0.109375 - 1.28125) * 4 + 8
    linear = np.interp(places, np.arange(20) + 0.5, padded)
    wanted = linear if filter == "LINEAR" else padded[places.astype(int)]
    np.testing.assert_allclose(out[:, 0], wanted, atol=1e-6)


def test_images_are_read_written_and_sampled():
    source = """kernel void k(write_only image2d_t out, read_only image2d_t in, sampler_t s) {
      int2 at = (int2)(get_global_id(0), get_global_id(1));
      int4 sum = read_imagei(in, at) + read_imagei(in, s, at + (int2)(1, 0));
      write_imagei(out, at, sum + get_image_width(in));
    }"""
    texels = np.arange(-12, 12, dtype=np.int32).reshape(2, 3, 4)
    out, sampler = np.zeros_like(texels), spv2llvm.Sampler("nearest", normalized=False)
    bindings = {(0, 0): spv2llvm.Image(out), (0, 1): spv2llvm.Image(texels), (0, 2): sampler}
    spv2llvm.jit(shader(source))(bindings=bindings, groups=(3, 2))
    np.testing.assert_array_equal(out, texels + texels[:, [1, 2, 2]] + 3)
