"""GLSL as it is, written back, and written back after LLVM's optimiser: all must agree."""

import numpy as np
import pytest
import toolchain
from writer_harness import optimised, write

import spv2llvm

CLAMP = ("--graphics-robust-access", "-", "-o", "-")
EXTENSIONS = "".join(
    f"#extension GL_{name} : require\n"
    for name in (
        "EXT_buffer_reference",
        "EXT_shader_explicit_arithmetic_types",
        "KHR_memory_scope_semantics",
        "KHR_shader_subgroup_arithmetic",
    )
)


def compiled(source):
    """With values in place of local variables, so that each use of one is the same value."""
    binary = toolchain.glsl(EXTENSIONS + source)
    return toolchain.tool("spirv-opt", "--ssa-rewrite", "-", "-o", "-", stdin=binary)


def rewritten(source):
    """With each index clamped, so that one which strays from its own array gives a wrong result."""
    text = str(spv2llvm.to_llvm(compiled(source)))
    for binary in (write(text), write(optimised(text))):
        yield binary
        if "buffer_reference" not in source:
            yield toolchain.tool("spirv-opt", *CLAMP, stdin=binary)


def check(source, data, expected):
    for binary in [compiled(source), *rewritten(source)]:
        found = data.copy()
        spv2llvm.jit(binary)(bindings={(0, 0): found}, groups=1)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("size", [2, 4])
def test_a_square_row_major_matrix_without_padding(size):
    """Its rows have the same LLVM type as its columns."""
    source = f"""layout(binding = 0) buffer B {{
        layout(row_major) mat{size} a, b;
        mat{size} c, d;
    }};
    void main() {{ mat{size} old = c; c = a; a = old; d = b; }}"""
    data = np.arange(4 * size * size, dtype=np.float32).reshape(4, size, size)
    a, b, c, _ = data
    check(source, data, [c.T, b, a.T, b.T])


@pytest.mark.parametrize(
    ("access", "place"),
    [
        ("a[i][i]", 2 + 10),
        ("a[i][3 - i]", 2 + 9),
        ("m[i][i]", 18 + 10),
        ("s[i].v[i]", 34 + 8 + 3),
        ("s[i + j].v[i]", 34 + 12 + 3),
    ],
)
def test_one_index_at_two_levels(access, place):
    source = f"""struct S {{ float first, v[3]; }};
    layout(binding = 0) buffer B {{ ivec4 n; float a[4][4]; mat4 m; S s[4]; }};
    void main() {{ int i = n.x, j = n.y; {access} = 1; }}"""
    data = np.zeros(52, np.int32)
    data[:2] = 2, 1
    expected = data.copy()
    expected.view(np.float32)[2 + place] = 1
    check(source, data, expected)


def test_a_biased_index_into_a_vector_of_short_numbers():
    source = """layout(binding = 0) buffer B { int i, j; i16vec4 v[3]; };
    void main() { v[j][i + 7] = int16_t(9); }"""
    data = np.array([-5, -1, 1, 0, *[0] * 12], np.int16)
    expected = data.copy()
    expected[4 + 4 + 2] = 9
    check(source, data, expected)


def test_composites_under_the_vulkan_memory_model():
    source = """#pragma use_vulkan_memory_model
    struct S { int a[2]; ivec2 v; };
    layout(binding = 0) coherent buffer B { S first, second; };
    shared S kept;
    void main() { kept = first; first = second; second = kept; }"""
    check(source, np.arange(8, dtype=np.int32), [4, 5, 6, 7, 0, 1, 2, 3])
    for binary in rewritten(source):
        lines = toolchain.disassemble(binary).splitlines()
        assert all("MakePointerAvailable" in line for line in lines if "OpStore" in line)


def test_a_buffer_reference_under_the_vulkan_memory_model_states_its_alignment():
    source = """#pragma use_vulkan_memory_model
    layout(buffer_reference) coherent buffer R { int a[2], b[2]; };
    layout(binding = 0) buffer B { R r; };
    void main() { r.a = r.b; }"""
    for binary in rewritten(source):
        data = np.arange(4, dtype=np.int32)
        address = np.array([data.ctypes.data], np.uint64)
        spv2llvm.jit(binary)(bindings={(0, 0): address}, groups=1, addressable=[data])
        assert data.tolist() == [2, 3, 2, 3]


def calling(body):
    return f"""layout(local_size_x = 4) in;
    layout(binding = 0) buffer B {{ int n, v[4]; }};
    int f(int x, int n) {{ {body} }}
    void main() {{ v[gl_LocalInvocationIndex] = f(v[gl_LocalInvocationIndex], n); }}"""


def test_a_token_is_not_sunk_to_its_use_after_a_loop():
    source = calling("int i = 0; do x += x * x >> 3; while (++i < n); return subgroupAdd(x);")
    check(source, np.array([2, 0, 1, 2, 3], np.int32), [2, 9, 9, 9, 9])


def test_a_loop_whose_token_is_used_on_the_way_out_is_not_deleted():
    source = calling("int i = 0; do if (x < 2) return subgroupAdd(x); while (++i < n); return 0;")
    check(source, np.array([2, 1, 1, 2, 3], np.int32), [2, 2, 2, 0, 0])


