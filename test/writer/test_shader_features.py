"""A written shader is valid, computes the same, and asks no more of a device than the original."""

import re

import numpy as np
import pytest
import toolchain
from writer_harness import module, optimised, write

import spv2llvm
from spv2llvm.spirv.grammar import table

EXTENSIONS = "".join(
    f"#extension GL_EXT_{name} : require\n"
    for name in (
        "shader_16bit_storage", "shader_8bit_storage", "buffer_reference", "buffer_reference_uvec2",
        "null_initializer",
    )
)  # fmt: skip


def capabilities(binary):
    return set(re.findall(r"OpCapability (\w+)", toolchain.disassemble(binary)))


def rewritten(original):
    text = str(spv2llvm.to_llvm(original))
    return write(text), write(optimised(text))


def run(binary, data, **options):
    found = data.copy()
    spv2llvm.jit(binary)(bindings={(0, 0): found.view(np.uint8)}, groups=1, **options)
    return found


def check(source, data, expected):
    original = toolchain.glsl(EXTENSIONS + source)
    for binary in rewritten(original):
        assert capabilities(binary) <= capabilities(original)
        np.testing.assert_array_equal(run(binary, data), expected)


@pytest.mark.parametrize("name", ["int8", "uint8", "int16", "uint16"])
def test_narrow_integers_that_are_only_stored(name):
    """The optimiser does all of this in the narrow type."""
    source = f"""layout(binding = 0) buffer B {{ {name}_t v[12]; }};
    #define PUT(at, x) v[at] = {name}_t({name.rstrip("0123456789")}(x))
    void main() {{
        int a = int(v[0]), b = int(v[1]), sum = 0;
        for (int i = 0; i < (b & 7); i++) sum += a ^ i;
        PUT(2, a + b); PUT(3, a * b); PUT(4, a >> 2); PUT(5, min(a, b)); PUT(6, a < b ? a : 9);
        PUT(7, sum); PUT(8, 77); PUT(9, a / 3); PUT(10, a > 100); PUT(11, int(v[b & 1]));
    }}"""
    data = np.array([-101, 43, *[0] * 10]).astype(name)
    a, b = map(int, data[:2])
    total = sum(a ^ i for i in range(b & 7))
    results = [
        a + b,
        a * b,
        a >> 2,
        min(a, b),
        a if a < b else 9,
        total,
        77,
        int(a / 3),
        a > 100,
        b,
    ]
    check(source, data, np.array([a, b, *results]).astype(name))


def test_halves_that_are_only_stored():
    source = """layout(binding = 0) buffer B { float16_t v[6]; };
    void main() {
        float a = float(v[0]), b = float(v[1]);
        v[2] = float16_t(a * b); v[3] = float16_t(a < b ? -a : 2.5); v[4] = float16_t(1.5);
        v[5] = float16_t(a + b);
    }"""
    a, b = np.float16([1.001, 3.3])
    check(source, np.float16([a, b, 0, 0, 0, 0]), np.float16([a, b, a * b, -a, 1.5, a + b]))


def test_a_half_that_is_only_stored_has_no_name():
    source = """layout(binding = 0) buffer B { float16_t v[2]; };
    void main() { v[1] = float16_t(2 * float(v[0])); }"""
    text = str(spv2llvm.to_llvm(toolchain.glsl(EXTENSIONS + source)))
    loaded = re.search(r"(%\d+) = load half", text)[1]
    binary = write(re.sub(rf"{loaded}\b", "%loaded", text))
    assert run(binary, np.float16([3, 0])).tolist() == [3, 6]


def test_the_optimiser_adds_no_integer_type():
    source = """layout(binding = 0) buffer B { int n, r; ivec4 v; int a, b; };
    void main() {
        switch (n & 255) { case 1: r = v.y; break; case 130: r = v.w; break; case 7: r = v.x; }
        if (r > 2) a = r; else b = r;
    }"""
    data = np.int32([256 + 130, 0, 0, 0, 5, 6, 7, 8, 0, 0])
    check(source, data, [256 + 130, 8, 0, 0, 5, 6, 7, 8, 8, 0])


