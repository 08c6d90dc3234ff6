"""A kernel's code changes as it gets hot, and its results do not."""

import math
import threading

import numpy as np
import pytest
import toolchain
from cpu.build import HALF, TARGETS, cl, kernel, shader

import spv2llvm
from spv2llvm.cpu import pipeline
from spv2llvm.cpu.launch import tiers

STRIDED = """kernel void k(global int *y, global const int *x, int stride, int add) {
    int i = get_global_id(0); y[i] = x[i * stride] + add; }"""


@pytest.fixture
def compiles(monkeypatch):
    """Lists the tuning of each compile, which is None for quick code. Nothing gets hot by time."""
    monkeypatch.delenv("SPV2LLVM_TIER")
    for name in ("HOT_SHARE", "TRIAL_SHARE"):
        monkeypatch.setattr(tiers, name, 1e6)
    found, vectorise = [], pipeline.vectorise

    def counted(program, variant, *rest):
        found.append(variant.tuning)
        return vectorise(program, variant, *rest)

    monkeypatch.setattr(pipeline, "vectorise", counted)
    return found


def strided(kernel, stride, add, size=100, length=1000):
    x, y = np.arange(length, dtype=np.int32), np.zeros(size, np.int32)
    kernel(y, x, stride, add, global_size=size)
    assert (y == x[::stride][:size] + add).all()


def test_a_few_short_launches_compile_once(compiles):
    kernel = cl(STRIDED)
    for stride in range(1, 9):
        strided(kernel, stride, 0, size=stride)
    assert compiles == [None]


def test_hot_code_is_not_used_for_other_values_and_is_soon_general(compiles, monkeypatch):
    monkeypatch.setattr(tiers, "HOT_SHARE", 0)
    kernel = cl(STRIDED)
    for add in range(5):
        strided(kernel, 3, add)
    assert len(compiles) == 2
    for turn in range(40):
        strided(kernel, 1 + (turn % 7), turn, size=90 + (turn % 3), length=900 + turn)
    assert len(compiles) == 3


def test_hot_code_that_needs_no_check_is_not_used_for_a_shorter_array(compiles, monkeypatch):
    monkeypatch.setattr(tiers, "HOT_SHARE", 0)
    kernel = cl(STRIDED)
    for _ in range(4):
        strided(kernel, 3, 0)
    with pytest.raises(spv2llvm.KernelError, match=r"\(99, 0, 0\) read 4 bytes at offset 1188"):
        strided(kernel, 3, 0, length=297)


def test_widths_are_tried_once_and_the_winner_is_kept(compiles, monkeypatch, tmp_path):
    monkeypatch.setenv("SPV2LLVM_CACHE", str(tmp_path))
    monkeypatch.setattr(tiers, "HOT_SHARE", 0)
    monkeypatch.setattr(tiers, "TRIAL_SHARE", 0)
    for _ in range(2):
        kernel = cl(STRIDED)
        for _ in range(60):
            strided(kernel, 5, 1)
    widths = [each.width for each in compiles[1:]]
    assert len(set(widths)) == len(widths) > 1
    strided(cl(STRIDED), 6, 2)
    assert compiles.count(None) == 1


@pytest.mark.parametrize("barrier", ["", "barrier(CLK_LOCAL_MEM_FENCE);"])
@pytest.mark.parametrize(
    "size", [(300_001,), (1000, 333), (70, 41, 90), (5, 999, 40), (2, 100_001), (24, 130, 70)]
)
def test_a_long_launch_changes_its_code_and_runs_each_invocation_once(
    compiles, monkeypatch, size, barrier
):
    monkeypatch.setattr(tiers, "HOT_SHARE", 0)
    monkeypatch.setattr(tiers, "LONG_LAUNCH", 0)
    source = f"""kernel void k(global int *y) {{
        {barrier} size_t i = get_global_linear_id(); y[i] += i + 1; }}"""
    y = np.zeros(math.prod(size), np.int32)
    cl(source, threads=1)(y, global_size=size)
    assert (y == np.arange(y.size) + 1).all()
    assert len(compiles) == 2


def test_threads_share_a_kernel_while_it_gets_hot(compiles, monkeypatch):
    monkeypatch.setattr(tiers, "HOT_SHARE", 0)
    monkeypatch.setattr(tiers, "TRIAL_SHARE", 0)
    kernel, done = cl(STRIDED), []

    def work(stride):
        for turn in range(100):
            strided(kernel, stride, turn)
        done.append(stride)

    threads = [threading.Thread(target=work, args=(stride,)) for stride in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(done) == [1, 2, 3]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("language", ["opencl", "glsl"])
def test_every_tier_and_width_gives_the_same_bits(monkeypatch, language, target):
    """Unrolling and hoisting bring products and sums together that quick code keeps apart."""
    body = """float a[4], s = x[i], z = 0;
        for (int j = 0; j < n; j++) a[j] = x[i + j] * x[i + 7];
        for (int j = 0; j < n; j++) s = (s * x[i + 5] - a[j]) + x[i + 6] * x[i + 8];
        for (int j = 0; j < n; j++) z = max(z, x[i + j] * 0.0f);
        y[i] = s + exp(s * 0.1f); y[i + 256] = z;
        y[i + 512] = WIDE(HALF(s) * HALF(s) + HALF(a[1]));"""
    if language == "opencl":
        source = f"""{HALF}kernel void k(global float *y, global const float *x, int n) {{
            int i = get_global_id(0); {body.replace("max", "fmax")} }}"""
        module = toolchain.bitcode(source, "-ffp-contract=fast", "-DWIDE=", "-DHALF=(half)")
    else:
        source = f"""#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 64) in; layout(push_constant) uniform P {{ int n; }};
        layout(binding = 0) buffer Y {{ float y[]; }};
        layout(binding = 1) buffer X {{ float x[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"""
        source = source.replace("WIDE", "float").replace("HALF", "float16_t")
    x, results = np.random.default_rng(0).standard_normal(300, np.float32), set()
    for tier in ("quick", "hot", "1", "64"):
        monkeypatch.setenv("SPV2LLVM_TIER", tier)
        y = np.zeros(768, np.float32)
        if language == "opencl":
            kernel(module, TARGETS[target])(y, x, 4, global_size=256)
        else:
            made = shader(source, target=TARGETS[target])
            made(bindings={"y": y, "x": x}, push_constants={"n": 4}, groups=4)
        results.add(y.tobytes())
    assert len(results) == 1
    s = x[:256].astype(np.float64)
    for j in range(4):
        s = (s * x[5:261]) - (x[j : j + 256] * x[7:263]) + (x[6:262] * x[8:264])
    assert np.allclose(y[:256], s + np.exp(s * 0.1), rtol=1e-3, atol=1e-4)


def test_a_tier_that_does_not_exist(monkeypatch):
    monkeypatch.setenv("SPV2LLVM_TIER", "warm")
    with pytest.raises(spv2llvm.LaunchError, match="SPV2LLVM_TIER is 'warm'"):
        cl(STRIDED)
