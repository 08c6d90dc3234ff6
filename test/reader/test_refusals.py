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
        ("%x = OpCompositeExtract %i32 %one 3", ONE, "OpCompositeExtract .+ its operands"),
        ("", PAIR + "%c = OpConstantComposite %pair %one %one", "the type of its place"),
        ("", PAIR + "%v = OpVariable %to_pair Function %one", "its initialiser has another type"),
        (
            "%v = OpVariable %to_pair Function\n%x = OpAccessChain %to_pair %v %two",
            PAIR + "%two = OpConstant %i32 2",
            "OpAccessChain .+ selects no member of an OpTypeStruct",
        ),
        ("%x = OpFAdd %i32 %one %one", ONE, "in the function @main"),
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
