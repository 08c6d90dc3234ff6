"""KHR cooperative matrices, against NumPy. Inputs are small integers, so every sum is exact."""

import numpy as np
import pytest
import toolchain
from cpu.build import TARGETS, kernel
from inference.harness import bfloat_bits, glsl, round_trips, run
from numpy.testing import assert_array_equal

import spv2llvm
from spv2llvm import KernelError, LaunchError
from spv2llvm.cpu.abi import SUBGROUP_SIZES

DTYPES = {
    "float16_t": np.float16, "float": np.float32, "int8_t": np.int8,
    "uint8_t": np.uint8, "int16_t": np.int16, "int": np.int32, "uint": np.uint32,
}  # fmt: skip


def small(shape, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape)


def product(size, invocations, scope="SUBGROUP", kinds=("float16_t",) * 2 + ("float",), flags=""):
    """Each subgroup or group has its own A and C. B, and the result, are stored by columns."""
    m, n, k = size
    source = f"""void main() {{
        uint own = {"gl_SubgroupID" if scope == "SUBGROUP" else "gl_WorkGroupID.x"};
        coopmat<{kinds[0]}, {scope}, {m}, {k}, A> x;
        coopmat<{kinds[1]}, {scope}, {k}, {n}, B> y;
        coopmat<{kinds[2]}, {scope}, {m}, {n}, C> z;
        coopMatLoad(x, a, own * {m * k}, {k}, ROWS);
        coopMatLoad(y, b, 0, {k}, COLUMNS);
        coopMatLoad(z, c, own * {m * n}, {n}, ROWS);
        coopMatStore(coopMatMulAdd(x, y, z{flags}), d, own * {m * n}, {m}, COLUMNS);
    }}"""
    buffers = [f"{kind} {name}" for kind, name in zip([*kinds, kinds[2]], "abcd")]
    return glsl(source, invocations, *buffers)


def operands(size, kinds=("float16_t",) * 2 + ("float",), count=2):
    """The arrays for `product`, and its answer."""
    m, n, k = size
    shapes = (count, m, k), (n, k), (count, m, n)
    a, b, c = (small(s, at).astype(DTYPES[kind]) for at, (s, kind) in enumerate(zip(shapes, kinds)))
    answer = (np.int64(a) @ np.int64(b).T + np.int64(c)).astype(c.dtype).transpose(0, 2, 1)
    return (a, b, c, np.zeros(answer.shape, c.dtype)), answer


@pytest.mark.parametrize("subgroup_size", SUBGROUP_SIZES)
def test_a_product_at_each_subgroup_size(subgroup_size):
    arrays, answer = operands((16, 8, 16))
    binary = product((16, 8, 16), 2 * subgroup_size)
    assert_array_equal(run(binary, *arrays, subgroup_size=subgroup_size), answer)


@pytest.mark.parametrize("size", [(8, 8, 8), (16, 16, 16), (3, 5, 7), (1, 1, 1), (24, 40, 12)])
@pytest.mark.parametrize("scope", ["SUBGROUP", "GROUP"])
def test_a_product_of_any_size(size, scope):
    arrays, answer = operands(size)
    groups = 2 if scope == "GROUP" else 1
    assert_array_equal(run(product(size, 64, scope), *arrays, groups=groups), answer)


@pytest.mark.parametrize(
    "kinds",
    [
        ("float16_t", "float16_t", "float16_t"), ("float", "float", "float"),
        ("int8_t", "int8_t", "int"), ("uint8_t", "int8_t", "int"),
        ("uint8_t", "uint8_t", "uint"), ("int8_t", "uint8_t", "int16_t"),
    ],
    ids="-".join,
)  # fmt: skip
def test_a_product_of_each_type(kinds):
    arrays, answer = operands((8, 16, 8), kinds)
    assert_array_equal(run(product((8, 16, 8), 64, kinds=kinds), *arrays), answer)


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_a_product_on_each_cpu(target):
    arrays, answer = operands((16, 16, 16))
    bindings = {(0, at): each for at, each in enumerate(arrays)}
    kernel(product((16, 16, 16), 64), target)(bindings=bindings, groups=1)
    assert_array_equal(arrays[-1], answer)


