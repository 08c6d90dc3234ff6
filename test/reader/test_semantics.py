"""Where SPIR-V and LLVM look alike and mean different things. Each module is run."""

import itertools

import numpy as np
import pytest
import toolchain
from reader.modules import check, compute, dispatch, module

import spv2llvm


def pairs(first, second, dtype):
    return np.array(list(itertools.product(first, second)), dtype).T.copy()


def test_a_phi_after_switch_cases_that_share_a_target():
    body = """
        OpSwitch %x %join 1 %other 2 %join 3 %other 0x100000001 %join
        %other = OpLabel
        OpBranch %join
        %join = OpLabel
        %y = OpPhi %i64 %x %entry %nine %other
    """
    x, declarations = np.array([0, 1, 2, 3, 4, 2**32 + 1]), "%nine = OpConstant %i64 9"
    check(body, {"x": x}, {"y": np.where(np.isin(x, [1, 3]), 9, x)}, declarations=declarations)
    text = str(spv2llvm.to_llvm(module("%x = OpCopyObject %i64 %nine" + body, declarations)))
    assert text.count("[ 9, %0 ]") == 3


@pytest.mark.parametrize(("kind", "dtype"), [("S", "i1"), ("S", "i4"), ("F", "f4")])
def test_mod_takes_the_sign_of_the_divisor_and_rem_of_the_dividend(kind, dtype):
    a, b = pairs([-127, -7, -6, 0, 6, 7, 127], [-128, -3, 3, 127], dtype)
    type = f"%{dtype[0]}{8 * a.itemsize}"
    body = f"%mod = Op{kind}Mod {type} %a %b\n%rem = Op{kind}Rem {type} %a %b"
    check(body, {"a": a, "b": b}, {"mod": np.mod(a, b), "rem": np.fmod(a, b)})


def test_a_shift_count_of_another_width():
    wide, count = pairs([-(2**40), 2**62 + 5], [0, 1, 7], "i8")
    narrow = np.array([-128, 77] * 3, "i1")
    body = """
        %left = OpShiftLeftLogical %i64 %wide %small
        %arithmetic = OpShiftRightArithmetic %i8 %narrow %count
        %logical = OpShiftRightLogical %i8 %narrow %count
    """
    small = count.astype("i1")
    expected = {"left": wide << count, "arithmetic": narrow >> small}
    expected["logical"] = narrow.view("u1") >> small.view("u1")
    check(body, {"wide": wide, "narrow": narrow, "count": count, "small": small}, expected)


def test_a_shuffle_of_vectors_of_two_lengths():
    short, long = np.arange(6, dtype="f4").reshape(3, 2), -np.arange(12, dtype="f4").reshape(3, 4)
    body = """
        %x = OpVectorShuffle %f32x4 %short %long 5 0 2 1
        %y = OpVectorShuffle %f32x3 %long %short 5 3 4
    """
    x, y = np.hstack([short, long])[:, [5, 0, 2, 1]], np.hstack([long, short])[:, [5, 3, 4]]
    check(body, {"short": short, "long": long}, {"x": x, "y": y})


def test_bit_fields_of_no_bits_and_of_all():
    fields = [(0, 0), (0, 32), (32, 0), (5, 0), (31, 1), (4, 8), (1, 31)]
    base, insert = 0x9ABCDEF1, 0x12345678
    data = np.array([(offset, count, base, insert, 0, 0, 0) for offset, count in fields], "u4")
    source = """
        struct Row { int offset, count; uint base, insert, inserted, zero; int sign; };
        layout(binding = 0) buffer B { Row rows[]; };
        void main() {
            Row r = rows[gl_WorkGroupID.x];
            r.inserted = bitfieldInsert(r.base, r.insert, r.offset, r.count);
            r.zero = bitfieldExtract(r.base, r.offset, r.count);
            r.sign = bitfieldExtract(int(r.base), r.offset, r.count);
            rows[gl_WorkGroupID.x] = r;
        }
    """
    dispatch(source, data, groups=len(data))
    for (offset, count), row in zip(fields, data.tolist()):
        ones = (1 << count) - 1
        field = (base >> offset) & ones
        signed = field - (1 << count) if count and (field >> (count - 1)) else field
        inserted = (base & ~(ones << offset)) | ((insert & ones) << offset)
        assert row[4:] == [inserted, field, signed % 2**32]


