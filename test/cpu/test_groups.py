"""Invocations that work together: barriers, atomics, and subgroup and work-group operations."""

from functools import partial

import numpy as np
import pytest
import toolchain
from cpu.build import HALF, TARGETS, cl, ir, kernel, llvm, shader

from spv2llvm import LaunchError, LocalMemory, to_spirv
from spv2llvm.cpu.targets import MACHINES

RNG = np.random.default_rng
EXTENSIONS = "".join(
    f"#extension GL_{name} : require\n"
    for name in (
        *(f"KHR_shader_subgroup_{part}" for part in ("arithmetic", "ballot", "vote", "clustered")),
        *(f"KHR_shader_subgroup_{part}" for part in ("shuffle", "shuffle_relative", "quad")),
        *(f"EXT_shader_subgroup_extended_types_{t}" for t in ("int8", "int16", "int64", "float16")),
        "EXT_shader_explicit_arithmetic_types",
        "NV_shader_subgroup_partitioned",
        "EXT_shader_atomic_float",
    )
)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("size", [1, 7, 64, 100])
def test_a_scan_through_local_memory(size, target):
    source = """kernel void k(global int *y, local int *t) {
        int i = get_local_id(0); t[i] = y[get_global_id(0)];
        for (int step = 1; step < get_local_size(0); step *= 2) {
            barrier(CLK_LOCAL_MEM_FENCE); int before = i >= step ? t[i - step] : 0;
            barrier(CLK_LOCAL_MEM_FENCE); t[i] += before;
        }
        y[get_global_id(0)] = t[i]; }"""
    x = RNG(0).integers(-99, 99, (5, size), np.int32)
    y = x.copy()
    cl(source, target=TARGETS[target])(
        y, LocalMemory(4 * size), global_size=y.size, local_size=size
    )
    assert (y == x.cumsum(1)).all()


@pytest.mark.parametrize("optimise", ["-O0", "-O2"])
def test_barriers_in_conditions_uneven_loops_and_after_exits(optimise):
    source = """kernel void k(global int *y) {
        local int t[40]; int i = get_local_id(0), g = get_group_id(0), own[3] = {i, 2 * i, 3 * i};
        if (g == 1) return;
        int v = y[40 * g + i];
        for (int turn = 0; turn < g; turn++) {
            for (int j = 0; j < i % 4; j++) v += own[j];
            if (turn % 3 == 2) continue;
            t[i] = v; barrier(CLK_LOCAL_MEM_FENCE);
            v = t[39 - i]; barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (i == 5) return;
        y[40 * g + i] = v + own[v % 3]; }"""
    x, i = RNG(0).integers(0, 99, (6, 40), np.int32), np.arange(40)
    y = x.copy()
    cl(source, optimise)(y, global_size=240, local_size=40)
    for g in (0, 2, 3, 4, 5):
        v = x[g]
        for turn in range(g):
            v = (v + i * np.array([0, 1, 3, 6])[i % 4])[:: 1 if turn % 3 == 2 else -1]
        x[g] = np.where(i == 5, x[g], v + i * (v % 3 + 1))
    assert (y == x).all()


@pytest.mark.parametrize("triple", ["spir64", "spir"])
@pytest.mark.parametrize("build", [cl, ir])
def test_async_copies_and_generic_pointers(build, triple):
    k = build(
        """void add(int *p, int n) { *p += n + (to_local(p) ? 100 : to_private(p) ? 200 : 300); }
        kernel void k(global int *y, global int *x) {
        local int t[10]; int i = get_local_id(0), own = 0;
        event_t done = async_work_group_strided_copy(t, x, 10, 2, 0); wait_group_events(1, &done);
        int *choices[] = {t + i, &own, x + 2 * i + 1};
        add(choices[i % 3], i); t[i] += own; barrier(CLK_LOCAL_MEM_FENCE);
        done = async_work_group_copy(y, t, 10, 0); wait_group_events(1, &done); }""",
        "-O0",
        f"--target={triple}",
    )
    x, y, i = np.arange(20, dtype=np.int32), np.zeros(10, np.int32), np.arange(10)
    k(y, x, global_size=10, local_size=10)
    assert (y == 2 * i + (i % 3 < 2) * (i + 100 + i % 3 * 100)).all()
    assert (x[1::2] == 2 * i + 1 + (i % 3 == 2) * (i + 300)).all()


