"""Each execution mode, decoration, memory operand and image operand of the grammar is added to a
kernel. The JIT must refuse it by name, or honour it, or have a row for it in `mapping/ignored.py`.
"""

import re

import numpy as np
import pytest
from cpu.build import shader
from test_nothing_ignored import spelled

import spv2llvm
from spv2llvm import Image, LaunchError, Sampler, UnsupportedError
from spv2llvm.cpu.supported import HONOURED
from spv2llvm.mapping import ignored
from spv2llvm.spirv.grammar import table

KERNEL = """OpCapability Kernel
%std = OpExtInstImport "OpenCL.std"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main"
{mode}
{decoration}
%domain = OpAliasDomainDeclINTEL
%scope = OpAliasScopeDeclINTEL %domain
%scopes = OpAliasScopeListDeclINTEL %scope
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%uint2 = OpTypeVector %uint 2
%uint4 = OpTypeVector %uint 4
%two = OpConstant %uint 2
%origin = OpConstantNull %uint2
%image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly
%to_uint = OpTypePointer CrossWorkgroup %uint
%other = OpVariable %to_uint CrossWorkgroup %two
%signature = OpTypeFunction %void %to_uint %image
%main = OpFunction %void None %signature
%y = OpFunctionParameter %to_uint
%texels = OpFunctionParameter %image
%entry = OpLabel
%unused = OpLoad %uint %y {load}
%texel = OpImageRead %uint4 %texels %origin {read}
%red = OpCompositeExtract %uint %texel 0
%loaded = OpLoad %uint %other
%real = OpConvertUToF %float %loaded
%square = OpFMul %float %real %real
%root = OpExtInst %float %std sqrt %square
%added = OpConvertFToU %uint %root
%sum = OpIAdd %uint %red %added
OpStore %y %sum
OpReturn
OpFunctionEnd"""


def compiled(**sites):
    return spv2llvm.jit(re.sub(r"\{(\w+)\}", lambda site: sites.get(site[1], ""), KERNEL), "main")


def result(kernel, texel=200, size=1):
    y = np.zeros(1, np.int32)
    kernel(y, Image(np.full((1, 1, 1), texel, np.uint8)), global_size=size, local_size=size)
    return y[0]


def entries(kind):
    return [entry for entry in table(kind).by_number.values() if entry.name != "None"]


@pytest.mark.parametrize(
    "kind, site, start",
    [
        ("ExecutionMode", "mode", "OpExecutionModeId %main"),
        ("Decoration", "decoration", "OpDecorateId %other"),
        ("Decoration", "decoration", "OpDecorateId %main"),
    ],
)
def test_a_mode_or_a_decoration_without_a_row_is_refused(kind, site, start):
    honoured, listed = HONOURED[kind], set(ignored.JIT[kind])
    assert honoured.isdisjoint(listed)
    assert honoured | listed <= {entry.name for entry in entries(kind)}
    for entry in entries(kind):
        sites = {site: f"{start} {spelled(entry)}"}
        if entry.name in listed:
            assert compiled(**sites).entry.name == "main"
        elif entry.name not in honoured:
            with pytest.raises(UnsupportedError, match=entry.name):
                compiled(**sites)


@pytest.mark.parametrize("target", ["%square", "%root"])
def test_arithmetic_with_a_directed_rounding_mode_is_refused(target):
    with pytest.raises(UnsupportedError, match="FPRoundingMode"):
        compiled(decoration=f"OpDecorate {target} FPRoundingMode RTZ")


@pytest.mark.parametrize("entry", entries("MemoryAccess"), ids=lambda entry: entry.name)
def test_a_memory_operand_keeps_an_unused_load_unless_it_is_listed(entry):
    text = spelled(entry).replace("%two", "%scopes" if "Alias" in entry.name else "%two")
    kernel = compiled(load=text)
    assert result(kernel) == 202
    assert ("load volatile" in kernel.ir()) != (entry.name in ignored.JIT["MemoryAccess"])


# What a read gives with each operand that it honours. An offset or a level of 2 is outside.
READS = {"SignExtend": 200 - 256 + 2, "ZeroExtend": 202, "Sample": 202}
OUTSIDE = ("Lod", "ConstOffset", "Offset")


@pytest.mark.parametrize("entry", entries("ImageOperands"), ids=lambda entry: entry.name)
def test_an_image_operand(entry):
    kernel = compiled(read=spelled(entry))
    if entry.name in OUTSIDE:
        with pytest.raises(spv2llvm.KernelError, match="outside"):
            result(kernel)
    elif entry.name in READS or entry.name in ignored.JIT["ImageOperands"]:
        assert result(kernel) == READS.get(entry.name, 202)
    elif "Texel" in entry.name:
        assert result(kernel) == 202
        assert "load volatile i8" in kernel.ir()
    else:
        with pytest.raises(UnsupportedError, match=entry.name):
            result(kernel)


def test_a_required_number_of_subgroups():
    kernel = compiled(mode="OpExecutionMode %main SubgroupsPerWorkgroup 2")
    assert result(kernel, size=40) == 202
    with pytest.raises(LaunchError, match="requires 2 subgroups"):
        result(kernel, size=32)


@pytest.mark.parametrize("level, wanted", [(0, 10), (0.4, 10), (0.6, 20), (1, 20), (7, 30)])
def test_a_gather_takes_its_level(level, wanted):
    k = shader(f"""#extension GL_AMD_texture_gather_bias_lod : require
        layout(binding = 0) buffer B {{ vec4 y; }}; layout(binding = 1) uniform sampler2D t;
        void main() {{ y = textureGatherLodAMD(t, vec2(0.5), {level}); }}""")
    first, *mips = (np.full((4 >> at, 4 >> at, 1), 10 * at + 10, np.float32) for at in range(3))
    y = np.zeros(4, np.float32)
    k(bindings={(0, 0): y, (0, 1): Image(first, Sampler(mip_filter="linear"), mips=mips)}, groups=1)
    assert y.tolist() == [wanted] * 4
