"""The checker reports each bug at the lines that are marked, and is silent once it is fixed."""

import pickle
import random
import textwrap

import numpy as np
import pytest
import toolchain
from cpu import build

import spv2llvm
from spv2llvm import KernelError, LaunchError, LocalMemory

GROUP, SIZE = 64, 128
# Each has its kind and its body. With FIXED defined, it is right.
KERNELS = {
    "local": ("race", """
        tile[l] = x[g];  // here
        WHEN_FIXED(barrier(CLK_LOCAL_MEM_FENCE));
        y[g] = tile[63 - l];  // here"""),
    "argument": ("race", """
        given[l] = x[g];  // here
        WHEN_FIXED(barrier(CLK_LOCAL_MEM_FENCE));
        y[g] = given[l ^ 1];  // here"""),
    "flags": ("race", """
        x[g] = g;  // here
        barrier(EITHER(CLK_LOCAL_MEM_FENCE, CLK_GLOBAL_MEM_FENCE));
        y[g] = x[g ^ 1];  // here"""),
    "groups": ("race", """
        x[g] = g;  // here
        barrier(CLK_GLOBAL_MEM_FENCE);
        y[g] = x[g ^ EITHER(64, 32)];  // here"""),
    "bytes": ("race", "((local uchar *)tile)[l / EITHER(2, 1)] = g;  // here"),
    "atomic": ("race", """
        if (l == 9) tile[0] = 0;  // here
        WHEN_FIXED(barrier(CLK_LOCAL_MEM_FENCE));
        atomic_inc(tile);  // here"""),
    "release": ("race", """
        global atomic_int *flag = (global atomic_int *)y;
        if (g == 3) x[0] = 5;  // here
        if (g == 3) atomic_store_explicit(flag, 1, EITHER(RELAXED, RELEASE), DEVICE);
        if (g == 99 && atomic_load_explicit(flag, ACQUIRE, DEVICE))
            y[1] = x[0];  // here"""),
    "lock": ("race", """
        global atomic_int *lock = (global atomic_int *)x;
        while (atomic_exchange_explicit(lock, 1, EITHER(RELAXED, ACQUIRE), DEVICE)) {}
        y[0] += 1;  // here
        atomic_store_explicit(lock, 0, RELEASE, DEVICE);"""),
    "scope": ("race", """
        global atomic_int *flag = (global atomic_int *)y;
        if (g < 64) x[l] = 5;  // here
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (g == 0)
            atomic_store_explicit(flag, 1, RELEASE, EITHER(memory_scope_work_group, DEVICE));
        if (g == 64) while (!atomic_load_explicit(flag, ACQUIRE, DEVICE)) {}
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (g >= 64) y[g] = x[63 - l];  // here"""),
    "chosen": ("race", """
        int *either[2] = {(int *)tile, (int *)y + g - l};
        either[x[0]][l] = 1;  // here
        WHEN_FIXED(barrier(CLK_LOCAL_MEM_FENCE));
        y[g] = tile[l ^ 1];  // here"""),
    "struct": ("race", """
        typedef struct { int a[4]; } Four;
        if (l < 16) ((local Four *)tile)[l] = *(global Four *)x;  // here
        WHEN_FIXED(barrier(CLK_LOCAL_MEM_FENCE));
        y[g] = tile[l];  // here"""),
    "iteration": ("uninitialised", """
        int4 v; v.xy = 1; WHEN_FIXED(v.z = 2);
        for (int k = 0; k < 2; k++) v = v.yzwx + 1;
        y[g] = x[v.x];  // here"""),
    "function": ("uninitialised", """
        float4 v; v.xyz = (float3)(l);
        float4 w = sin(v) + pow(v, v) + exp(v) + tan(v) + fmod(v, 3.0f) + tgamma(v);
        y[g] = EITHER(w.w, w.x) > 0;  // here"""),
    "atomic member": ("undefined", """
        local struct { int first[4], second[4]; } both;
        atomic_xchg(&both.first[l % EITHER(5, 4)], 1);  // here"""),
    "atomic alignment": ("undefined", """
        atomic_inc((global int *)((global char *)x + EITHER(2, 4)));  // here"""),
    "scalar": ("uninitialised", """
        int sum WHEN_FIXED(= 0);
        for (int k = 0; k < 3; k++) sum += x[k];
        y[g] = sum;  // here"""),
    "element": ("uninitialised", """
        int own[8], copy[8];
        for (int k = 0; k < EITHER(7, 8); k++) own[k] = k;
        for (int k = 0; k < 8; k++) copy[k] = own[k] * 3;
        if (copy[l % 8] > 4)  // here
            y[g] = 1;"""),
    "shared": ("uninitialised", """
        if (l < EITHER(60, 64)) given[l] = l;
        barrier(CLK_LOCAL_MEM_FENCE);
        y[g] = given[63 - l];  // here"""),
    "bits": ("uninitialised", """
        int word;
        word = (word & ~0xFF) | l;
        y[g] = word & EITHER(0x1FF, 0xFF);  // here"""),
    "member": ("undefined", """
        struct { int first[4], second[4]; } own = {0};
        own.first[l % EITHER(5, 4)] = 1;  // here
        y[g] = own.second[0];"""),
    "alignment": ("undefined", "y[g] = ((global int4 *)(x + EITHER(1, 4)))->x;  // here"),
    "division": ("undefined", "y[g] = 100 / (int)(l + EITHER(0, 1));  // here"),
    "overflow": ("undefined", "y[g] = (INT_MIN + EITHER(0, 1)) / (x[g] - 1);  // here"),
    "copy": ("undefined", """
        event_t done = async_work_group_copy(tile, x, 64, 0);  // here
        WHEN_FIXED(wait_group_events(1, &done));"""),
    "outside": ("bounds", "y[g + EITHER(1, 0)] = 1;  // here"),
    "nan": ("nan", """
        float quotient = x[g] / (float)(l + EITHER(0, 1));  // here
        y[g] = as_int(sqrt(quotient) * 2);"""),
}  # fmt: skip
HEAD = """\
#ifdef FIXED
#define EITHER(wrong, right) right
#define WHEN_FIXED(code) code
#else
#define EITHER(wrong, right) wrong
#define WHEN_FIXED(code)
#endif
#define RELAXED memory_order_relaxed
#define RELEASE memory_order_release
#define ACQUIRE memory_order_acquire
#define DEVICE memory_scope_device
kernel void k(global int *y, global int *x, local int *given) {
    local int tile[64];
    size_t g = get_global_id(0), l = get_local_id(0);
"""


