"""What clang and glslang really make, before and after LLVM's optimiser."""

import numpy as np
import pytest
import toolchain
import writer_harness as harness
from writer_harness import optimised

import spv2llvm

HISTOGRAM = """
typedef struct { uchar tag; float3 position; long weight; } Point;
constant int table[4] = {3, 1, 4, 1};
kernel void main_(global const int *in, global int *out, local int *shared) {
    size_t id = get_local_id(0), count = get_local_size(0);
    Point p = {id, (float3)(in[id], 1, 2), in[id] * 3L};
    Point copy = p;
    shared[id] = copy.weight + (int)copy.position.x + table[copy.tag & 3];
    barrier(CLK_LOCAL_MEM_FENCE);
    int total = 0;
    for (int i = 0; i <= id; i++) total += i;
    out[id] = shared[count - 1 - id] + total + clamp(in[id], -2, 2) + rotate(1, (int)id);
    atomic_add(out + count, in[id] > 0);
}
"""
TABLES = """
layout(local_size_x = 8) in;
struct Item { vec3 position; int count; float weights[3]; };
layout(std430, binding = 0) readonly buffer In { int bias; Item items[]; };
layout(std430, binding = 1) buffer Out { float results[]; };
layout(constant_id = 0) const int SCALE = 2;
void main() {
    uint id = gl_GlobalInvocationID.x;
    float total = float(items[id].count > 1) + float(int(id < 3u));
    for (int i = 0; i < items[id].count; i++) {
        if (items[id].weights[i] < 0) continue;
        total += items[id].weights[i] * items[7 - id].position[i];
    }
    results[id] = total * SCALE + bias;
}
"""


@pytest.mark.parametrize("flags", [["-O0"], ["-O1", "-g"], ["-O2"], ["-O3"]])
def test_opencl_c(flags):
    binary = toolchain.validate(spv2llvm.to_spirv(toolchain.bitcode(HISTOGRAM, *flags)))
    ids = np.arange(8)
    values, out = (ids * 3 - 7).astype(np.int32), np.zeros(9, np.int32)
    spv2llvm.jit(binary)(values, out, spv2llvm.LocalMemory(32), global_size=(8,), local_size=(8,))
    shared = values * 4 + np.array([3, 1, 4, 1])[ids & 3]
    expected = shared[::-1] + ids.cumsum() + values.clip(-2, 2) + (1 << ids)
    assert out.tolist() == [*expected, (values > 0).sum()]
    assert ("OpLine" in toolchain.disassemble(binary)) == ("-g" in flags)


@pytest.mark.parametrize("change", [str, optimised])
def test_a_shader_keeps_its_layouts_and_spec_constants(change):
    binary = harness.write(change(str(spv2llvm.to_llvm(toolchain.glsl(TABLES)))))
    words = np.random.default_rng(0).integers(-4, 9, 4 + 8 * 8).astype(np.float32)
    items, counts = words[4:].reshape(8, 8), np.arange(8) % 4
    words.view(np.int32)[0], items.view(np.int32)[:, 3] = 100, counts
    out = np.zeros(8, np.float32)
    kernel = spv2llvm.jit(binary, spec_constants={0: 3})
    kernel(bindings={(0, 0): words, (0, 1): out}, groups=(1, 1, 1))
    products = items[:, 4:7].clip(0) * items[::-1, :3] * (np.arange(3) < counts[:, None])
    np.testing.assert_array_equal(
        out, (products.sum(1) + (counts > 1) + (np.arange(8) < 3)) * 3 + 100
    )


