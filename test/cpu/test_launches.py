"""What a launch must not take from its caller, from an earlier launch, or from another array."""

import itertools

import numpy as np
import pytest
import toolchain
from cpu.build import cl, in_a_new_process, ir, shader

import spv2llvm
from spv2llvm import Image, KernelError, LaunchError


def test_the_cache_tells_apart_spec_constants_that_print_alike(tmp_path, monkeypatch):
    monkeypatch.setenv("SPV2LLVM_CACHE", str(tmp_path))
    module = toolchain.glsl("""layout(constant_id = 0) const double c = 0;
        layout(binding = 0) buffer B { double y; }; void main() { y = c; }""")
    for value in 1 + 2.0**-40, 1 + 2.0**-41:
        y = np.zeros(1)
        spv2llvm.jit(module, spec_constants={0: np.array(value)})(bindings={(0, 0): y}, groups=1)
        assert y[0] == value


# By machine: the word of a fenv_t, and bits for flushing subnormals and for a directed rounding.
MODES = {
    "x86_64": (7, 0x8040 | 0x4000),
    "AMD64": (0, 0xC0000700),
    "aarch64": (0, 1 << 24 | 1 << 22),
}


def test_the_callers_floating_point_mode_reaches_neither_constants_nor_threads():
    module = toolchain.opencl("""kernel void k(global float *y, global float *x, float tiny) {
        size_t i = get_global_id(0);
        y[3 * i] = x[0] * 0.5f + 0x1p-148f; y[3 * i + 1] = x[1] + x[0]; y[3 * i + 2] = tiny; }""")
    script = f"""
        import ctypes, platform
        x, y = np.float32([2.0**-126, 1]), np.zeros((1 << 18, 3), "f4")
        tiny = 2.0**-149
        library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
        environment, (word, bits) = (ctypes.c_uint32 * 16)(), {MODES}[platform.machine()]
        library.fegetenv(environment)
        environment[word] |= bits
        library.fesetenv(environment)
        spv2llvm.jit(MODULE, threads=2)(y, x, tiny, global_size=len(y))
        library.fegetenv(environment)
        print(environment[word] & bits == bits, *map(hex, np.unique(y.view("u4"), axis=0).flat))"""
    assert in_a_new_process(script, module).split() == ["True", "0x400002", "0x3f800000", "0x1"]


@pytest.mark.parametrize("target", ["spir64", "spir"])
def test_a_stored_pointer_reaches_its_own_array_among_touching_and_overlapping_ones(target):
    k = ir(
        """kernel void k(global int *y, global int *a, global int *b, int which, int at, int step) {
            global int *volatile pointers[2] = {a + at, b + at};
            y[0] = pointers[which][step]; y[1] = a == b; y[2] = b - a; }""",
        "-target",
        target,
    )
    whole, y = np.arange(100, 116, dtype=np.int32), np.zeros(3, np.int32)
    for start, which, at, index in itertools.product((0, 2, 4), (0, 1), (0, 2, 4), (0, 3)):
        arrays = whole[4:8], whole[4 + start : 8 + start]
        k(y, *arrays, which, at, index - at, global_size=1)
        assert y.tolist() == [arrays[which][index], start == 0, start]
    for which, at, step in (0, 4, -5), (1, 0, 4), (0, 1, 3):
        with pytest.raises(KernelError, match="read 4 bytes at offset"):
            k(y, whole[4:8], whole[8:12], which, at, step, global_size=1)


def test_a_write_through_a_stored_pointer_prefers_the_writable_view():
    k = ir("""kernel void k(global int *all, global int *part) {
        global int *volatile kept = part; *kept = all[0]; }""")
    whole = np.arange(5, 9, dtype=np.int32)
    frozen = whole[:]
    frozen.flags.writeable = False
    k(frozen, whole[1:2], global_size=1)
    assert whole.tolist() == [5, 5, 7, 8]


def test_an_element_of_an_array_of_buffers_ends_where_its_own_array_does():
    k = shader("""layout(binding = 0) buffer B { int x[]; } all[2];
        layout(push_constant) uniform P { int which, at; };
        void main() { all[which].x[at] = all[which].x.length(); }""")
    whole = np.zeros(8, np.int32)
    for arrays, which, at in ([whole, whole[:2]], 1, 2), ([whole[:4], whole[4:]], 1, -1):
        k(bindings={(0, 0): arrays}, push_constants=(which, 0), groups=1)
        assert arrays[which][0] == len(arrays[which])
        with pytest.raises(KernelError, match=f"offset {4 * at} of element 1"):
            k(bindings={(0, 0): arrays}, push_constants=(which, at), groups=1)


def test_a_costly_loop_looks_at_the_clock_after_few_iterations():
    k = ir(f"""kernel void k(global int *turns, volatile global float *x) {{
        int i = get_global_id(0); float v = x[i];
        for (;;) {{ {"v = fmod(v + 1e30f, 3.1f);" * 20} x[i] = v; atomic_inc(turns + i); }} }}""")
    turns = np.zeros(8, np.int32)
    with pytest.raises(KernelError, match="timeout"):
        k(turns, np.ones(8, np.float32), global_size=8, timeout=1e-9)
    assert 0 < turns.max() < 300  # a narrower vector is cheaper, and gets more


