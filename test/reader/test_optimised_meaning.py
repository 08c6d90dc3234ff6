"""The LLVM form means what the SPIR-V meant, also after LLVM's -O2."""

import re

import numpy as np
import pytest
import toolchain
from reader.modules import dispatch
from writer.writer_harness import optimised, write

import spv2llvm

EXTENSIONS = "".join(
    f"#extension GL_{name} : require\n"
    for name in (
        "KHR_shader_subgroup_ballot",
        "KHR_shader_subgroup_arithmetic",
        "EXT_spirv_intrinsics",
    )
)
CLAMP = ("--graphics-robust-access", "-", "-o", "-")


def through_optimiser(source):
    """GLSL, or a binary, as it is written after -O2."""
    binary = toolchain.glsl(EXTENSIONS + source) if isinstance(source, str) else source
    return write(optimised(str(spv2llvm.to_llvm(binary))))


def listing(source):
    return toolchain.disassemble(through_optimiser(source))


def computed(source, data):
    dispatch(through_optimiser(source), data.view(np.uint8))
    return data.tolist()


def edited(source, *changes):
    """GLSL whose assembly has been changed by these pairs of a pattern and its replacement."""
    text = toolchain.disassemble(toolchain.glsl(source))
    for pattern, replacement in changes:
        text, count = re.subn(pattern, replacement, text)
        assert count, pattern
    return toolchain.validate(toolchain.assemble(text, "vulkan1.2"))


@pytest.mark.parametrize(
    ("declarations", "value"),
    [
        ("volatile buffer B { int x, r; };", "x"),
        ("coherent buffer B { int x, r; };", "x"),
        ("buffer B { volatile int x[2]; int r; };", "x[1]"),
        ("buffer B { volatile S s; int r; }; int f(S t) { return t.x; }", "f(s)"),
    ],
)
def test_each_read_of_volatile_memory_stays(declarations, value):
    source = f"struct S {{ int x; }}; layout(binding = 0) {declarations}"
    assert listing(f"{source} void main() {{ r = {value} - {value}; }}").count("OpLoad") == 2


def test_a_member_beside_a_volatile_one_is_not_volatile():
    source = "layout(binding = 0) buffer B { volatile int x; int r; }; void main() { x = r - r; }"
    assert "OpLoad" not in listing(source)


@pytest.mark.parametrize("qualifier", ["volatile", "coherent"])
def test_each_read_of_a_volatile_image_stays(qualifier):
    source = f"""layout(binding = 0, r32i) uniform {qualifier} iimage2D image;
    ivec4 f() {{ return imageLoad(image, ivec2(0)); }}
    void main() {{ imageStore(image, ivec2(1), f() - f()); }}"""
    assert listing(source).count("OpImageRead") == 2


def test_a_reduction_through_volatile_memory():
    source = """layout(local_size_x = 4) in; layout(binding = 0) volatile buffer B { int s[8]; };
    void main() { uint i = gl_LocalInvocationIndex; s[i] += s[i + 2]; s[i] += s[i + 1]; }"""
    assert computed(source, np.int32([1, 2, 3, 4, 0, 0, 0, 0]))[0] == 10


@pytest.mark.parametrize(
    "undefined",
    [
        "x << far",
        "x >> far",
        "int(float(far) * 1e30)",
        "ivec2(x)[far]",
        "x / (far - 40)",
        "x % (far - 40)",
    ],
)
def test_an_undefined_value_spoils_only_what_depends_on_it(undefined):
    source = f"""layout(binding = 0) buffer B {{ int x, zero; }};
    void main() {{ int far = 40; x += 1 + (({undefined}) & zero); }}"""
    assert computed(source, np.int32([6, 0])) == [7, 0]


def test_a_division_does_not_prove_its_divisor_nonzero():
    source = """layout(binding = 0) buffer B { uint a, b, q; };
    void main() { uint d = b; q = a / d; a = d == 0u ? 99u : 1u; }"""
    assert computed(source, np.uint32([6, 0, 0]))[0] == 99


def test_tests_on_the_bits_of_a_float_stay_integer_operations():
    source = """layout(binding = 0) buffer B { float x, twice; uint size, is_zero, flipped; };
    void main() {
        float v = x;
        twice = v + v;
        size = floatBitsToUint(v) & 0x7fffffffu;
        is_zero = uint((floatBitsToUint(v) & 0x7fffffffu) == 0u);
        flipped = floatBitsToUint(v) ^ 0x80000000u;
    }"""
    assert not re.search("FAbs|OpFNegate|OpFOrd|OpFUnord", listing(source))
    assert computed(source, np.uint32([0x80000001, 0, 0, 0, 0]))[2:] == [1, 0, 1]


def test_arithmetic_is_not_evaluated_in_another_rounding_mode():
    source = """// RoundingModeRTZ
    spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4468], 4463, 32);
    layout(binding = 0) buffer B { float r; };
    void main() { float one = 1, three = 3; r = one / three; }"""
    assert "OpFDiv" in listing(source)


