"""Modules that make no sense are refused, with the instruction and its place."""

import re

import pytest
import toolchain
from reader.modules import module

import spv2llvm
from spv2llvm import InvalidModuleError, UnsupportedError

ONE = "%one = OpConstant %i32 1\n"
PAIR = ONE + "%pair = OpTypeStruct %i32 %f32\n%to_pair = OpTypePointer Function %pair\n"


@pytest.mark.parametrize(
    ("body", "declarations", "message"),
    [
        ("%x = OpIAdd %i32 %one %nothing", ONE, r"OpIAdd %\d+ at line \d+: %\d+ is not defined"),
        ("OpBranch %nowhere\n%next = OpLabel", "", r"%\d+ is not defined"),
        ("%next = OpLabel", "", "OpLabel .+ the block before it has no end"),
        ("%t = OpTypeBool", "", "OpTypeBool .+ it cannot stand here"),
        ("", ONE + "%x = OpIAdd %i32 %one %one", "OpIAdd .+ it cannot stand outside a function"),
        ("", ONE + ONE, "OpConstant .+ is defined twice"),
        ("", "%n = OpConstant %i32 0\n%t = OpTypeArray %i32 %n", "an array has length 0"),
        ("", "%t = OpTypeImage %f32 2D 0 0 99 0 Unknown", "its MS operand is 99"),
        ("", "%t = OpTypeMatrix %f32x2 65535", "2 to 4 columns, not 65535"),
        ("%x = OpCompositeExtract %i32 %one 3", ONE, "OpCompositeExtract .+ i32 has no member 3"),
        ("", PAIR + "%c = OpConstantComposite %pair %one %one", "the type of its place"),
        ("", PAIR + "%v = OpVariable %to_pair Function %one", "its initialiser has another type"),
        (
            "%v = OpVariable %to_pair Function\n%x = OpAccessChain %to_pair %v %two",
            PAIR + "%two = OpConstant %i32 2",
            "OpAccessChain .+ selects no member of an OpTypeStruct",
        ),
        ("%x = OpFAdd %i32 %one %one", ONE, "OpFAdd .+ type i32, where a float or a vector"),
        ("%x = OpIAdd %i64 %one %one", ONE, r"OpIAdd .+ %\d+ has the type i32, where i64 is"),
        ("%x = OpIEqual %i32 %one %one", ONE, "its result has the type i32, where i1 is"),
        ("%x = OpLoad %i32 %one", ONE, "OpLoad .+ is an OpTypeInt, where a pointer type is"),
        ("%x = OpCopyObject %one %one", ONE, "an OpConstant stands where a type is needed"),
        ("%x = OpTranspose %f32x2x3 %m", "%m = OpUndef %f32x2x3", r"where \[2 x <3 x float>] is"),
        ("%x = OpIAddCarry %pair %one %one", PAIR, "no struct of two such operands"),
        ("%x = OpFunctionCall %void %main %one", ONE, "1 arguments for a function void"),
        ("!0x00040080 %i32 %x %one", ONE, "OpIAdd .+ an operand of kind IdRef is missing"),
        ("!0x00060080 %i32 %x %one %one %one", ONE, "OpIAdd .+ it has too many operands"),
        ("", ONE + "%t = OpTypeVector %one 2", "an operand that must be a type is not one"),
        ("", "%t = OpTypeArray %i32 %i32", "an array's length is not an integer constant"),
        ("", ONE + "%x = OpSpecConstantOp %i32 Phi", "OpPhi cannot compute a spec constant"),
        (
            "OpBranch %last\n%dead = OpLabel\n%x = OpIAdd %i32 %one %one\nOpReturn\n"
            "%last = OpLabel\n%y = OpIAdd %i32 %x %x",
            ONE,
            "in the function @main",
        ),
    ],
)
def test_invalid_instructions(body, declarations, message):
    with pytest.raises(InvalidModuleError, match=message):
        spv2llvm.to_llvm(module(body, declarations))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%entry =", "OpMemoryBarrier %main %main\n%entry =", "OpMemoryBarrier .+ outside every"),
        ("None %signature", "None %void", "is not a function's type"),
        ("OpReturn", "", "its last block has no end"),
        ("OpMemoryModel Physical64 OpenCL", "", "no OpMemoryModel"),
    ],
)
def test_invalid_structure(old, new, message):
    with pytest.raises(InvalidModuleError, match=message):
        spv2llvm.to_llvm(module().replace(old, new))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"body": "OpNop\n!0x0001FFF0"}, "opcode 65520"),
        ({"decorations": "OpDecorate %main !99999"}, "decoration 99999"),
        ({"decorations": "OpExecutionMode %main !99999"}, "execution mode 99999"),
        (
            {"imports": '%s = OpExtInstImport "Mine"', "body": "%x = OpExtInst %i32 %s 1"},
            "the instruction set 'Mine'",
        ),
        ({"declarations": '%t = OpAsmTargetINTEL "x86"'}, "OpAsmTargetINTEL"),
    ],
)
def test_what_is_unknown_is_named(parts, message):
    with pytest.raises(UnsupportedError, match=re.escape(message)):
        spv2llvm.to_llvm(module(**parts))