def test_undef_does_not_spread_into_defined_results():
    body = """
        %masked = OpBitwiseAnd %i32 %any %zero
        %y = OpIAdd %i32 %masked %x
        %local = OpUndef %i32x2
        %half = OpCompositeInsert %i32x2 %x %local 0
        %mixed = OpVectorShuffle %i32x2 %half %half 0xFFFFFFFF 0
        %cleared = OpIMul %i32x2 %mixed %keep
    """
    declarations = """
        %any = OpUndef %i32
        %zero = OpConstant %i32 0
        %one = OpConstant %i32 1
        %keep = OpConstantComposite %i32x2 %zero %one
    """
    x = np.arange(1, 6, dtype="i4")
    check(body, {"x": x}, {"y": x, "cleared": np.stack([0 * x, x], 1)}, declarations=declarations)
    text = str(spv2llvm.to_llvm(module(body, declarations, parameters=[("%x", "%i32")])))
    assert "and i32 undef, 0" in text
    assert "poison" not in text


def test_offsets_strides_and_row_major_fix_the_layout():
    source = """
        layout(std140, binding = 0) buffer In {
            vec3 v; float after;
            layout(offset = 32) float spaced[2];
            layout(row_major) mat2x3 by_row;
            layout(column_major) mat2x3 by_column;
        };
        layout(std430, binding = 1) buffer Out { float picked[8]; mat2x3 copy; };
        void main() {
            int one = int(v.y);
            picked = float[](
                v.z, after, spaced[one], by_row[one][2], by_row[0][one], by_column[one][2],
                (by_row * vec2(1, 100)).y, by_row[one].x);
            copy = by_row;
            by_row = by_column;
            v = vec3(-1);
        }
    """
    data, out = np.arange(36, dtype="f4"), np.zeros(16, "f4")
    dispatch(source, data, out)
    assert out.tolist() == [2, 3, 12, 25, 20, 34, 2120, 17, 16, 20, 24, 0, 17, 21, 25, 0]
    expected = np.arange(36, dtype="f4")
    expected[[0, 1, 2, 16, 20, 24, 17, 21, 25]] = [-1, -1, -1, 28, 29, 30, 32, 33, 34]
    np.testing.assert_array_equal(data, expected)


def test_opencl_three_vectors_and_packed_structs():
    source = """
        typedef struct { char tag; int3 v; char last; } Loose;
        typedef struct __attribute__((packed)) { char tag; int v; } Packed;
        kernel void run(global Loose *loose, global Packed *packed) {
            size_t i = get_global_id(0);
            packed[i].v = loose[i].v.z + loose[i].last + packed[i].tag;
        }
    """
    layout = {"names": ["v", "last"], "formats": ["3i4", "i1"], "offsets": [16, 32], "itemsize": 48}
    loose, packed = np.zeros(3, layout), np.zeros(3, [("tag", "i1"), ("v", "i4")])
    loose["v"][:, 2], loose["last"], packed["tag"] = [100, 200, 300], [10, 20, 30], [1, 2, 3]
    spv2llvm.jit(toolchain.opencl(source, "-O0"))(loose, packed, global_size=(3,))
    assert packed.tolist() == [(1, 111), (2, 222), (3, 333)]


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_access_chain_indices_are_signed(bits):
    body = "%there = OpPtrAccessChain %to_f32 %at_x %step\n%y = OpLoad %f32 %there"
    x, step = np.arange(5, dtype="f4"), np.array([4, 2, 0, -2, -4], f"i{bits // 8}")
    check(body, {"x": x, "step": step}, {"y": x[::-1]})


@pytest.mark.parametrize(("given", "size"), [(None, 3), ({7: 5}, 5)])
def test_a_workgroup_size_constant_overrides_local_size(given, size):
    source = """
        layout(local_size_x = 3, local_size_x_id = 7) in;
        layout(binding = 0) buffer B { uint sizes[]; };
        void main() { sizes[gl_GlobalInvocationID.x] = gl_WorkGroupSize.x; }
    """
    text = toolchain.disassemble(toolchain.glsl(source, env="vulkan1.1"))
    assert "LocalSize 3 1 1" in text
    binary = toolchain.assemble(text.replace("LocalSize 3 1 1", "LocalSize 1 1 1"), "spv1.3")
    sizes = np.zeros(12, "u4")
    dispatch(binary, sizes, groups=2, spec_constants=given)
    assert sizes.tolist() == [size] * 2 * size + [0] * (12 - 2 * size)