@pytest.mark.parametrize(
    ("sampler", "making"),
    [
        ("ptr addrspace(2)", "call ptr addrspace(2) @__translate_sampler_initializer(i32 18)"),
        ("i32", "load i32, ptr addrspace(2) @nearest"),
    ],
)
def test_images_and_samplers_that_are_not_target_types(sampler, making):
    read = "@_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i"
    text = f"""{harness.KERNEL}
    @nearest = internal addrspace(2) constant i32 18
    declare ptr addrspace(2) @__translate_sampler_initializer(i32)
    declare <4 x float> {read}(ptr addrspace(1), {sampler}, <2 x i32>)
    define internal <4 x float> @corner(ptr addrspace(1) %image) {{
      %s = {making}
      %r = call <4 x float> {read}(ptr addrspace(1) %image, {sampler} %s, <2 x i32> <i32 9, i32 1>)
      ret <4 x float> %r
    }}
    define spir_kernel void @main(ptr addrspace(1) %image, ptr addrspace(1) %out) {{
      %slot = alloca ptr addrspace(1)
      store ptr addrspace(1) %image, ptr %slot
      %same = load ptr addrspace(1), ptr %slot
      %texel = call <4 x float> @corner(ptr addrspace(1) %same)
      store <4 x float> %texel, ptr addrspace(1) %out
      ret void
    }}"""
    texels, out = np.arange(24, dtype=np.float32).reshape(2, 3, 4), np.zeros(4, np.float32)
    spv2llvm.jit(harness.write(text))(spv2llvm.Image(texels), out, global_size=(1,))
    np.testing.assert_array_equal(out, texels[1, 2])


def test_memory_decorations_are_only_kept_on_pointers():
    restrict = "!{!{i32 19}}"
    text = f"""{harness.KERNEL}
    define void @f(float %x, ptr %p) !spirv.ParameterDecorations !{{{restrict}, {restrict}}} {{
      ret void
    }}"""
    found = harness.listing(text)
    assert found.count("Restrict") == found.count("OpDecorate %p Restrict") == 1


def test_an_optimised_index_into_bytes_stays_one_access():
    source = """#extension GL_EXT_shader_explicit_arithmetic_types : require
    layout(local_size_x = 4) in;
    layout(std430, binding = 0) buffer B { uint8_t a[4], b[4], c[4]; };
    void main() { b[gl_LocalInvocationIndex] = c[gl_LocalInvocationIndex]; }"""
    binary = harness.write(optimised(str(spv2llvm.to_llvm(toolchain.glsl(source)))))
    data = np.arange(12, dtype=np.uint8)
    spv2llvm.jit(binary)(bindings={(0, 0): data}, groups=(1, 1, 1))
    assert data.tolist() == [0, 1, 2, 3, 8, 9, 10, 11, 8, 9, 10, 11]
    assert toolchain.disassemble(binary).count("OpStore") == 1


def test_optimised_indices_into_nested_arrays_need_no_branches():
    source = """layout(local_size_x = 3) in;
    struct Item { float first; float grid[4][3]; };
    layout(std430, binding = 0) buffer B { int count; Item items[]; };
    void main() {
        uint i = gl_LocalInvocationIndex, row = uint(count) >> i, column = uint(count) - i;
        items[i].grid[3][row] = items[i].grid[row][column];
    }"""
    binary = harness.write(optimised(str(spv2llvm.to_llvm(toolchain.glsl(source)))))
    data = np.arange(40, dtype=np.float32)
    data.view(np.int32)[0] = 2
    expected = data.copy()
    for i, item in enumerate(expected[1:].reshape(3, 13)):
        item[10 + (2 >> i)] = item[1 + 3 * (2 >> i) + 2 - i]
    spv2llvm.jit(binary)(bindings={(0, 0): data}, groups=(1, 1, 1))
    np.testing.assert_array_equal(data, expected)
    assert "OpBranch" not in toolchain.disassemble(binary)