def marked(source):
    return tuple(at for at, line in enumerate(source.split("\n"), 1) if "// here" in line)


def launch(kernel, size=SIZE):
    y, x = np.zeros(size, np.int32), np.zeros(size, np.int32)
    kernel(y, x, LocalMemory(4 * GROUP), global_size=size, local_size=GROUP)
    return y


def error_of(call, *arguments, **options):
    with pytest.raises(KernelError) as caught:
        call(*arguments, **options)
    return caught.value


def found(error):
    return [(each.kind, each.lines) for each in error.findings]


@pytest.mark.parametrize("make", [build.cl, build.ir])
@pytest.mark.parametrize("name", KERNELS)
def test_kernels(name, make):
    kind, body = KERNELS[name]
    source, flags = f"{HEAD}{body}\n}}", ("-g", "-O0", "-cl-std=CL2.0")
    check = [kind] if kind in ("race", "nan") else True
    assert found(error_of(launch, make(source, *flags, check=check))) == [(kind, marked(source))]
    checked, plain = (make(source, *flags, "-DFIXED", check=each) for each in (True, False))
    assert (launch(checked) == launch(plain)).all()


SHADERS = {
    "subgroup": ("race", """
        tile[l] = l;  // here
        EITHER(subgroupBarrier(), barrier());
        y[g] = tile[63 - l];  // here"""),
    "lanes": ("race", """
        tile[l] = l;  // here
        EITHER(0, subgroupBarrier());
        y[g] = tile[l ^ 1];  // here"""),
    "buffer": ("race", """
        y[g] = l;  // here
        EITHER(0, memoryBarrierBuffer());
        barrier();
        tile[l] = y[g ^ 1];  // here"""),
    "image": ("race", """
        imageStore(picture, ivec2(l, EITHER(0, g / 64)), uvec4(g));  // here"""),
    "inactive": ("undefined", """
        uint other = subgroupShuffleUp(l, 1);  // here
        if (gl_SubgroupInvocationID >= EITHER(0, 1)) y[g] = other;  // here"""),
    "lane": ("undefined", "y[g] = uvec4(l, g, 1, 2).wzyx[l % EITHER(5, 4)];  // here"),
    "column": ("undefined", """
        mat2 pair[2] = {mat2(l), mat2(g)};
        y[g] = uint(pair[0][l % EITHER(3, 2)].x);  // here"""),
    "remainder": ("undefined", "y[g] = 7 % (l + EITHER(0, 1));  // here"),
    "component": ("uninitialised", """
        uvec2 pair; pair.x = l;
        y[g] = EITHER(pair.y, pair.x);  // here"""),
}  # fmt: skip


@pytest.mark.parametrize("target", build.TARGETS)
@pytest.mark.parametrize("name", SHADERS)
def test_shaders(name, target):
    kind, body = SHADERS[name]

    def source(choice):
        head = f"""\
            #version 460
            #extension GL_KHR_shader_subgroup_shuffle_relative : require
            #define EITHER(wrong, right) {choice}
            layout(local_size_x = 64) in;
            layout(binding = 0) buffer Y {{ uint y[]; }};
            layout(binding = 1, r32ui) uniform uimage2D picture;
            shared uint tile[64];
            void main() {{
                uint g = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x;
            """
        return f"{textwrap.dedent(head)}{body}\n}}"

    def run(choice):
        options = {"check": [kind], "subgroup_size": 8, "target": build.TARGETS[target]}
        picture = spv2llvm.Image(np.zeros((2, GROUP, 1), np.uint32))
        bindings = {"y": np.zeros(SIZE, np.uint32), "picture": picture}
        build.shader(source(choice), "-g", **options)(bindings=bindings, groups=2)

    assert found(error_of(run, "wrong")) == [(kind, marked(source("")))]
    run("right")


