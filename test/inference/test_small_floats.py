"""Floats of 8, 6 and 4 bits, and mixed dot products. The answers come from each format's table."""

from itertools import pairwise

import numpy as np
import pytest
from inference.harness import glsl, round_trips, run, valid
from numpy.testing import assert_array_equal

import spv2llvm
from spv2llvm.cli import main

ENCODINGS = {
    "e4m3": "8 Float8E4M3EXT", "e5m2": "8 Float8E5M2EXT", "e2m3": "6 Float6E2M3EXT",
    "e3m2": "6 Float6E3M2EXT", "e2m1": "4 Float4E2M1EXT", "ue8m0": "8 Float8UnsignedE8M0EXT",
    "mxint8": "8 MXInt8EXT",
}  # fmt: skip
BYTES = np.arange(256, dtype=np.uint8)


def values(name):
    """What each pattern of bits stands for."""
    if name == "mxint8":
        return BYTES.view(np.int8) / 64
    if name == "ue8m0":
        return np.append(2.0 ** np.arange(-127, 128), np.nan)
    e, m = int(name[1]), int(name[3])
    field, fraction = np.divmod(np.arange(1 << (e + m)), 1 << m)
    sizes = ((field > 0) + fraction / 2**m) * 2.0 ** (np.maximum(field, 1) - 2 ** (e - 1) + 1)
    if name == "e4m3":
        sizes[-1] = np.nan
    if name == "e5m2":
        sizes[-4:] = np.inf, np.nan, np.nan, np.nan
    return np.concatenate([sizes, -sizes])


def assert_same(found, answer):
    assert_array_equal(found, answer)
    assert_array_equal(np.signbit(found)[found == 0], np.signbit(answer)[found == 0])


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_value(name):
    table = values(name)
    is_byte = len(table) == 256
    read = f"uintBitsToFloat{name}EXT(x[ID])" if is_byte else f"bitcastExtractf{name}EXT(x[ID], 1)"
    binary = glsl(f"void main() {{ y[ID] = float({read}); }}", 256, "uint8_t x", "float y")
    answer = table if is_byte else table[(BYTES >> 1) % len(table)]
    for each in (binary, *round_trips(binary)):
        assert_same(run(each, BYTES, np.zeros(256, np.float32)), answer)


def test_packing_and_constants():
    source = """void main() {
        fe2m1vec4 four = unpackFloat4xfe2m1EXT(uint16_t(x[ID]));
        fe3m2vec4 six = unpackFloat4xfe3m2EXT(unpack8(x[ID]).xyz);
        four.y = floate2m1_t(-1.5);
        y[3 * ID] = vec4(f16vec4(four));
        y[3 * ID + 1] = vec4(six);
        y[3 * ID + 2] = vec4(packFloat4xfe2m1EXT(four.wzyx), packFloat4xfe3m2EXT(six.yxzw));
    }"""
    x = np.random.default_rng(0).integers(0, 2**24, 32, np.uint32)
    four, six = ((x[:, None] >> (bits * np.arange(4))) % 2**bits for bits in (4, 6))
    four[:, 1] = 11
    swapped = six[:, [1, 0, 2, 3]] @ 64 ** np.arange(4)
    packed = [four[:, ::-1] @ 16 ** np.arange(4), *((swapped >> at) % 256 for at in (0, 8, 16))]
    answer = np.stack([values("e2m1")[four], values("e3m2")[six], np.stack(packed, 1)], 1)
    binary = glsl(source, 32, "uint x", "vec4 y")
    for each in (binary, *round_trips(binary)):
        assert_same(run(each, x, np.zeros(answer.shape, np.float32)), answer)


NARROWING = """OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpCapability Float64
OpCapability Float8EXT
OpCapability Float6EXT
OpCapability Float4EXT
OpExtension "SPV_EXT_float8"
OpExtension "SPV_EXT_ocp_microscaling_types"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main" %ids
OpDecorate %ids BuiltIn GlobalInvocationId
{decorations}
%void = OpTypeVoid
%ulong = OpTypeInt 64 0
%ulong3 = OpTypeVector %ulong 3
%real = OpTypeFloat {width}
%small = OpTypeFloat {encoding}
%to_ids = OpTypePointer Input %ulong3
%pointer = OpTypePointer CrossWorkgroup %real
%ids = OpVariable %to_ids Input
%signature = OpTypeFunction %void %pointer
%main = OpFunction %void None %signature
%x = OpFunctionParameter %pointer
%entry = OpLabel
%all = OpLoad %ulong3 %ids
%id = OpCompositeExtract %ulong %all 0
%own = OpPtrAccessChain %pointer %x %id
%wide = OpLoad %real %own
%narrow = OpFConvert %small %wide
%back = OpFConvert %real %narrow
OpStore %own %back
OpReturn
OpFunctionEnd"""