def test_buffer_addresses_need_no_64_bit_integers():
    original = toolchain.glsl(
        EXTENSIONS
        + """layout(buffer_reference) buffer R { ivec2 v[]; };
        layout(binding = 0) buffer B { R p, q; uvec2 words; int i, pad; };
        void main() { R r = i > 0 ? p : q; r.v[i].y = R(words).v[i - 3].x; words = uvec2(q); }"""
    )
    for binary in rewritten(original):
        assert capabilities(binary) <= capabilities(original)
        memory = np.arange(16, dtype=np.int32)
        start = memory.ctypes.data
        block = run(binary, np.uint64([start, start + 8, start + 48, 2]), addressable=[memory])
        assert (memory[5], block[2]) == (10, start + 8)


def test_an_address_carries_into_its_high_word():
    original = toolchain.glsl(
        EXTENSIONS
        + """layout(buffer_reference) buffer R { int v[]; };
        layout(binding = 0) buffer B { R p; int i, pad; };
        void main() { p.v[i] = 7; }"""
    )
    for binary in rewritten(original):
        for index in (2**31 - 1, -(2**31)):
            memory = np.zeros(1, np.int32)
            block = np.int64([memory.ctypes.data - 4 * index, index])
            run(binary, block, addressable=[memory])
            assert memory[0] == 7


def test_a_coherent_buffer_reference_stays_coherent():
    original = toolchain.glsl(
        EXTENSIONS
        + """layout(buffer_reference) coherent buffer R { int a, b; };
        layout(binding = 0) buffer B { R r; };
        void main() { r.b = r.a + 1; }"""
    )
    for binary in rewritten(original):
        assert re.search(r"OpMemberDecorate \S+ 0 Coherent", toolchain.disassemble(binary))
        memory = np.int32([4, 0])
        run(binary, np.uint64([memory.ctypes.data]), addressable=[memory])
        assert memory.tolist() == [4, 5]


def test_unused_distances_need_no_capability():
    original = toolchain.glsl("void main() { gl_Position = vec4(1); }", stage="vert")
    assert all(capabilities(binary) == {"Shader"} for binary in rewritten(original))


@pytest.mark.parametrize("declared", ["int s", "float s", "ivec2 s"])
def test_shared_memory_starts_as_a_null_constant(declared):
    source = f"""layout(binding = 0) buffer B {{ int r; }}; shared {declared} = {{}};
    void main() {{ barrier(); s += 3; barrier(); r = int(s); }}"""
    check(source, np.int32([9]), [3])


def test_a_constant_table_is_not_marked_unwritable_and_then_written():
    source = """layout(binding = 0) buffer B { int i; }; const int table[3] = {5, 6, 7};
    void main() { i = table[i]; }"""
    check(source, np.int32([2]), [7])


def test_a_remainder_of_negative_numbers_is_not_left_to_the_driver():
    source = """layout(binding = 0) buffer B { int a, b; };
    void main() { a = a - (a / b) * b; }"""
    check(source, np.int32([-7, 2]), [-1, 2])
    for binary in rewritten(toolchain.glsl(source)):
        assert "OpSRem" not in toolchain.disassemble(binary)


def test_an_array_with_an_open_length_before_another_member():
    source = """layout(constant_id = 0) const int N = 3; layout(binding = 0) buffer B { int a[4]; };
    struct R { int s[N]; int z; };
    void main() {
        R r; r.z = 7; for (int j = 0; j < N; j++) r.s[j] = a[j]; a[3] = r.s[a[3]] + r.z;
    }"""
    check(source, np.int32([10, 20, 30, 1]), [10, 20, 30, 27])