@pytest.mark.parametrize("target", TARGETS)
def test_atomics_from_many_threads(target):
    source = """kernel void k(global int *y, global int *bins, global int *tickets, global int *x) {
        int i = get_global_id(0), v = x[i], old;
        atomic_add(y, v); atomic_min(y + 1, v); atomic_max((global uint *)y + 2, v);
        atomic_xor(y + 3, v); atomic_dec(bins + (v & 15));
        if (v & 1) tickets[atomic_inc(y + 4)] = i;
        if (i % 64 < 2) do old = y[5]; while (atomic_cmpxchg(y + 5, old, old + 3) != old); }"""
    x = RNG(0).integers(-9999, 9999, 1 << 17, np.int32)
    y, bins, tickets = np.zeros(6, np.int32), np.zeros(16, np.int32), np.zeros_like(x)
    cl(source, threads=4, target=TARGETS[target])(y, bins, tickets, x, global_size=x.size)
    odd = np.flatnonzero(x & 1)
    assert y.tolist() == [
        x.sum(),
        x.min(),
        -1,
        np.bitwise_xor.reduce(x),
        odd.size,
        6 * x.size // 64,
    ]
    assert (-bins == np.bincount(x & 15)).all()
    assert (np.sort(tickets[: odd.size]) == odd).all()


def test_float_atomics_in_shared_memory_and_buffers():
    source = """layout(local_size_x = 48) in; layout(binding = 0) buffer B { float y[]; };
        shared float sums[3];
        void main() { uint i = gl_LocalInvocationIndex;
            if (i < 3) sums[i] = 0; barrier();
            atomicAdd(sums[i % 3], i / 2.0); barrier();
            if (i < 3) atomicAdd(y[i], sums[i]); }"""
    y = np.zeros(3, np.float32)
    shader(EXTENSIONS + source, threads=4)(bindings={"y": y}, groups=1000)
    assert y.tolist() == (500 * np.arange(48).reshape(16, 3).sum(0)).tolist()


