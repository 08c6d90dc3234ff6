"""The three encodings of SPIR-V, against spirv-as, spirv-dis and llvm-spirv."""

import random
import re
import struct

import numpy as np
import pytest
import toolchain

import spv2llvm
from spv2llvm import InvalidModuleError, UnsupportedError, sources
from spv2llvm.spirv import assembly, spt
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import DRAFTS, MASKS, OP, table
from spv2llvm.spirv.operands import PAIRS

KERNEL = r"""
constant char greeting[] = "hello";
kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void mix(global double *out, global const long *in, local float4 *shared, short bias) {
    size_t i = get_global_id(0);
    shared[i] = sin(convert_float4_rtz((long4)(in[i]))) * -0.1f;
    barrier(CLK_LOCAL_MEM_FENCE);
    switch (in[i]) {
    case -5000000000: out[i] = 1e300; break;
    case 7: out[i] = shared[3 - i].y; break;
    case 9: out[i + 1] = greeting[bias] + (short)(bias * -3);
    }
}
"""
SHADER = """
layout(binding = 0) uniform sampler2D picture;
layout(constant_id = 3) const int TAPS = -2;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
void main() {
    for (int i = TAPS; i < TAPS * TAPS; i++)
        colour += textureLodOffset(picture, uv * exp(float(i)), 0.3, ivec2(1, -1));
}
"""
HEAD = "OpCapability Kernel\nOpMemoryModel Physical64 OpenCL\n"
SPT_HEAD = "119734787 65536 0 20 0\n"


@pytest.fixture(params=["kernel", "shader"])
def binary(request):
    if request.param == "kernel":
        return toolchain.opencl(KERNEL)
    return toolchain.glsl(SHADER, "-g", stage="frag")


def words(binary):
    """Those after the header."""
    return np.frombuffer(binary, "<u4")[5:].tolist()


def instructions(source):
    return [tuple(inst) for inst in sources.load(source).spirv().instructions]


def test_both_byte_orders(binary):
    swapped = np.frombuffer(binary, "<u4").astype(">u4").tobytes()
    assert spv2llvm.to_spirv(swapped) == spv2llvm.to_spirv(binary) == binary
    assert str(spv2llvm.to_llvm(swapped)) == str(spv2llvm.to_llvm(binary))


def test_assembles_what_spirv_dis_prints(binary):
    text = toolchain.disassemble(binary)
    ours = spv2llvm.to_spirv(text)
    assert words(ours) == words(toolchain.assemble(text))
    assert ours[:8] == binary[:8]


def test_spirv_as_reads_our_disassembly(binary):
    ours = assembly.disassemble(spirv.decode(binary))
    assert toolchain.assemble(ours) == toolchain.assemble(toolchain.disassemble(binary))


def test_spt_keeps_every_word(binary):
    assert spv2llvm.to_spirv(spt.format(spirv.decode(binary))) == binary


def test_spt_agrees_with_llvm_spirv(tmp_path):
    def convert(flag, data):
        (tmp_path / "in").write_bytes(data)
        toolchain.tool("llvm-spirv-19", flag, tmp_path / "in", "-o", tmp_path / "out")
        return (tmp_path / "out").read_bytes()

    binary = toolchain.opencl(KERNEL)
    theirs, ours = convert("-to-text", binary), spt.format(spirv.decode(binary)).encode()
    expected = sorted(instructions(binary))  # llvm-spirv reorders them
    assert sorted(instructions(theirs)) == expected
    assert sorted(instructions(convert("-to-binary", ours))) == expected


@pytest.mark.parametrize("show", [assembly.disassemble, spt.format])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_crlf_and_byte_order_mark(show, mark):
    text = show(spirv.decode(toolchain.opencl(KERNEL)))
    changed = mark + text.replace("\n", "\r\n")
    assert instructions(changed) == instructions(changed.encode()) == instructions(text)


def test_llvm_text_with_crlf_and_byte_order_mark():
    text = str(spv2llvm.to_llvm(toolchain.opencl(KERNEL)))
    changed = ("\ufeff" + text.replace("\n", "\r\n")).encode()
    assert spv2llvm.to_spirv(changed) == spv2llvm.to_spirv(text)


@pytest.mark.parametrize(
    ("type", "literals"),
    [
        ("Int 8 1", "-128 -1 127 0xff"),
        ("Int 8 0", "255 0x80"),
        ("Int 16 1", "-2 0x8000"),
        ("Int 32 0", "4294967295 0xDEADBEEF 017"),
        ("Int 64 1", "-9223372036854775808 -1 0x123456789"),
        ("Int 64 0", "18446744073709551615"),
        ("Float 16", "0.1 -0.0 65504 6e-8 0x1p+16 -0x1.8p+16 0x1p-24 1.0007"),
        ("Float 32", "0.1 -0 16777217 1e-45 3.4028235e38 .5 0x1p+128 0x1.8p+128 -0x1.000002p+128"),
        ("Float 64", "0.1 5e-324 1.7976931348623157e308 0x1.0000000000001p+1024 0x1p-1074"),
    ],
)
def test_literals(type, literals):
    lines = [f"%c{at} = OpConstant %t {text}" for at, text in enumerate(literals.split())]
    text = "\n".join([f"{HEAD}%t = OpType{type}", *lines])
    assert words(spv2llvm.to_spirv(text)) == words(toolchain.assemble(text))