def test_a_tensor_from_before_dlpack_1_is_writable():
    class Tensor:
        def __dlpack__(self, stream=None):
            return y.__dlpack__()

        def __dlpack_device__(self):
            return y.__dlpack_device__()

    y = np.zeros(3, np.int32)
    cl("kernel void k(global int *y) { y[get_global_id(0)] = 4; }")(Tensor(), global_size=3)
    assert y.tolist() == [4, 4, 4]


def test_push_constants_may_end_with_their_last_number():
    k = shader("""layout(binding = 0) buffer B { float y; };
        layout(push_constant) uniform P { vec3 v[2]; }; void main() { y = v[1].z; }""")
    y, given = np.zeros(1, np.float32), np.arange(7, dtype=np.float32)
    k(bindings={(0, 0): y}, push_constants=given, groups=1)
    assert y[0] == 6
    with pytest.raises(LaunchError, match="takes 28 bytes, not 24"):
        k(bindings={(0, 0): y}, push_constants=given[:6], groups=1)


def test_ul_is_a_conversion_only_in_a_shader(capsys):
    cl('kernel void k(uint x) { printf("%ulp\\n", x); }')(3, global_size=1)
    shader("""#extension GL_EXT_debug_printf : require
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        void main() { debugPrintfEXT("%ulp", uint64_t(3)); }""")(groups=1)
    assert capsys.readouterr().out.split() == ["3lp", "3p"]


@pytest.mark.parametrize(
    "read, dtype, name",
    [("ui", "u1", "UNSIGNED_INT8"), ("i", "i2", "SIGNED_INT16"), ("f", "u1", "UNORM_INT8")],
)
def test_an_images_data_type_agrees_with_how_it_is_read(read, dtype, name):
    k = cl(f"""kernel void k(global int *y, read_only image2d_t image) {{
        y[0] = get_image_channel_data_type(image) == CLK_{name};
        y[1] = read_image{read}(image, (int2)0).x; }}""")
    y = np.zeros(2, np.int32)
    k(y, Image(np.full((1, 1, 4), 255, dtype)), global_size=1)
    assert y.tolist() == [1, 1 if read == "f" else 255]


CONSTRUCTED = """
    volatile global int seed = 5;
    struct Counter { int value; global int *origin;
        Counter(int x, global int *at) : value(2 * x), origin(at) {} };
    global int base = 100;
    global Counter counter(seed, &base);
    kernel void k(global int *y) { *y = *counter.origin + counter.value++; }"""


@pytest.mark.parametrize("build", [cl, ir])
@pytest.mark.parametrize("target", ["spir64", "spir"])
def test_a_global_constructor_runs_once(build, target):
    k, y = build(CONSTRUCTED, "-cl-std=clc++", "-target", target), np.zeros(1, np.int32)
    for wanted in 110, 111:
        k(y, global_size=1)
        assert y[0] == wanted


def test_a_call_through_a_pointer():
    k = spv2llvm.jit("""target triple = "spir64-unknown-unknown"
        @table = addrspace(1) constant [3 x ptr] [ptr @double, ptr @negate, ptr null]
        declare spir_func i64 @_Z13get_global_idj(i32)
        define internal i32 @double(i32 %x) { %r = shl i32 %x, 1  ret i32 %r }
        define internal i32 @negate(i32 %x) { %r = sub i32 0, %x  ret i32 %r }
        define spir_kernel void @k(ptr addrspace(1) %y) {
          %id = call spir_func i64 @_Z13get_global_idj(i32 0)
          %own = getelementptr i32, ptr addrspace(1) %y, i64 %id
          %x = load i32, ptr addrspace(1) %own
          %place = getelementptr ptr, ptr addrspace(1) @table, i64 %id
          %function = load ptr, ptr addrspace(1) %place
          %result = call i32 %function(i32 %x)
          store i32 %result, ptr addrspace(1) %own
          ret void
        }""")
    y = np.int32([5, 6, 7])
    k(y, global_size=2)
    assert y.tolist() == [10, -6, 7]
    with pytest.raises(KernelError, match=r"\(2, 0, 0\) called through a pointer"):
        k(y, global_size=3)


def test_the_cpu_may_be_chosen(monkeypatch):
    from spv2llvm.cpu.runtime import machine

    source = "kernel void k(global float *y) { y[get_global_id(0)] *= 3; }"
    listings = set()
    for name in machine.runnable_cpus():
        monkeypatch.setenv("SPV2LLVM_CPU", name)
        k, y = cl(source), np.ones(50, np.float32)
        k(y, global_size=50)
        assert (y == 3).all()
        listings.add(k.assembly())
    assert len(listings) == len(machine.runnable_cpus())
    monkeypatch.setenv("SPV2LLVM_CPU", "z80")
    with pytest.raises(LaunchError, match="SPV2LLVM_CPU is 'z80'"):
        cl(source)