def test_a_product_comes_back_from_llvm():
    kinds = "uint8_t", "int8_t", "int"
    arrays, answer = operands((8, 8, 8), kinds)
    for binary in round_trips(product((8, 8, 8), 64, kinds=kinds)):
        assert_array_equal(run(binary, *arrays), answer)


def test_a_product_of_bfloats():
    (a, b, c, d), answer = operands((8, 8, 8))
    binary = product((8, 8, 8), 64, kinds=("bfloat16_t", "bfloat16_t", "float"))
    assert_array_equal(run(binary, bfloat_bits(a), bfloat_bits(b), c, d), answer)


def test_a_saturating_product():
    kinds, flags = ("int8_t", "int8_t", "int"), ", gl_MatrixOperandsSaturatingAccumulation"
    (a, b, c, d), _ = operands((8, 8, 8), kinds)
    c = np.where(c < 0, -(2**31) + 5, 2**31 - 5).astype(np.int32)
    answer = np.clip(np.int64(a) @ np.int64(b).T + c, -(2**31), 2**31 - 1).transpose(0, 2, 1)
    assert_array_equal(run(product((8, 8, 8), 64, kinds=kinds, flags=flags), a, b, c, d), answer)


def test_rounding_does_not_depend_on_the_subgroup_size():
    """The products of halves are exact, and are added in order."""
    rng, size = np.random.default_rng(1), (16, 16, 16)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in [(1, 16, 16), (16, 16)])
    answer = c = rng.standard_normal((1, 16, 16)).astype(np.float32)
    for k in range(16):
        answer = answer + np.float32(a[:, :, k, None]) * np.float32(b[:, k])
    for lanes in (4, 64):
        found = run(product(size, lanes), a, b, c, c, subgroup_size=lanes)
        assert_array_equal(found, answer.transpose(0, 2, 1))


def test_a_stride_counts_in_the_elements_of_the_array():
    source = """shared uvec4 words[16];
    void main() {
        uint own = gl_LocalInvocationIndex;
        if (own < 16) words[own] = x[own];
        barrier();
        coopmat<float16_t, SUBGROUP, 8, 8, A> m;
        coopMatLoad(m, words, 1, 2, ROWS);
        coopMatStore(m, y, 0, 5, ROWS);
    }"""
    x, y = np.arange(128, dtype=np.float16), np.zeros((8, 10), np.float16)
    binary = glsl(source, 32, "uvec4 x", "f16vec2 y")
    for each in (binary, *round_trips(binary)):
        assert_array_equal(run(each, x, y), np.pad(x.reshape(8, 16)[:, 8:], [(0, 0), (0, 2)]))