@pytest.mark.parametrize(
    "text",
    [
        "%7 = OpTypeVoid\n%1 = OpTypeFunction %7",
        r'%a = OpString "a\n\"b\" \\ ; c"  ; a comment',
        '%a = OpString ""\n%b = OpString "four"\n%c = OpString "größe 大"\n%d = OpString "x\ny"',
        "!0x00020011 6\nOpCapability !4427\n%t = OpTypeInt !32 !0\nOpDecorate %t !9999 1 2",
        "%t = OpTypeInt 64 0 %c = OpConstant %t 1 OpSwitch %c %d 0x100000002 %e",
        "%v = OpLoad %t %p Aligned|Volatile|MakePointerVisible 4 %scope",
        "%t = OpTypeInt 32 0\n%v = OpSpecConstantOp %t CompositeExtract %c 1 2",
        '%s = OpExtInstImport "NonSemantic.Private"\n%v = OpExtInst %t %s 12 %a %b',
    ],
)
def test_syntax(text):
    theirs = toolchain.assemble(HEAD + text)
    assert words(spv2llvm.to_spirv(HEAD + text)) == words(theirs)
    assert words(toolchain.assemble(assembly.disassemble(spirv.decode(theirs)))) == words(theirs)


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_seeded_floats_keep_their_bits(bits):
    rng = random.Random(bits)
    fraction = {16: 10, 32: 23, 64: 52}[bits]
    exponent = (1 << bits - 1) - (1 << fraction)
    values = [rng.getrandbits(bits) for _ in range(150)]
    values += [v | exponent for v in values[:25]] + [v & ~exponent for v in values[:25]]
    insts = [spirv.instruction(OP["TypeFloat"], [1, bits])]
    for id, value in enumerate(values, 2):
        insts.append(spirv.instruction(OP["Constant"], [1, id, *spirv.split_words(value, bits)]))
    module = spirv.Module(insts, len(insts) + 1)
    text = assembly.disassemble(module)
    assert instructions(text) == instructions(toolchain.assemble(text)) == insts
    assert instructions(spt.format(module)) == insts


def is_known_to_spirv_as(entry):
    """The grammar has a draft that it never had, and extensions that are newer than it is."""
    newer = (
        r"Float[46]|E8M0|MXInt8|BitcastExtract|GetCoordinate|DecodeVector"
        r"|MatrixConversionsEXT|MatrixTransposeEXT"
    )
    is_draft = any(row.startswith(f"{entry.name}|") for row in DRAFTS.get(entry.kind, ()))
    return not (is_draft or re.search(newer, entry.name))


def random_operands(kinds, rng):
    for kind in kinds:
        for _ in range({"?": 1, "*": rng.randrange(3)}.get(kind[-1], 1)):
            plain = kind.rstrip("?*")
            if plain in PAIRS:
                yield from random_operands(PAIRS[plain], rng)
            elif plain.startswith("Id"):
                yield from [f"%v{rng.randrange(50)}"] * (plain != "IdResult")
            elif plain == "LiteralString":
                yield '"' + "".join(rng.choices("ab ;é", k=rng.randrange(9))) + '"'
            elif plain.startswith("Literal"):
                yield str(rng.randrange(1000))
            else:
                entries = list(filter(is_known_to_spirv_as, table(plain).by_number.values()))
                # spirv-as takes only one name where a MemoryAccess is not optional.
                count = 2 if plain in MASKS and kind != "MemoryAccess" else 1
                chosen = rng.sample(entries, min(len(entries), count))
                chosen.sort(key=lambda entry: entry.number)
                yield "|".join(entry.name for entry in chosen)
                yield from random_operands([k for entry in chosen for k in entry.operands], rng)