def test_relaxed_precision_stays_with_its_own_results():
    source = """#version 310 es
    layout(binding = 0) buffer B { mediump float a, b, low, lower; highp float high; };
    void main() {
        mediump float x = a, y = b;
        highp float wide_x = x, wide_y = y;
        low = x * y; lower = x + y; high = wide_x * wide_y;
    }"""
    text = listing(toolchain.glsl(source))
    relaxed = set(re.findall(r"OpDecorate (%\w+) RelaxedPrecision", text))
    operations = {name for id, name in re.findall(r"(%\w+) = (OpF\w+)", text) if id in relaxed}
    assert operations == {"OpFAdd"}


FLOATS = """layout(binding = 0) buffer B { float x, r; };
void main() { float v = x; r = v != v ? max(-v, 1.0) : v * 3.0; }"""


@pytest.mark.parametrize("has_default", [False, True])
def test_each_fast_math_mode_comes_back(has_default):
    changes = [
        (
            "OpCapability Shader",
            r'\g<0> OpCapability FloatControls2 OpExtension "SPV_KHR_float_controls2"',
        ),
        (r"%\w+( = OpFUnordNotEqual)((?s:.*)OpBranchConditional )%\w+", r"%test\1\2%test"),
        ("OpDecorate %B Block", r"\g<0> OpDecorate %test FPFastMathMode NSZ"),
    ]
    if has_default:
        changes += [
            ("OpExecutionMode .*", r"\g<0> OpExecutionModeId %main FPFastMathDefault %float %mask"),
            ("%int = .*", r"\g<0> %mask = OpConstant %int 3"),
        ]
    text = toolchain.disassemble(write(str(spv2llvm.to_llvm(edited(FLOATS, *changes)))))
    modes = dict(re.findall(r"OpDecorate (%\w+) FPFastMathMode (\S+)", text))
    found = {name: modes[id] for id, name in re.findall(r"(%\w+) = Op(F[MNU]\w+|ExtInst\b)", text)}
    usual = "NotNaN|NotInf" if has_default else "AllowContract"
    assert found == {"FUnordNotEqual": "NSZ", "FNegate": usual, "ExtInst": usual, "FMul": usual}


FUSED = "layout(binding = 0) buffer B { float a, r; }; void main() { r = fma(a, a, r); }"


def test_a_precise_fma_stays_precise():
    marked = edited(
        FUSED,
        (
            r"(?s)(OpDecorate %B Block)(.*?)(%\w+) = OpExtInst ",
            r"\1 OpDecorate \3 NoContraction\2\3 = OpExtInst ",
        ),
    )
    assert "NoContraction" in listing(marked)
    assert "NoContraction" not in listing(FUSED)


def test_an_exact_fma_is_not_replaced_by_one_that_may_round_twice():
    exact = edited(
        FUSED,
        ("OpCapability Shader", r'\g<0> OpCapability FMAKHR OpExtension "SPV_KHR_fma"'),
        (r"OpExtInst %float %\w+ Fma", "OpFmaKHR %float"),
    )
    assert "OpFmaKHR" in listing(exact)
    with pytest.raises(spv2llvm.UnsupportedError, match="SPV_KHR_fma"):
        spv2llvm.to_spirv(str(spv2llvm.to_llvm(exact)), extensions=[])


def test_a_freeze_comes_back():
    frozen = edited(
        "layout(binding = 0) buffer B { int a; }; void main() { a = ~a; }",
        (
            "OpCapability Shader",
            r'\g<0> OpCapability PoisonFreezeKHR OpExtension "SPV_KHR_poison_freeze"',
        ),
        ("OpNot", "OpFreezeKHR"),
    )
    assert "OpFreezeKHR" in toolchain.disassemble(write(str(spv2llvm.to_llvm(frozen))))


def test_a_product_and_a_sum_that_meet_in_memory_are_not_fused():
    source = """#pragma OPENCL FP_CONTRACT OFF
    kernel void k(global float *x) { float p = x[0] * x[0]; x[1] += p; }"""
    x = np.float32([1 + 2**-12, -1 - 2**-11])
    spv2llvm.jit(toolchain.validate(spv2llvm.to_spirv(toolchain.bitcode(source, "-O0"))))(
        x, global_size=1
    )
    assert x[1] == 0


def test_a_restrict_pointer_sees_a_write_after_a_barrier():
    source = """kernel void k(global int *restrict p, global int *restrict seen) {
        int old = *p;
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) == 1) *p = old * 2;
        barrier(CLK_GLOBAL_MEM_FENCE);
        seen[get_local_id(0)] = *p;
    }"""
    binary = through_optimiser(toolchain.opencl(source, "-O0", "-Xclang", "-disable-O0-optnone"))
    assert toolchain.disassemble(binary).count("NoAlias") == 2
    seen = np.zeros(4, np.int32)
    spv2llvm.jit(binary)(np.int32([21]), seen, global_size=4, local_size=4)
    assert seen.tolist() == [42] * 4


def test_two_views_of_one_binding():
    source = """layout(binding = 0) buffer A { int a[2]; };
    layout(binding = 0) buffer B { ivec2 b; };
    void main() { a[0] = 1; b.x = 2; a[1] = a[0]; }"""
    assert computed(source, np.int32([0, 0])) == [2, 2]