def test_arithmetic_and_conversions_take_each_element():
    source = """#define M(T) coopmat<T, SUBGROUP, 8, 8, C>
    void main() {
        M(float) f;
        coopMatLoad(f, x, 0, 8, ROWS);
        M(int) i = M(int)(f * f - (-f) / M(float)(0.5) + f * 3.0);
        i = (-i + i * i) / M(int)(3) - i * 2;
        M(uint) u = M(uint)(i) / M(uint)(M(uint8_t)(M(int)(263)));
        coopMatStore(M(float)(M(float16_t)(M(int8_t)(u))), y, 0, 8, ROWS);
    }"""
    x = small(64).astype(np.float32)
    i = np.int32(x * x + 5 * x)
    i = np.int32(np.trunc((i * i - i) / 3)) - 2 * i
    answer = (i.astype(np.uint32) // 7).astype(np.int8)
    binary = glsl(source, 32, "float x", "float y")
    for each in (binary, *round_trips(binary)):
        assert_array_equal(run(each, x, np.zeros_like(x)), answer)


@pytest.mark.parametrize("scope", ["SUBGROUP", "GROUP"])
@pytest.mark.parametrize("rows, subgroup_size", [(8, 8), (3, 8), (2, 64)])
def test_each_element_has_one_owner(scope, rows, subgroup_size):
    source = f"""void main() {{
        coopmat<int, {scope}, {rows}, 12, C> m;
        coopMatLoad(m, x, 0, 12, ROWS);
        for (int i = 0; i < m.length(); i++) {{
            atomicAdd(y[m[i]], 1);
            if (m[i] % 3 == 0) m[i] *= -2;
        }}
        coopMatStore(m, y, {rows * 12}, 12, ROWS);
    }}"""
    x = np.arange(rows * 12, dtype=np.int32)
    binary = glsl(source, subgroup_size * (3 if scope == "GROUP" else 1), "int x", "int y")
    found = run(binary, x, np.zeros((2, len(x)), np.int32), subgroup_size=subgroup_size)
    assert_array_equal(found, [np.ones_like(x), np.where(x % 3, x, -2 * x)])


COPY = """layout(buffer_reference) buffer Far {{ float v[]; }};
void main() {{
    coopmat<float, SUBGROUP, 4, 8, C> m;
    coopMatLoad(m, {source}, uint(at[0]), uint(at[1]), ROWS);
    coopMatStore(m, y, uint(at[2]), 4, COLUMNS);
}}"""


def copied(at, source="x", **options):
    x, y = np.arange(1, 41, dtype=np.float32), np.zeros(32, np.float32)
    binary = glsl(COPY.format(source=source), 32, "uint64_t at", "float x", "float y")
    return run(binary, np.uint64([*at, x.ctypes.data]), x, y, addressable=[x], **options)


@pytest.mark.parametrize("source", ["x", "Far(at[3]).v"])
def test_accesses_are_checked(source):
    rows = np.arange(1, 41).reshape(4, 10)[:, 2:]
    assert_array_equal(copied([2, 10, 0], source), rows.T.ravel())
    assert_array_equal(copied([2, 0, 0], source), np.repeat(rows[0], 4))
    with pytest.raises(KernelError, match=r"read \d+ bytes at offset 1\d\d of "):
        copied([3, 10, 0], source)
    with pytest.raises(KernelError, match="read"):
        copied([0, 2**32 - 1, 0], source)
    with pytest.raises(KernelError, match=r"wrote 16 bytes at offset 116 of binding \(0, 2\)"):
        copied([0, 10, 1], source)


def test_robust_access_leaves_out_only_the_elements_that_are_outside():
    rows = np.append(np.arange(4, 41), [0, 0, 0]).reshape(4, 10)[:, :8]
    assert_array_equal(copied([3, 10, 1], bounds="robust"), np.append(0, rows.T.ravel()[:-1]))
    assert_array_equal(copied([0, 8, 0], bounds="robust"), np.arange(1, 33).reshape(4, 8).T.ravel())


def test_a_store_needs_an_array_that_can_be_written():
    y = np.zeros(32, np.float32)
    y.flags.writeable = False
    binary = glsl(COPY.format(source="x"), 32, "uint64_t at", "float x", "float y")
    with pytest.raises(LaunchError, match="read-only"):
        spv2llvm.jit(binary)(bindings={"at": np.uint64([0, 8, 0]), "x": y, "y": y}, groups=1)


@pytest.mark.parametrize("at, name", [([2, 0], "variable 'm'"), ([0, 2], "cooperative matrix")])
def test_an_index_is_checked(at, name):
    source = """#define M coopmat<float, SUBGROUP, 8, 8, C>
    void main() {
        M m[2] = {M(1.0), M(2.0)};
        m[at[0]][at[1]] = 5.0;
        coopMatStore(m[1] + m[at[0]], y, 0, 8, ROWS);
    }"""
    arguments = glsl(source, 32, "int at", "float y"), np.int32(at), np.zeros(64, np.float32)
    with pytest.raises(KernelError, match=f"used element 2 of .*{name}"):
        run(*arguments)
    assert_array_equal(run(*arguments, bounds="robust"), 2 if at[0] else 3)


@pytest.mark.parametrize("condition, start", [("lane < 9", "0"), ("true", "lane / 16")])
def test_a_subgroup_has_to_agree(condition, start):
    source = f"""void main() {{
        uint lane = gl_LocalInvocationIndex;
        if ({condition}) coopMatStore(coopmat<int, SUBGROUP, 8, 8, C>(1), y, {start}, 8, ROWS);
    }}"""
    with pytest.raises(KernelError, match="without the rest of its subgroup, or with other"):
        run(glsl(source, 32, "int y"), np.zeros(99, np.int32))


def test_a_group_is_one_short_subgroup_or_whole_ones():
    arrays, answer = operands((8, 8, 8), count=1)
    assert_array_equal(run(product((8, 8, 8), 12), *arrays), answer)
    with pytest.raises(LaunchError, match="whole subgroups"):
        run(product((8, 8, 8), 40), *arrays)


def test_the_first_version_from_nvidia():
    source = """#version 460
    #pragma use_vulkan_memory_model
    #extension GL_NV_cooperative_matrix : require
    #extension GL_NV_integer_cooperative_matrix : require
    #extension GL_KHR_memory_scope_semantics : require
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    layout(local_size_x = 32) in;
    layout(binding = 0) buffer X { int8_t x[]; };
    layout(binding = 1) buffer Y { int y[]; };
    void main() {
        icoopmatNV<8, gl_ScopeSubgroup, 16, 16> narrow;
        icoopmatNV<32, gl_ScopeSubgroup, 16, 16> m = icoopmatNV<32, gl_ScopeSubgroup, 16, 16>(1);
        coopMatLoadNV(narrow, x, 0, 16, true);
        m = coopMatMulAddNV(narrow, narrow, m);
        for (int i = 0; i < x[256]; i++) m = coopMatMulAddNV(m, m, m);
        coopMatStoreNV(m, y, 0, 16, false);
    }"""
    x = small((16, 16)).astype(np.int8)
    m = np.int32(x.T) @ np.int32(x.T) + 1
    found = run(toolchain.glsl(source), np.append(x, np.int8(1)), np.zeros((16, 16), np.int32))
    assert_array_equal(found, m @ m + m)


KERNEL = """OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpCapability CooperativeMatrixKHR
OpExtension "SPV_KHR_cooperative_matrix"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main"
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%ulong = OpTypeInt 64 0
%float = OpTypeFloat 32
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%two = OpConstant %uint 2
%three = OpConstant %uint 3
%eight = OpConstant %uint 8
%A = OpTypeCooperativeMatrixKHR %float %three %eight %eight %zero
%B = OpTypeCooperativeMatrixKHR %float %three %eight %eight %one
%C = OpTypeCooperativeMatrixKHR %float %three %eight %eight %two
%nothing = OpConstantNull %C
%pointer = OpTypePointer CrossWorkgroup %float
%signature = OpTypeFunction %void %pointer %ulong
%main = OpFunction %void None %signature
%x = OpFunctionParameter %pointer
%stride = OpFunctionParameter %ulong
%entry = OpLabel
%a = OpCooperativeMatrixLoadKHR %A %x %zero %stride
%b = OpCooperativeMatrixLoadKHR %B %x %one %stride
%c = OpCooperativeMatrixMulAddKHR %C %a %b %nothing
%first = OpCompositeExtract %float %c 0
%negated = OpFNegate %float %first
%d = OpCompositeInsert %C %negated %c 0
%e = OpFSub %C %c %d
OpCooperativeMatrixStoreKHR %x %e %zero %stride
OpReturn
OpFunctionEnd"""


def test_an_opencl_kernel():
    binary = toolchain.assemble(KERNEL)
    for each in (binary, *round_trips(binary, "spv1.6")):
        x = small((8, 8)).astype(np.float32)
        answer = 2 * (x @ x.T) * (np.arange(8) < 2)[:, None]
        spv2llvm.jit(each, subgroup_size=16)(x, 8, global_size=16, local_size=16)
        assert_array_equal(x, answer)