# From the values of the active lanes, by lane, and this lane's number.
SUBGROUP = {
    "subgroupAdd(v)": lambda all, i: sum(all.values()),
    "subgroupInclusiveMax(v)": lambda all, i: max(v for j, v in all.items() if j <= i),
    "subgroupExclusiveAdd(v)": lambda all, i: sum(v for j, v in all.items() if j < i),
    "int(subgroupMin(double(v)))": lambda all, i: min(all.values()),
    "subgroupClusteredAdd(v, 4)": lambda all, i: sum(v for j, v in all.items() if j // 4 == i // 4),
    "subgroupBroadcastFirst(v)": lambda all, i: all[min(all)],
    "subgroupShuffle(v, subgroupBallotFindMSB(here))": lambda all, i: all[max(all)],
    "int(subgroupElect())": lambda all, i: i == min(all),
    "int(subgroupAny(v > 80))": lambda all, i: max(all.values()) > 80,
    "int(subgroupBallotExclusiveBitCount(here))": lambda all, i: sum(j < i for j in all),
    "subgroupPartitionedInclusiveAddNV(v, subgroupPartitionNV(v & 3))": lambda all, i: sum(
        v for j, v in all.items() if j <= i and v & 3 == all[i] & 3
    ),
}


@pytest.mark.parametrize(
    ("size", "target"),
    [(size, "host") for size in (4, 8, 32, 64, 128)] + [(16, each) for each in TARGETS],
)
def test_subgroups_under_divergence_in_a_loop_and_partly_filled(size, target):
    body = "".join(f"y[i][{at}] += {call};" for at, call in enumerate(SUBGROUP))
    source = f"""layout(local_size_x = 70) in; layout(binding = 0) buffer A {{ int x[]; }};
        layout(binding = 1) buffer B {{ int y[][{len(SUBGROUP)}]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x;
            for (int v = x[i]; v > 0; v -= 37)
                if (v % 3 != 0) {{ uvec4 here = subgroupBallot(true); {body} }} }}"""
    x, y = RNG(size).integers(0, 99, (2, 70), np.int32), np.zeros((2, 70, len(SUBGROUP)), np.int32)
    k = shader(EXTENSIONS + source, subgroup_size=size, target=TARGETS[target])
    k(bindings={"x": x, "y": y}, groups=2)
    for group, turn, first in np.ndindex(2, 3, -(-70 // size)):
        values = x[group, first * size :][:size].tolist()
        active = {j: v for j, v in enumerate(w - 37 * turn for w in values) if v > 0 and v % 3}
        for lane in active:
            y[group, first * size + lane] -= [model(active, lane) for model in SUBGROUP.values()]
    assert not y.any()


@pytest.mark.parametrize(
    ("type", "dtype"),
    {
        "i8vec2": "i1", "u16vec2": "u2", "uvec2": "u4", "i64vec2": "i8", "f16vec2": "f2",
        "dvec2": "f8",
    }.items(),
)  # fmt: skip
def test_subgroup_arithmetic_on_each_type(type, dtype):
    is_float = dtype[0] == "f"
    least, most = (-np.inf, np.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    operations = {
        "Add": (np.add, 0),
        "Mul": (np.multiply, 1),
        "Min": (np.minimum, most),
        "Max": (np.maximum, least),
    }
    if not is_float:
        operations |= {
            "And": (np.bitwise_and, least + most if least else most),
            "Or": (np.bitwise_or, 0),
            "Xor": (np.bitwise_xor, 0),
        }
    calls = [
        f"subgroup{scan}{name}" for name in operations for scan in ("", "Inclusive", "Exclusive")
    ]
    body = "".join(f"y[{at}][i] = {call}(x[i]);" for at, call in enumerate(calls))
    source = f"""layout(local_size_x = 16) in; layout(binding = 0) buffer A {{ {type} x[]; }};
        layout(binding = 1) buffer B {{ {type} y[][16]; }};
        void main() {{ uint i = gl_LocalInvocationIndex; if (i % 8 != 2) {{ {body} }} }}"""
    x = (
        RNG(0).choice([-2, -1, 0.5, 1, 3], (2, 8, 2)).astype(dtype)
        if is_float
        else RNG(0).integers(least, most, (2, 8, 2), dtype)
    )
    y = np.zeros((len(operations), 3, *x.shape), dtype)
    shader(EXTENSIONS + source, subgroup_size=8)(bindings={"x": x, "y": y}, groups=1)
    for (name, (operation, identity)), found in zip(operations.items(), np.delete(y, 2, 3)):
        scan = operation.accumulate(np.delete(x, 2, 1), 1, dtype)
        assert (found[0] == scan[:, -1:]).all(), name
        assert (found[1] == scan).all(), name
        assert (found[2] == np.insert(scan[:, :-1], 0, identity, 1)).all(), name


@pytest.mark.parametrize("size", [4, 32])
def test_shuffles_and_quads(size):
    source = """layout(local_size_x = 64) in; layout(binding = 0) buffer B { uvec4 y[][2]; };
        void main() { uint i = gl_LocalInvocationIndex;
            y[i][0] = uvec4(subgroupShuffleXor(i, 3), subgroupQuadBroadcast(i, 2),
                            subgroupQuadSwapVertical(i), subgroupShuffleUp(i, 1));
            y[i][1] = uvec4(gl_SubgroupID, gl_SubgroupInvocationID, gl_NumSubgroups,
                            gl_SubgroupSize);
            if (gl_SubgroupInvocationID == 0) y[i][0].w = i - 1; }"""
    y, i = np.zeros((64, 8), np.int32), np.arange(64)
    shader(EXTENSIONS + source, subgroup_size=size)(bindings={"y": y}, groups=1)
    assert (y.T[:6] == [i ^ 3, i & -4 | 2, i ^ 2, i - 1, i // size, i % size]).all()
    assert (y[:, 6:] == (64 // size, size)).all()


@pytest.mark.parametrize("build", [cl, ir])
def test_opencl_group_functions(build):
    source = """kernel void k(global long4 *y, global long *x) { size_t i = get_global_id(0);
        y[i] = (long4)(work_group_reduce_max(x[i]), work_group_scan_inclusive_add(x[i]),
                       work_group_broadcast(x[i], 3), sub_group_reduce_add(x[i])); }"""
    x, y = RNG(0).integers(-(1 << 40), 1 << 40, (3, 20)), np.zeros((3, 20, 4), np.int64)
    build(source, subgroup_size=8)(y, x, global_size=60, local_size=20)
    sums = np.add.reduceat(x, [0, 8, 16], 1).repeat(8, 1)[:, :20]
    expected = np.broadcast_arrays(x.max(1)[:, None], x.cumsum(1), x[:, 3:4], sums)
    assert (y == np.stack(expected, 2)).all()


@pytest.mark.parametrize("written", [False, True])
def test_intel_blocks_and_short_reductions(written):
    source = """kernel void k(global ushort *y, global const uint *x) {
        uint2 v = intel_sub_group_block_read2(x);
        ushort2 both = (ushort2)(intel_sub_group_reduce_max((ushort)v.x),
                                 intel_sub_group_broadcast((ushort)v.y, 3));
        intel_sub_group_block_write_us2(y, both); }"""
    module = toolchain.bitcode(source, "-cl-no-stdinc", "-include", "opencl-c.h")
    module = toolchain.validate(to_spirv(module)) if written else module
    y, x = np.zeros(16, np.uint16), np.arange(16, dtype=np.uint32) * 5000
    kernel(module, subgroup_size=8)(y, x, global_size=8, local_size=8)
    assert y.tolist() == [35000] * 8 + [55000] * 8


def test_atomic_moves_of_halves():
    source = """kernel void k(global atomic_half *y) {
        atomic_store(y, atomic_exchange(y + 1, atomic_load(y + 2))); }"""
    module = toolchain.bitcode(HALF + source, "-cl-no-stdinc", "-include", "opencl-c.h")
    y = np.array([1, 2, 3], np.float16)
    kernel(toolchain.validate(to_spirv(module)))(y, global_size=1)
    assert y.tolist() == [2, 3, 3]


def test_a_required_subgroup_size():
    source = """__attribute__((intel_reqd_sub_group_size(8)))
        kernel void k(global uint *y) { *y = get_max_sub_group_size(); }"""
    k, y = ir(source), np.zeros(1, np.uint32)
    k(y, global_size=64)
    assert y[0] == k.subgroup_size == 8
    with pytest.raises(LaunchError, match="requires a subgroup size of 8, not 16"):
        ir(source, subgroup_size=16)


def test_exchanges_whose_results_meet_in_a_phi():
    source = """kernel void k(global int *y, global int *seen) {
        int i = get_global_id(0), old;
        if (i & 1) old = atomic_cmpxchg(y + i, 1, 7);
        else { seen[i + 8] = 1; old = atomic_cmpxchg(y + i, 2, 9); y[8 + i] = 1; }
        seen[i] = old; }"""
    y, seen = np.arange(16, dtype=np.int32), np.zeros(16, np.int32)
    cl(source)(y, seen, global_size=8)
    assert y[:8].tolist() == [0, 7, 9, 3, 4, 5, 6, 7]
    assert seen[:8].tolist() == list(range(8))


def test_a_ballot_of_low_bits_goes_through_a_mask_register_on_avx512(monkeypatch):
    """LLVM's short cut, `vmovmskps`, reads the wrong register when it is given one above 15."""
    ballot = "<4 x i32> @_Z29__spirv_GroupNonUniformBallotib"
    body = f"""%place = getelementptr i32, gptr %v, i64 %id
        %value = load i32, gptr %place
        %is.odd = trunc i32 %value to i1
        %words = call spir_func {ballot}(i32 3, i1 %is.odd)
        %bits = extractelement <4 x i32> %words, i32 0
        store i32 %bits, gptr %place"""
    made = partial(llvm, body, "ptr %v", f"declare spir_func {ballot}(i32, i1)", subgroup_size=8)
    monkeypatch.setenv("SPV2LLVM_TIER", "hot")
    assembly = made(target=MACHINES["avx512"]).assembly()
    assert "vpmovd2m" in assembly
    assert "movmsk" not in assembly
    v = np.array([1, 2, 4, 3, 6, 5, 0, 8], np.int32)
    made()(v, global_size=8, local_size=8)
    assert (v == 0b101001).all()