@pytest.mark.parametrize("seed", range(3))
def test_seeded_instructions_from_the_whole_grammar(seed):
    """But for those whose operands depend on other instructions, which `test_syntax` has."""
    rng, lines = random.Random(seed), []
    for entry in filter(is_known_to_spirv_as, OP.by_number.values()):
        dependent = re.search("Dependent|ExtInstInteger|OpInteger|PairLit", str(entry.operands))
        if not dependent and entry.name not in ("TypeInt", "TypeFloat", "ExtInstImport"):
            result = f"%r{entry.number} =" * entry.has_result
            lines.append(
                " ".join([result, f"Op{entry.name}", *random_operands(entry.operands, rng)])
            )
    text = "\n".join(lines)
    ours = sources.load(text).spirv()
    assert len(ours.instructions) == len(lines) > 800
    assert ours.instructions == instructions(toolchain.assemble(text))
    assert instructions(assembly.disassemble(ours)) == ours.instructions
    assert instructions(spt.format(ours)) == ours.instructions


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("2 Capability Kernel ; a comment", "OpCapability Kernel"),
        ("4 Decorate 1 BuiltIn 28", "OpDecorate %a BuiltIn GlobalInvocationId"),
        ("4 Decorate 1 FuncParamIOKind 1", "OpDecorate %a FuncParamIOKindINTEL 1"),
        ("4 Decorate 1 FuncParamIOKindINTEL 1", "OpDecorate %a FuncParamIOKindINTEL 1"),
        (r'3 Name 1 "a \"b\" c\n"', r'OpName %a "a \"b\" c\\n"'),
        ('99 Name 1 "a"\n1 Nop', 'OpName %a "a" OpNop'),
        ("4 TypeInt 1 32 1\n4 Constant 1 2 -7", "%t = OpTypeInt 32 1 %c = OpConstant %t -7"),
        ("3 TypeFloat 1 32\n4 Constant 1 2 1065353216", "%t = OpTypeFloat 32 %c = OpConstant %t 1"),
    ],
)
def test_handwritten_spt(text, same):
    assert instructions(f"; a comment\n{SPT_HEAD}{text}") == instructions(toolchain.assemble(same))


def test_a_newer_source_language_is_read():
    assert "!{i32 9999, i32 1}" in str(spv2llvm.to_llvm(HEAD + "OpSource !9999 1"))


def test_a_binary_cut_anywhere_is_refused(binary):
    """Except between two instructions before the first function, where a module may end."""
    for end in range(4, len(binary), 3):
        if end % 4 or end > len(binary) - 400 or end < 48:
            with pytest.raises(InvalidModuleError, match=r"word \d+|byte \d+|OpMemoryModel"):
                spv2llvm.to_llvm(binary[:end])


@pytest.mark.parametrize("show", [assembly.disassemble, spt.format])
def test_text_cut_inside_a_function_is_refused(show):
    text = show(spirv.decode(toolchain.opencl(KERNEL))).rstrip()
    for end in range(text.rindex("Label"), len(text), 7):
        with pytest.raises(InvalidModuleError, match=r"line \d+"):
            spv2llvm.to_llvm(text[:end])


def packed(*words, version=0x10000):
    return struct.pack(f"<{5 + len(words)}I", spirv.MAGIC, version, 0, 9, 0, *words)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (packed(OP["Nop"]), "OpNop at word 5 has a word count of 0"),
        (packed(9 << 16 | OP["Name"], 1), "OpName at word 5 runs past the end"),
        (HEAD + "OpNothing", "line 3: 'Nothing' is not a known opcode"),
        (HEAD + "OpCapability Magic", "line 3: 'Magic' is not a known Capability"),
        (HEAD + "OpTypeVoid", "line 3: OpTypeVoid needs a result"),
        (HEAD + "%a = OpTypeVoid 1", "line 3: '1' is one operand too many"),
        (HEAD + "%a = OpTypeInt 32", "line 3: an operand of kind LiteralInteger is missing"),
        (HEAD + "%t = OpTypeInt 8 0\n%c = OpConstant %t 256", "line 4: 256 does not fit in 8"),
        (HEAD + "%t = OpTypeFloat 32\n%c = OpConstant %t 1e39", "line 4: 1e39 does not fit"),
        (HEAD + '%a = OpString "open', "line 3: expected a string"),
        (SPT_HEAD + "2 Capability Magic", "line 2: 'Magic' is not a known"),
        ("119734787 65536", "the header: the text ends"),
    ],
)
def test_errors_say_where(source, message):
    with pytest.raises(InvalidModuleError, match=re.escape(message)):
        spv2llvm.to_spirv(source)


def test_versions():
    for minor in range(7):
        binary = packed(1 << 16 | OP["Nop"], version=0x10000 | minor << 8)
        assert spv2llvm.to_spirv(assembly.disassemble(spirv.decode(binary)))[:8] == binary[:8]
    with pytest.raises(UnsupportedError, match=r"SPIR-V 1\.7"):
        spv2llvm.to_spirv(packed(version=0x10700))


def test_a_string_that_spt_cannot_spell_is_refused():
    module = assembly.assemble(HEAD + r'%a = OpString "folder\\" %b = OpString "file"')
    with pytest.raises(UnsupportedError, match="cannot end in a backslash"):
        spt.format(module)


def test_lines_are_counted_inside_strings_and_comments():
    with pytest.raises(InvalidModuleError, match=r"^line 6: "):
        assembly.assemble(HEAD + '%a = OpString "one\n;two" ; "three\n\nOpMadeUp')