SHADER = """
target triple = "spirv-unknown-vulkan"
@v = external addrspace(11) global i32, !spirv.Type !0, !spirv.Decorations !1
define void @main() { ret void }
!spirv.EntryPoint = !{!3}
!spirv.ExecutionMode = !{!4}
!0 = !{!"TypeInt", i32 32, i32 0}
!1 = !{!2}
!2 = !{i32 33, i32 0}
!3 = !{i32 5, ptr @main, !"main"}
!4 = !{ptr @main, i32 17, i32 1, i32 1, i32 1}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"TypeInt"', '"IAdd"', "is not a type or a constant"),
        ("i32 32, i32 0", "i32 32", "an operand of kind LiteralInteger is missing"),
        ('"TypeInt", i32 32', '"TypeVector", i32 32', "must be a declaration is a number"),
        ("i32 33, i32 0", 'i32 33, !"zero"', "not of the kind LiteralInteger"),
        ("!1 = !{!2}", "!1 = !{i32 2}", "holds what is not a metadata node"),
        (', !"main"', "", "an operand of kind LiteralString is missing"),
        ("i32 1, i32 1, i32 1", "i32 1", "an operand of kind LiteralInteger is missing"),
    ],
)
def test_malformed_metadata(old, new, message):
    assert spv2llvm.info(SHADER).entry_points[0].local_size == (1, 1, 1)
    with pytest.raises(InvalidModuleError, match=message):
        spv2llvm.info(SHADER.replace(old, new))


def test_non_semantic_instructions_never_fail():
    imports = """
        %mine = OpExtInstImport "NonSemantic.Mine"
        %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"
    """
    body = """
        %a = OpExtInst %void %mine 7 %one %main
        %b = OpExtInst %void %debug DebugLine %one %one %one %one %one
        %c = OpExtInst %void %debug 9999
    """
    assert str(spv2llvm.to_llvm(module(body, ONE, imports=imports))) == str(
        spv2llvm.to_llvm(module())
    )


@pytest.mark.parametrize("name", ["größe 大", 'a "b"\\', "llvm.trap", "0", "x" * 2000])
def test_any_name_makes_valid_ir(name):
    quoted = re.sub(r'(["\\])', r"\\\1", name)
    names = "\n".join(f'OpName {id} "{quoted}"' for id in ("%x", "%entry", "%pair", "%v", "%p"))
    declarations = PAIR + "%to = OpTypePointer Workgroup %pair\n%v = OpVariable %to Workgroup"
    text = module("%x = OpLoad %pair %v", declarations, names, [("%p", "%i32")])
    parsed = spv2llvm.to_llvm(str(spv2llvm.to_llvm(toolchain.assemble(text))))
    assert parsed.get_global("main").args[0].name == name[:900]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"M": 1}, "no spec constant .M."),
        ({"N": 0.5}, "cannot hold 0.5"),
        ({0: 2**32}, "cannot hold"),
    ],
)
def test_spec_constants_that_do_not_fit(given, message):
    source = "layout(constant_id = 0) const int N = 2;\nvoid main() { int n = N; }"
    with pytest.raises(spv2llvm.LaunchError, match=message):
        spv2llvm.to_llvm(toolchain.glsl(source), given)