def test_the_size_of_the_group_precedes_a_matrix_that_spans_it():
    source = """#extension GL_KHR_cooperative_matrix : require
    #extension GL_KHR_memory_scope_semantics : require
    #extension GL_NV_cooperative_matrix2 : require
    #pragma use_vulkan_memory_model
    layout(local_size_x_id = 0, local_size_y = 2) in;
    layout(binding = 0) buffer B { float v[]; };
    void main() { coopMatStore(coopmat<float, gl_ScopeWorkgroup, 16, 16, 2>(1.0), v, 0, 16, 0); }"""
    for binary in rewritten(toolchain.glsl(source, env="vulkan1.3")):
        assert "OpCooperativeMatrixStoreKHR" in toolchain.disassemble(binary)


@pytest.mark.parametrize("direction", ["rte", "rtz", "rtp", "rtn"])
def test_directed_rounding_that_is_not_stored_at_once(direction):
    values = np.float32(
        [0, 1.0007, 2049, 2051, 65505, 65520, 1e9, np.inf, 3e-8, 1e-7, 6.1e-5, 1e-30]
    )
    values = np.concatenate([values, -values])
    with np.errstate(over="ignore"):
        near = values.astype(np.float16)
        below = np.where(near > values, np.nextafter(near, np.float16(-np.inf)), near)
        above = np.where(near < values, np.nextafter(near, np.float16(np.inf)), near)
    expected = {"rte": near, "rtz": np.where(values < 0, above, below), "rtp": above, "rtn": below}
    ir = f"""declare half @__spirv_FConvert_Rhalf_{direction}(float)
    define internal void @row(PTR %in, PTR %out) {{
      %x = load float, PTR %in
      %h = call half @__spirv_FConvert_Rhalf_{direction}(float %x)
      %y = fpext half %h to float
      store float %y, PTR %out
      ret void
    }}"""
    binary, found = write(module(ir, "shader", 4, 4)), np.zeros_like(values)
    bindings = {(0, 0): values.view(np.uint8), (0, 1): found.view(np.uint8)}
    spv2llvm.jit(binary)(bindings=bindings, groups=len(values))
    np.testing.assert_array_equal(found, expected[direction])


BYTE_STORE = """define internal void @row(PTR %in, PTR %out) {
  %x = load i8, PTR %in
  store i8 %x, PTR %out
  ret void
}"""


def test_invocations_write_the_bytes_of_one_word_without_a_race():
    binary = write(module(BYTE_STORE, "shader", 1, 1))
    assert "OpStore" not in toolchain.disassemble(binary)
    data, found = np.arange(64, dtype=np.uint8), np.full(64, 255, np.uint8)
    spv2llvm.jit(binary)(bindings={(0, 0): data, (0, 1): found}, groups=64)
    np.testing.assert_array_equal(found, data)


def test_part_of_a_shared_float_cannot_be_written():
    text = module(BYTE_STORE, "shader", 1, 1).replace(
        '"TypeInt", i32 32, i32 0', '"TypeFloat", i32 32'
    )
    with pytest.raises(spv2llvm.UnsupportedError, match="only part of a shared float"):
        spv2llvm.to_spirv(text)


def assembled(capability, declarations, body, extension=""):
    """A shader whose buffer `%data` holds a `%held`. `%n0` to `%n5` are constants."""
    numbers = "\n".join(f"%n{n} = OpConstant %uint {n}" for n in range(6))
    text = f"""OpCapability Shader
    OpCapability {capability}
    {extension}
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %data
    OpExecutionMode %main LocalSize 1 1 1
    OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0
    OpDecorate %data DescriptorSet 0
    OpDecorate %data Binding 0
    %void = OpTypeVoid
    %uint = OpTypeInt 32 0
    {numbers}
    {declarations}
    %block = OpTypeStruct %held
    %to_block = OpTypePointer StorageBuffer %block
    %to_held = OpTypePointer StorageBuffer %held
    %data = OpVariable %to_block StorageBuffer
    %signature = OpTypeFunction %void
    %main = OpFunction %void None %signature
    %entry = OpLabel
    {body}
    OpReturn
    OpFunctionEnd"""
    return toolchain.validate(toolchain.assemble(text), "vulkan1.3")