@pytest.mark.parametrize(
    ("declared", "access", "place"),
    [
        ("int m[4][4]", "m[j + 1][i - 4]", 9),
        ("S s[2]", "s[j].b[i - 4]", 13),
        ("S s[2]", "s[k + 1].a[i - 4]", 9),
        ("S s[2]", "s[k + 1].b[i - 4]", 13),
    ],
)
def test_each_index_stays_in_its_own_array(declared, access, place):
    source = f"""struct S {{ int a[4], b[4]; }};
    layout(binding = 0) buffer B {{ {declared}; int n, row; }};
    void main() {{ int i = n, j = row & 1, k = row & 2; if (i >= 4 && i < 8) n = {access}; }}"""
    clamped = toolchain.tool("spirv-opt", *CLAMP, stdin=through_optimiser(source))
    data = np.int32([*range(16), 5, 1])
    dispatch(clamped, data)
    assert data[16] == place


SERVED = """layout(local_size_x = 4) in;
layout(binding = 0) buffer B { uint wanted[4], found[4], count; };
layout(binding = 1) buffer Table { uint value; } tables[4];
uint serve(uint w) { BODY }
void main() { uint id = gl_LocalInvocationIndex; found[id] = serve(wanted[id]); }"""


def inside_loop(text, wanted):
    """Whether an instruction is reached from the loop's header without passing its merge."""
    parts = re.split(r"(%\w+) = OpLabel", text)
    blocks = dict(zip(parts[1::2], parts[2::2]))
    ((header, merge),) = [
        (label, found[1])
        for label, body in blocks.items()
        if (found := re.search(r"OpLoopMerge (%\w+)", body))
    ]
    reached = [header]
    for label in reached:
        last = blocks[label].strip().splitlines()[-1]
        reached += [
            each
            for each in re.findall(r"%\w+", last)
            if each in blocks and each not in (*reached, merge)
        ]
    (home,) = [label for label, body in blocks.items() if re.search(wanted, body)]
    return home in reached


@pytest.mark.parametrize(
    "body",
    [
        "for (uint i = 0u; i < count; i++) if (i == w) return tables[i].value; return 0u;",
        "for (;;) { uint u = subgroupBroadcastFirst(w); if (u == w) return tables[u].value; }",
        "for (uint i = 0u; ; i++) { uint v = tables[i].value; if (i >= w) return v; }",
    ],
)
def test_a_descriptor_index_stays_uniform_or_says_that_it_is_not(body):
    binary = through_optimiser(SERVED.replace("BODY", body))
    text = toolchain.disassemble(binary)
    (index,) = re.findall(r"OpAccessChain \S+ %tables (%\w+)", text)
    if not re.search(r"OpDecorate \S+ NonUniform", text):
        assert inside_loop(text, r"OpAccessChain \S+ %tables ")
        assert f"{index} = OpLoad" not in text
    else:
        assert "uint v" in body  # whose load the optimiser moves out of the loop
    data = np.uint32([2, 0, 3, 2, 0, 0, 0, 0, 4])
    tables = [np.uint32([10 + at]) for at in range(4)]
    spv2llvm.jit(binary)(bindings={(0, 0): data, (0, 1): tables}, groups=1)
    assert data[4:8].tolist() == [12, 10, 13, 12]


def test_a_waterfall_loop_keeps_each_operation_on_its_side_of_the_break():
    source = """layout(local_size_x = 4) in; layout(binding = 0) buffer B { int v[4]; };
    void main() {
        int key = v[gl_LocalInvocationIndex], rank;
        for (;;) if (key == subgroupBroadcastFirst(key)) { rank = subgroupExclusiveAdd(1); break; }
        v[gl_LocalInvocationIndex] = 10 * subgroupMin(key) + rank;
    }"""
    text = listing(source)
    assert inside_loop(text, "OpGroupNonUniformIAdd")
    assert not inside_loop(text, "OpGroupNonUniformSMin")
    (key,) = re.findall(r"OpGroupNonUniformBroadcastFirst \S+ \S+ (\S+)", text)
    assert re.search(rf"OpGroupNonUniformSMin .* {key}\n", text)
    assert computed(source, np.int32([7, 2, 7, 4])) == [20, 20, 21, 20]


def test_an_unknown_spec_id_is_ignored():
    source = """layout(constant_id = 0) const int N = 1; layout(binding = 0) buffer B { int r; };
    void main() { r = N; }"""
    data = np.int32([0])
    dispatch(source, data, spec_constants={0: 5, 9: 1})
    assert data[0] == 5


def test_a_conversion_between_integer_vectors_has_no_rounding_mode():
    source = (
        """kernel void k(global int4 *x, global uchar4 *y) { *y = convert_uchar4_sat_rte(*x); }"""
    )
    binary = toolchain.validate(spv2llvm.to_spirv(toolchain.bitcode(source)))
    assert "FPRoundingMode" not in toolchain.disassemble(binary)
    y = np.zeros(4, np.uint8)
    spv2llvm.jit(binary)(np.int32([-1, 7, 255, 300]), y, global_size=1)
    assert y.tolist() == [0, 7, 255, 255]