@pytest.mark.parametrize("change", [str, optimised])
def test_a_subgroup_operation_before_a_break_stays_in_its_turn(change):
    source = """#extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 4) in;
    layout(std430, binding = 0) buffer B { int turns[4]; };
    void main() {
        uint id = gl_LocalInvocationIndex;
        for (int turn = 0; turn < 100; turn++) {
            if (turn * turn >= turns[id]) { turns[id] = subgroupAdd(1 << id); break; }
        }
    }"""
    binary = harness.write(change(str(spv2llvm.to_llvm(toolchain.glsl(source)))))
    data = np.array([0, 4, 3, 9], np.int32)
    spv2llvm.jit(binary, subgroup_size=4)(bindings={(0, 0): data}, groups=(1, 1, 1))
    assert data.tolist() == [1, 6, 6, 8]


def test_a_reserve_id_is_mangled_as_clang_does():
    source = """kernel void check(read_only pipe int p, global int *out) {
        *out = is_valid_reserve_id(reserve_read_pipe(p, 1));
    }"""
    module = spv2llvm.to_llvm(toolchain.opencl(source, "-cl-std=CL2.0"), target_env="CL2.0")
    assert "_Z19is_valid_reserve_id13ocl_reserveid" in module.globals
    assert "OpIsValidReserveId" in harness.listing(str(module))


def test_an_image_operand_that_opencl_c_lacks_stays_a_spirv_call():
    image = 'target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0)'
    text = f"""{harness.KERNEL}
    declare <4 x float> @__spirv_ImageRead({image}, <2 x i32>, i32, <2 x i32>)
    define <4 x float> @f({image} %image, <2 x i32> %at) {{
      %r = call <4 x float> @__spirv_ImageRead(
        {image} %image, <2 x i32> %at, i32 8, <2 x i32> splat (i32 1))
      ret <4 x float> %r
    }}"""
    found = str(spv2llvm.to_llvm(text, target_env="CL2.0"))
    assert "__spirv_ImageRead" in found
    assert "read_imagef" not in found


@pytest.mark.parametrize("triple", ["spir64", "spir"])
def test_blocks_need_no_function_pointers(triple):
    source = """kernel void k(global int *y) {
        int n = y[1];
        int (^scaled)(int) = ^(int x) { return x * n; };
        int (^next)(int) = ^(int x) { return x + 1; };
        y[0] = scaled(next(3)); }"""
    module = toolchain.bitcode(source, "-cl-std=CL2.0", "-O0", f"--target={triple}")
    for each in (module, toolchain.validate(spv2llvm.to_spirv(module, extensions=[]))):
        y = np.array([0, 5], np.int32)
        spv2llvm.jit(each)(y, global_size=1)
        assert y[0] == 20


@pytest.mark.parametrize("flags", [("-O0",), ("-O0", "-g"), ("-O2", "-fno-discard-value-names")])
def test_a_kernel_that_calls_kernels(flags):
    source = """typedef struct { int a[3]; } Three;
    __attribute__((noinline)) kernel void nothing(void) { barrier(CLK_LOCAL_MEM_FENCE); }
    __attribute__((noinline)) kernel void add(global int *y, Three t) { y[0] += t.a[1]++; }
    kernel void k(global int *y) { Three t = {{1, 2, 3}}; add(y, t); nothing(); add(y, t); }"""
    module = toolchain.bitcode(source, *flags)
    written = toolchain.validate(spv2llvm.to_spirv(module))
    for each in (module, written, optimised(str(spv2llvm.to_llvm(module)))):
        y = np.ones(1, np.int32)
        spv2llvm.jit(each, "k")(y, global_size=1)
        spv2llvm.jit(each, "add")(y, np.int32([0, 10, 0]), global_size=1)
        assert y[0] == 15


@pytest.mark.parametrize(("type", "callee"), [("char", "strlen"), ("int", "wcslen")])
def test_a_search_for_zero_that_became_a_library_call(type, callee):
    source = f"""kernel void k(global int *y) {{
        {type} text[9] = {{1, 2, 3, 4, 5, 6, 7, 8}};
        text[*y] = 0;
        size_t length = 0;
        while (text[length]) length++;
        *y = 10 * length; }}"""
    module = optimised(str(spv2llvm.to_llvm(toolchain.bitcode(source, "-O1"))))
    assert "@" + callee in module
    for each in (module, toolchain.validate(spv2llvm.to_spirv(module))):
        y = np.array([5], np.int32)
        spv2llvm.jit(each)(y, global_size=1)
        assert y[0] == 50