@pytest.mark.parametrize(
    ("type", "lanes"),
    [("Vector %uint 5", 5), ("VectorIdEXT %uint %n5", 5), ("VectorIdEXT %uint %n1", 1)],
)
def test_long_vectors(type, lanes):
    body = """%p = OpAccessChain %to_held %data %n0
    %x = OpLoad %held %p
    %y = OpIMul %held %x %x
    %z = OpCompositeInsert %held %n4 %y 0
    OpStore %p %z"""
    extension = 'OpExtension "SPV_EXT_long_vector"'
    original = assembled("LongVectorEXT", f"%held = OpType{type}", body, extension)
    data = np.arange(8, dtype=np.uint32)
    for binary in (original, *rewritten(original)):
        assert run(binary, data).tolist() == [4, *data[1:lanes] ** 2, *data[lanes:]]


@pytest.mark.parametrize("index", [0, 1])
def test_a_table_of_pointers(index):
    declarations = """%held = OpTypeVector %uint 4
    %to_uint = OpTypePointer StorageBuffer %uint
    %pointers = OpTypeArray %to_uint %n2
    %to_pointers = OpTypePointer Function %pointers
    %to_pointer = OpTypePointer Function %to_uint"""
    body = """%table = OpVariable %to_pointers Function
    %x = OpAccessChain %to_uint %data %n0 %n0
    %y = OpAccessChain %to_uint %data %n0 %n1
    %w = OpAccessChain %to_uint %data %n0 %n3
    %first = OpAccessChain %to_pointer %table %n0
    OpStore %first %y
    %i = OpLoad %uint %x
    %chosen = OpAccessChain %to_pointer %table %i
    OpStore %chosen %w
    %p = OpLoad %to_uint %first
    OpStore %p %n5"""
    for binary in rewritten(assembled("VariablePointers", declarations, body)):
        found = run(binary, np.uint32([index, 0, 0, 0]))
        assert found.tolist() == ([1, 5, 0, 0] if index else [0, 0, 0, 5])


def test_a_pointer_stride_is_ignored_in_shared_memory_without_a_layout():
    text = toolchain.disassemble(
        toolchain.glsl("""layout(binding = 0) buffer B { int r; }; shared int s[3];
        void main() { s[1] = 10; s[2] = 20; r = s[0]; }""")
    )
    text = text.replace("Capability Shader", "Capability VariablePointers")
    text = text.replace("%B Block", "%B Block OpDecorate %_ptr_Workgroup_int ArrayStride 8")
    stepped = r"%next = OpPtrAccessChain %_ptr_Workgroup_int \2 %int_1 \1 %next"
    binary = toolchain.assemble(re.sub(r"(%\w+ = OpLoad %int) (%\w+)", stepped, text))
    assert run(binary, np.int32([0]))[0] == 10


def test_a_rounding_mode_stays_on_a_conversion_that_is_stored_at_once():
    source = """layout(binding = 0) buffer B { float x; float16_t h, pad; };
    void main() { h = float16_t(x); }"""
    text = toolchain.disassemble(toolchain.glsl(EXTENSIONS + source))
    (id,) = re.findall(r"(%\w+) = OpFConvert", text)
    text = text.replace("%B Block", f"%B Block OpDecorate {id} FPRoundingMode RTZ")
    original = toolchain.assemble(text)
    for binary in rewritten(original):
        assert "FPRoundingMode RTZ" in toolchain.disassemble(binary)
        assert capabilities(binary) <= capabilities(original)
        assert run(binary, np.float32([2051, 0])).view(np.float16)[2] == 2050


def test_a_long_index_is_not_cut_short():
    ir = """!spirv.Capability = !{!100}
    !100 = !{i32 CAPABILITY}
    define internal void @row(PTR %in, PTR %out) {
      %i = load i64, PTR %in
      %p = getelementptr i32, PTR @output, i64 %i
      store i32 1, PTR %p
      ret void
    }""".replace("CAPABILITY", str(table("Capability")["Shader64BitIndexingEXT"]))
    with pytest.raises(spv2llvm.UnsupportedError, match="Shader64BitIndexingEXT"):
        spv2llvm.to_spirv(module(ir, "shader"))