def test_a_loop_that_never_runs_and_whose_token_is_used_on_the_way_out():
    """LLVM peels the outer loop, and only then learns that the rest of it never runs."""
    source = """layout(local_size_x = 4) in;
    layout(binding = 0) buffer B { int n, v[4]; };
    void main() {
        int x = v[gl_LocalInvocationIndex];
        for (int k = 0; k < 2; k = 2)
            for (;;) if (subgroupMin(1) == 1) { v[x] = subgroupAdd(x); break; }
    }"""
    check(source, np.array([2, 0, 1, 2, 3], np.int32), [2, 6, 6, 6, 6])


def test_a_descriptor_that_is_used_both_inside_and_after_a_loop():
    """spirv-opt loads it only once. The ballot between its uses must stay after the loop."""
    source = """#extension GL_KHR_shader_subgroup_ballot : require
    #extension GL_EXT_maximal_reconvergence : require
    layout(local_size_x = 4) in;
    layout(binding = 0) uniform usampler2D textures[2];
    layout(binding = 1) buffer R { uint result[]; };
    void main() [[maximally_reconverges]] {
        uint i = gl_LocalInvocationIndex, group = gl_WorkGroupID.x % 2u, first;
        for (;;) if (i == subgroupBroadcastFirst(i)) {
            first = texelFetch(textures[group], ivec2(1, 0), 0).x;
            break;
        }
        vec2 at = vec2((subgroupBallot(true).x + 0.5) / 16.0, 0.5);
        result[i] = textureLod(textures[group], at, 0.0).x + first;
    }"""
    texels = np.arange(16, dtype=np.uint32).reshape(1, 16, 1)
    combined = [spv2llvm.Image(texels * k, spv2llvm.Sampler()) for k in (10, 7)]
    text = str(
        spv2llvm.to_llvm(toolchain.tool("spirv-opt", "-O", "-", "-o", "-", stdin=compiled(source)))
    )
    for binary in (write(text), write(optimised(text))):
        result = np.zeros(4, np.uint32)
        spv2llvm.jit(binary)(bindings={(0, 0): combined, (0, 1): result}, groups=1)
        np.testing.assert_array_equal(result, [150 + 10] * 4)


def test_the_jit_keeps_a_counted_loop_whose_token_is_used_on_the_way_out():
    source = """layout(local_size_x = 4) in;
    layout(binding = 0) buffer B { int n, v[4]; };
    void main() {
        int x = v[gl_LocalInvocationIndex], m = n, i = 0;
        do if (x < 2) { v[gl_LocalInvocationIndex] = subgroupAdd(x + 1); return; }
        while (++i < 5 && m > 1);
    }"""
    check(source, np.array([2, 0, 1, 2, 3], np.int32), [2, 3, 3, 2, 3])


def test_the_token_of_a_loop_that_is_unrolled_away():
    """LLVM's optimiser leaves it where LLVM's verifier refuses it."""
    source = """layout(local_size_x = 4) in;
    layout(binding = 0) buffer B { int n, v[4]; };
    void main() {
        int x = v[gl_LocalInvocationIndex];
        if (n > 1) { x = subgroupAdd(x); for (int i = 0; i < 3; i++) x += subgroupMax(x + i); }
        v[gl_LocalInvocationIndex] = x;
    }"""
    check(source, np.array([2, 0, 1, 2, 3], np.int32), [2, 52, 52, 52, 52])


def test_a_linked_list_of_buffer_references():
    source = """layout(buffer_reference) buffer Node;
    layout(buffer_reference) buffer Node { Node next; uint64_t value; };
    layout(binding = 0) buffer B { Node first; };
    void main() { first.next.value = 7; }"""
    for binary in rewritten(source):
        nodes = np.zeros(4, np.uint64)
        nodes[0], first = nodes.ctypes.data + 16, np.array([nodes.ctypes.data], np.uint64)
        spv2llvm.jit(binary)(bindings={(0, 0): first}, groups=1, addressable=[nodes])
        assert nodes[1:].tolist() == [0, 0, 7]


@pytest.mark.parametrize("first", ["int a[4]", "ivec4 a", "uint8_t a; int16_t h; int u, v, w"])
def test_a_bias_that_cancels_the_offset_of_its_array(first):
    """The optimiser leaves only `4 * i`, as if it indexed the first member."""
    source = f"""struct S {{ {first}; int b[4]; }};
    layout(binding = 0) buffer B {{ S s[2]; int n, j; }};
    void main() {{
        int sum = 0, end = 4 + (n & 3);
        for (int i = 4; i < end; i++) sum += s[j].b[i - 4];
        n = sum;
    }}"""
    data = np.array([*range(16), 3, 1], np.int32)
    check(source, data, [*range(16), 12 + 13 + 14, 1])


def test_an_atomic_beside_an_array_of_another_type():
    source = """struct S { int a[2]; float f[2]; };
    layout(binding = 0) buffer B { S s[2]; int i, j; };
    void main() { atomicAdd(s[j].a[i], 5); }"""
    data = np.array([0] * 8 + [1, 1], np.int32)
    check(source, data, data + 5 * (np.arange(10) == 5))