@pytest.mark.parametrize(("type", "suffix", "dtype"), [("float", "f", "f4"), ("double", "", "f8")])
def test_a_quotient_that_became_a_library_call(type, suffix, dtype):
    source = f"""kernel void k(global {type} *y) {{
        *y = __builtin_sin{suffix}(*y) / __builtin_cos{suffix}(*y); }}"""
    y, module = np.ones(1, dtype), toolchain.bitcode(source, "-cl-fast-relaxed-math")
    spv2llvm.jit(toolchain.validate(spv2llvm.to_spirv(module)))(y, global_size=1)
    assert y[0] == pytest.approx(np.tan(1))


@pytest.mark.parametrize("other", ["same", "clamped"])
def test_an_optimised_kernel_makes_each_sampled_image_where_it_is_used(other):
    source = """constant sampler_t same = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    constant sampler_t clamped = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    kernel void k(read_only image2d_t image, global float *out, int n) {
        float sum = 0;
        for (int x = 0; x < n; x++) {
            if (x & 1) sum += read_imagef(image, same, (int2)(x, 0)).x;
            else sum += read_imagef(image, OTHER, (int2)(x + 1, 0)).x;
        }
        *out = sum;
    }""".replace("OTHER", other)
    binary = harness.write(optimised(str(spv2llvm.to_llvm(toolchain.opencl(source, "-O0")))))
    out, image = np.zeros(1, np.float32), spv2llvm.Image(np.ones((1, 2, 4), np.float32))
    spv2llvm.jit(binary)(image, out, 4, global_size=1)
    assert out[0] == (2 if other == "same" else 3)


def test_a_gradient_in_three_dimensions():
    source = """#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
    kernel void k(read_only image3d_t image, sampler_t s, global float4 *v) {
        v[0] = read_imagef(image, s, v[0], v[1], v[2]);
    }"""
    assert " Grad " in toolchain.disassemble(
        toolchain.validate(spv2llvm.to_spirv(toolchain.bitcode(source, "-cl-std=CL2.0")))
    )


def test_built_ins_come_back_with_the_symbols_that_clang_gave_them():
    source = """kernel void k(global int *p, global uint *u, global float *f, global char4 *c) {
        p[0] = sub_group_rotate(p[1], p[2]) + intel_sub_group_shuffle_down(p[1], p[2], u[0]);
        p[3] = bitfield_insert(p[1], p[2], u[0], u[1]) + dot(c[0], c[1]);
        intel_sub_group_block_write2(u, intel_sub_group_block_read2(u + 8));
        prefetch(f, 4);
    }"""
    names = ("cl_khr_subgroup_rotate", "cl_intel_subgroups", "cl_khr_extended_bit_ops")
    flags = ("-cl-std=CL2.0", "-cl-no-stdinc", "-include", "opencl-c.h")
    bitcode = toolchain.bitcode(source, *flags, *(f"-D{name}" for name in names))
    before, after = (
        {each.name for each in spv2llvm.to_llvm(bitcode, target_env=env).functions}
        for env in ("SPV-IR", "CL2.0")
    )
    assert after == before and len(before) == 8


def test_a_phi_may_repeat_a_parent_as_llvm_spirv_does():
    source = """kernel void k(global int *a, global int *b) {
        int i = get_global_id(0), r = 5;
        switch (a[i]) { case 1: case 4: case 90: break;
            case 7: r = b[0]; break; default: r = b[1]; }
        a[i] = r;
    }"""
    a = np.int32([1, 4, 90, 7, 8])
    spv2llvm.jit(toolchain.opencl(source))(a, np.int32([10, 20]), global_size=5)
    assert a.tolist() == [5, 5, 5, 10, 20]