@pytest.mark.parametrize("seed", range(12))
def test_random_accesses_agree_with_a_model(seed):
    """Each statement reads or writes one of several permutations of a tile."""
    rng, lines, pending, is_racy = random.Random(seed), [], [], False
    for _ in range(6):
        if rng.random() < 0.45:
            lines.append("barrier(CLK_LOCAL_MEM_FENCE);")
            pending = []
        shift, writes = rng.choice([0, 0, 1, 32]), rng.random() < 0.4
        is_racy |= any(other != shift and (writes or wrote) for other, wrote in pending)
        pending.append((shift, writes))
        place = f"((volatile local int *)tile)[l ^ {shift}]"
        lines.append(f"{place} = g;" if writes else f"y[g] += {place};")
    kernel = build.cl(HEAD + "\n".join([*lines, "}"]), check="race")
    if is_racy:
        assert error_of(launch, kernel).kind == "race"
    else:
        assert launch(kernel).shape == (SIZE,)


def test_a_launch_goes_on_and_reports_each_finding_once():
    body = """
        y[g + 1000] = 1;
        x[0] = g;
        y[g] = 12 / (int)l;
    }"""
    kernel = build.cl(HEAD + body, "-g", "-O0", check=True)
    y, x = np.zeros(100, np.int32), np.zeros(1, np.int32)
    for _ in range(2):  # the last work-group is smaller, and so has code of its own
        error = error_of(kernel, y, x, LocalMemory(4), global_size=100, local_size=GROUP)
        assert sorted(found(error)) == [("bounds", (16,)), ("race", (17,)), ("undefined", (18,))]
    assert y[GROUP + 1 : GROUP + 4].tolist() == [12, 6, 4]
    assert pickle.loads(pickle.dumps(error)).findings == error.findings
    assert ("race", (17,)) in found(error_of(launch, pickle.loads(pickle.dumps(kernel))))


def test_a_race_names_both_invocations_across_groups_of_two_sizes():
    body = "if (g == 3) x[5] = 1;\nif (g == 70) y[0] = x[5];\n}"
    message = str(error_of(launch, build.cl(HEAD + body, "-g", "-O0", check=True), 100))
    assert "invocation (70, 0, 0) read offset 20 of argument 1" in message
    assert "which invocation (3, 0, 0) wrote" in message
    assert "invocation (70, 0, 0) has the local id (6, 0, 0) in work-group (1, 0, 0)" in message


@pytest.mark.parametrize(
    "body",
    [
        "event_t e = async_work_group_copy(tile, x, 64, 0); y[g] = tile[l]; WAIT;",
        "event_t e = async_work_group_copy(tile, x, 32 + l / 32, 0); WAIT;",
        "tile[l] = 1; event_t e = async_work_group_copy(y + g / 64, tile + 1, 1, 0); WAIT;",
    ],
)
def test_misused_asynchronous_copies(body):
    source = f"{HEAD}{body.replace('WAIT', 'wait_group_events(1, &e)')}}}"
    assert error_of(launch, build.cl(source, "-g", "-O0", check="undefined")).kind == "undefined"


@pytest.mark.parametrize("make", [build.cl, build.ir])
def test_an_uninitialised_value_has_its_variables_name(make):
    kernel = make(HEAD + "int total; y[g] = total + 1; }", "-g", "-O0", check=True)
    assert "an uninitialised value of the variable 'total'" in str(error_of(launch, kernel))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_padding_and_the_spare_lane_may_reach_a_buffer(level):
    source = """
        typedef struct { char tag; int value; } Entry;
        kernel void k(global Entry *entries, global int3 *exponents) {
            Entry entry; entry.tag = 1; entry.value = 2;
            *entries = entry;
            int3 exponent; frexp(convert_float3(*exponents), &exponent);
            *exponents = exponent & 127;
        }"""
    entries, exponents = np.zeros(2, np.int32), np.int32([1, 2, 4, 0])
    build.cl(source, level, check=True)(entries, exponents, global_size=1)
    assert (entries[1], exponents[:3].tolist()) == (2, [1, 2, 3])


def test_a_launch_that_is_too_large_to_check_is_refused():
    kernel = build.cl("kernel void k() {}", check=True)
    with pytest.raises(LaunchError, match="past the limit of 67108864 work-groups"):
        kernel(global_size=1 << 40)


def test_the_kinds_come_from_the_environment(monkeypatch):
    module = toolchain.opencl(HEAD + "*y = g; }")
    monkeypatch.setenv("SPV2LLVM_CHECK", "race,nan")
    assert error_of(launch, spv2llvm.jit(module)).kind == "race"
    assert launch(spv2llvm.jit(module, check=False))[0] < SIZE
    monkeypatch.setenv("SPV2LLVM_CHECK", "races")
    with pytest.raises(LaunchError, match="SPV2LLVM_CHECK names 'races'"):
        spv2llvm.jit(module)