def test_rounding_and_saturation_decorations():
    x = np.array([-300.5, -2.5, -1.5, -0.25, 0.5, 1.5, 2.75, 300.5], "f4")
    n = np.array([1, -1, 3, -3, 1, -1, 0, 0], "i4") + np.array([1, -1] * 4, "i4") * 2**24
    modes = {"RTE": np.rint, "RTZ": np.trunc, "RTP": np.ceil, "RTN": np.floor}
    body = "%byte = OpConvertFToU %i8 %x\n%small = OpSConvert %i8 %RTZ\n"
    decorations = "OpDecorate %byte SaturatedConversion\nOpDecorate %small SaturatedConversion\n"
    expected = {"byte": x.clip(0, 255).astype("u1"), "small": x.clip(-128, 127).astype("i1")}
    for mode, rounded in modes.items():
        body = f"%{mode} = OpConvertFToS %i32 %x\n%real{mode} = OpConvertSToF %f32 %n\n{body}"
        decorations += f"OpDecorate %{mode} FPRoundingMode {mode}\n"
        decorations += f"OpDecorate %real{mode} FPRoundingMode {mode}\n"
        expected[mode] = rounded(x).astype("i4")
        expected[f"real{mode}"] = (2 * rounded(n / 2)).astype("f4")  # floats are 2 apart here
    check(body, {"x": x, "n": n}, expected, decorations=decorations)


def test_finding_the_lowest_and_the_highest_bit():
    values = [0, -1, 1, 12, -2, -12, 2**31 - 1, -(2**31)]
    data = np.array([(value, 0, 0, 0) for value in values], "i4")
    source = """
        layout(binding = 0) buffer B { ivec4 rows[]; };
        void main() {
            int x = rows[gl_WorkGroupID.x].x;
            rows[gl_WorkGroupID.x].yzw = ivec3(findLSB(x), findMSB(uint(x)), findMSB(x));
        }
    """
    dispatch(source, data, groups=len(data))
    sought = [(x & -x, x % 2**32, max(x, ~x)) for x in values]
    assert data[:, 1:].tolist() == [[each.bit_length() - 1 for each in row] for row in sought]


@pytest.mark.parametrize("target_env", ["SPV-IR", "CL1.2", "CL2.0"])
def test_relational_built_ins_give_one_or_all_ones(target_env):
    source = """
        kernel void run(global float4 *x, global int4 *lanes, global int *scalars) {
            lanes[0] = isnan(*x);
            lanes[1] = signbit(*x);
            scalars[0] = isinf(x->y);
            scalars[1] = isfinite(x->y);
            scalars[2] = any(isinf(*x));
            scalars[3] = all(isnormal(*x));
        }
    """
    x, lanes, scalars = np.array([np.nan, -np.inf, 1, -0.0], "f4"), *np.zeros((2, 8), "i4")
    translated = spv2llvm.to_llvm(toolchain.opencl(source), target_env=target_env)
    spv2llvm.jit(translated)(x, lanes, scalars, global_size=(1,))
    assert lanes.tolist() == [-1, 0, 0, 0, 0, -1, 0, -1]
    assert scalars[:4].tolist() == [1, 0, 1, 0]


def test_a_nan_keeps_its_payload():
    declarations = "%nan = OpConstant %f32 -0x1.000246p+128"
    y = np.zeros(1, "f4")
    found = compute("%y = OpCopyObject %f32 %nan", {"x": y}, {"y": y}, declarations=declarations)
    assert found["y"].view("u4") == 0xFF800123


SPECIALISED = """
    layout(constant_id = 0) const int N = 2;
    layout(constant_id = 1) const float SCALE = 0.5;
    layout(constant_id = 2) const bool FLIP = false;
    const int LENGTH = N * 2 + (FLIP ? 1 : 0);
    layout(binding = 0) buffer B { float total; int count; };
    void main() {
        float steps[LENGTH];
        for (int i = 0; i < LENGTH; i++) steps[i] = i * SCALE;
        for (int i = 0; i < LENGTH; i++) total += steps[i];
        count = (-N) % 3 + steps.length();
    }
"""


@pytest.mark.parametrize(
    ("given", "expected"), [({}, (3.0, 5)), ({0: 4, "SCALE": 2, "FLIP": True}, (72.0, 11))]
)
def test_spec_constants_as_operands_and_lengths(given, expected):
    out = np.zeros(1, "f4,i4")
    dispatch(SPECIALISED, out, spec_constants=given)
    assert out[0].item() == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"M": 1}, "no spec constant .M."),
        ({"N": 0.5}, "cannot hold 0.5"),
        ({0: 2**32}, "cannot hold"),
    ],
)
def test_spec_constants_that_do_not_fit(given, message):
    with pytest.raises(spv2llvm.LaunchError, match=message):
        spv2llvm.to_llvm(toolchain.glsl(SPECIALISED), given)