def rounded(x, name, mode, saturates):
    """By a search among the format's numbers, and the one that would follow its largest."""
    sizes = values(name)[: len(values(name)) // 2]
    sizes = sizes[np.isfinite(sizes)]
    grid, size = np.append(sizes, 2 * sizes[-1] - sizes[-2]), np.abs(np.float64(x))
    low = np.minimum(np.searchsorted(grid, size, "right") - 1, len(sizes) - 1)
    middle = (grid[low] + grid[low + 1]) / 2
    away = {"RTZ": False, "RTP": x > 0, "RTN": x < 0}.get(mode)
    up = (size > middle) | ((size == middle) & (low % 2 == 1)) if away is None else away
    chosen = low + ((up & (size > grid[low])) | np.isinf(size))
    overflow = sizes[-1] if saturates else {"e4m3": np.nan, "e5m2": np.inf}.get(name, sizes[-1])
    return np.where(np.isnan(x), x, np.copysign(np.append(sizes, overflow)[chosen], x))


@pytest.mark.parametrize(
    "name, width, mode, saturates",
    [
        ("e4m3", 32, "", False), ("e4m3", 64, "", True), ("e4m3", 32, "RTP", False),
        ("e5m2", 32, "", False), ("e5m2", 32, "", True), ("e5m2", 64, "RTZ", False),
        ("e2m1", 32, "", False), ("e2m3", 32, "RTN", False), ("e3m2", 64, "", False),
    ],
)  # fmt: skip
def test_rounding_to_a_small_float(name, width, mode, saturates):
    dtype, sizes = np.dtype(f"f{width // 8}"), np.unique(np.abs(values(name)))
    sizes = sizes[np.isfinite(sizes)]
    sizes = np.append(sizes, 2 * sizes[-1] - sizes[-2])
    x = np.concatenate([sizes, (sizes[1:] + sizes[:-1]) / 2, [1e30]]).astype(dtype)
    x = np.concatenate([x, np.nextafter(x, 0), np.nextafter(x, np.inf), [np.inf]], dtype=dtype)
    x = np.concatenate([x, -x, [np.nan] * (name in ("e4m3", "e5m2"))], dtype=dtype)
    decorations = [f"FPRoundingMode {mode}"] * bool(mode)
    decorations += ["SaturatedToLargestFloat8NormalConversionEXT"] * saturates
    lines = "\n".join(f"OpDecorate %narrow {each}" for each in decorations)
    source = NARROWING.format(decorations=lines, width=width, encoding=ENCODINGS[name])
    for each in (source, valid(spv2llvm.to_spirv(str(spv2llvm.to_llvm(source))), "spv1.6")):
        found = x.copy()
        spv2llvm.jit(each)(found, global_size=len(x))
        assert_same(found, rounded(x, name, mode, saturates))


def test_conversions_with_integers_and_between_encodings():
    source = """void main() {
        floate5m2_t coarse = floate5m2_t(floate4m3_t(x[ID]));
        y[ID] = ivec2(int(coarse), int(bfloat16_t(floate4m3_t(float16_t(x[ID])))));
    }"""
    x = np.arange(-128, 128, dtype=np.int32) * 3
    fine = rounded(x, "e4m3", "", False)
    binary = glsl(source, 256, "int x", "ivec2 y")
    for each in (binary, *round_trips(binary)):
        found = run(each, x, np.zeros((256, 2), np.int32))
        assert_array_equal(found.T, [rounded(fine, "e5m2", "", False), fine])


def test_matrices_of_small_floats():
    source = """void main() {
        coopmat<floate4m3_t, SUBGROUP, 8, 8, A> a;
        coopmat<float, SUBGROUP, 8, 8, B> wide;
        coopMatLoad(a, x, 0, 8, ROWS);
        coopMatLoad(wide, y, 0, 8, ROWS);
        coopmat<floate5m2_t, SUBGROUP, 8, 8, B> b;
        saturatedConvertEXT(b, wide);
        coopMatStore(coopMatMulAdd(a, b, coopmat<float, SUBGROUP, 8, 8, C>(0)), y, 0, 8, ROWS);
    }"""
    rng = np.random.default_rng(0)
    x = np.uint8(rng.integers(48, 72, (8, 8)) + 128 * rng.integers(0, 2, (8, 8)))
    y = np.float32(rng.integers(-99999, 99999, (8, 8)))
    answer = values("e4m3")[x] @ rounded(y, "e5m2", "", True)
    binary = glsl(source, 32, "floate4m3_t x", "float y")
    for each in (binary, *round_trips(binary)):
        assert_array_equal(run(each, x, y), answer)


@pytest.mark.parametrize(
    "opcode, capability, left, right, result",
    [
        (6916, 6912, "f16vec2", "f16vec2", "float"),
        (6917, 6913, "f16vec2", "f16vec2", "float16_t"),
        (6916, 6914, "bf16vec2", "bf16vec2", "float"),
        (6917, 6914, "bf16vec2", "bf16vec2", "bfloat16_t"),
        (6918, 6915, "fe4m3vec4", "fe5m2vec4", "float"),
    ],
)  # fmt: skip
def test_a_mixed_dot_product(opcode, capability, left, right, result):
    source = f"""spirv_instruction(
        extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [{capability}],
        id = {opcode}
    ) {result} mixed({left} a, {right} b, {result} c);
    void main() {{ y[ID] = float(mixed({left}(a[ID]), {right}(b[ID]), {result}(y[ID]))); }}"""
    a, b = np.float32(np.random.default_rng(0).integers(-7, 8, (2, 32, 4)))
    y, lanes = np.arange(32, dtype=np.float32), int(left[-1])
    binary = glsl(source, 32, "vec4 a", "vec4 b", "float y")
    for each in (binary, *round_trips(binary)):
        assert_array_equal(run(each, a, b, y), y + (a * b)[:, :lanes].sum(1))


@pytest.mark.parametrize("name", ENCODINGS)
def test_literals_are_assembled_and_disassembled(name, tmp_path):
    table = values(name)
    patterns = np.flatnonzero(np.isfinite(table))
    lines = [f"%c{bits} = OpConstant %small {table[bits]:.99g}" for bits in patterns]
    paths = [tmp_path / each for each in ("a.spvasm", "b.spv", "c.spvasm", "d.spv")]
    paths[0].write_text("\n".join([f"%small = OpTypeFloat {ENCODINGS[name]}", *lines]))
    for given, made in pairwise(paths):
        assert main([str(given), "-o", str(made)]) == 0
    for path in paths[1::2]:
        assert_array_equal(np.fromfile(path, np.uint32)[12::4], patterns)
