"""Each decoration, execution mode, memory operand and image operand of the grammar is added to a
module, which then goes through the reader and the writer. It must change what comes back, or be
refused by name, or have a row in `mapping/ignored.py`. A row must be needed, too.
"""

import functools
import re

import pytest
import toolchain

import spv2llvm
from spv2llvm.mapping import ignored
from spv2llvm.spirv.grammar import table

# `{{name}}` is a site, at which text may be added.
COMMON = """
{{decorations}}
%domain = OpAliasDomainDeclINTEL
%scope = OpAliasScopeDeclINTEL %domain
%scopes = OpAliasScopeListDeclINTEL %scope
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%half = OpTypeFloat 16
%uint2 = OpTypeVector %uint 2
%float4 = OpTypeVector %float 4
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%two = OpConstant %uint 2
%open = OpSpecConstant %uint 4
%origin = OpConstantNull %uint2
%array = OpTypeArray %uint %two
%struct = OpTypeStruct %array %float %half
%to_struct = OpTypePointer GLOBAL %struct
%to_uint = OpTypePointer GLOBAL %uint
%to_float = OpTypePointer GLOBAL %float
%to_half = OpTypePointer GLOBAL %half
%to_local = OpTypePointer Function %uint
%to_image = OpTypePointer UniformConstant %image
%variable = OpVariable %to_struct GLOBAL
%other = OpVariable %to_struct GLOBAL
%handle = OpVariable %to_image UniformConstant
%takes_pointer = OpTypeFunction %void %to_local
%takes_nothing = OpTypeFunction %void
%function = OpFunction %void None %takes_pointer
%parameter = OpFunctionParameter %to_local
%start = OpLabel
OpStore %parameter %open
OpReturn
OpFunctionEnd
%main = OpFunction %void None %takes_nothing
%entry = OpLabel
%local = OpVariable %to_local Function
%called = OpFunctionCall %void %function %local
%pointer = OpInBoundsAccessChain %to_uint %variable %zero %one
%p = OpInBoundsAccessChain %to_float %variable %one
%q = OpInBoundsAccessChain %to_half %variable %two
%n = OpLoad %uint %pointer {{load}}
%x = OpLoad %float %p
%integer = OpIAdd %uint %n %one
%real = OpFMul %float %x %x
%conversion = OpFConvert %half %real
%rounded = OpConvertFToU %uint %real
OpStore %pointer %integer {{store}}
OpStore %local %rounded
OpStore %q %conversion
OpCopyMemory %local %pointer {{copy}}
OpCopyMemorySized %local %pointer %two {{sized}}
%texels = OpLoad %image %handle
%texel = OpImageRead %float4 %texels %origin {{read}}
OpImageWrite %texels %origin %texel {{write}}
OpReturn
OpFunctionEnd"""
MODULES = {
    "shader": """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %variable %handle
{{modes}}"""
    + COMMON.replace("GLOBAL", "StorageBuffer").replace(
        "%array =", "%image = OpTypeImage %float 2D 0 0 0 2 Rgba32f\n%array ="
    ),
    "kernel": """OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main"
{{modes}}"""
    + COMMON.replace("GLOBAL", "CrossWorkgroup").replace(
        "%array =", "%image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadWrite\n%array ="
    ),
}
MEMORY = "Volatile Coherent NonWritable NonReadable Restrict"
PROMISES = "Alignment AlignmentId MaxByteOffset MaxByteOffsetId"
ANNOTATIONS = "UserSemantic UserTypeGOOGLE"
# The decorations that the specification allows at each site. Any other is put on the variable.
HOMES = {
    "variable": f"{MEMORY} {PROMISES} {ANNOTATIONS} Aliased RelaxedPrecision LinkageAttributes "
    "Flat NoPerspective Centroid Sample Patch Invariant Location Component",
    "member": f"{MEMORY} {ANNOTATIONS} RelaxedPrecision Offset OffsetIdEXT RowMajor ColMajor "
    "MatrixStride BuiltIn Flat NoPerspective Centroid Sample Patch Invariant Location Component",
    "parameter": f"{MEMORY} {PROMISES} Aliased RelaxedPrecision FuncParamAttr",
    "function": "LinkageAttributes RelaxedPrecision FunctionRoundingModeINTEL "
    "FunctionDenormModeINTEL FunctionFloatingPointModeINTEL ReferencedIndirectlyINTEL",
    "local": "RelaxedPrecision NonWritable Alignment AliasedPointer RestrictPointer",
    "pointer": f"{PROMISES} NonUniform Uniform UniformId CacheControlLoadINTEL "
    "CacheControlStoreINTEL",
    "real": "RelaxedPrecision NoContraction FPFastMathMode NonUniform Uniform UniformId "
    "FPMaxErrorDecorationINTEL",
    "integer": "RelaxedPrecision NoSignedWrap NoUnsignedWrap",
    "conversion": "FPRoundingMode SaturatedToLargestFloat8NormalConversionEXT",
    "rounded": "SaturatedConversion",
    "called": "AliasScopeINTEL NoAliasINTEL",
    "open": "SpecId",
    "struct": "Block BufferBlock GLSLShared GLSLPacked CPacked",
    "array": "ArrayStride ArrayStrideIdEXT",
}
ONLY_IN_SHADERS = ("BuiltIn", "RowMajor", "ColMajor", "MatrixStride")  # as members of a block
ACCESSES = ("load", "store", "copy", "sized")
ONE_WAY = {
    "MakePointerAvailable": ("store", "copy", "sized"),
    "MakePointerVisible": ("load", "copy", "sized"),
}
OPERANDS = {
    "FPFastMathMode": "NotNaN",
    "FPRoundingMode": "RTZ",
    "LinkageAttributes": '"name" Export',
    "FuncParamAttr": "NoCapture",
    "FPFastMathDefault": "%float %two",
    "CounterBuffer": "%other",
    "AliasScopeINTEL": "%scopes",
    "NoAliasINTEL": "%scopes",
    "BuiltIn": "GlobalInvocationId",
}


def operand(kind):
    if kind.startswith("Id"):
        return "%two"
    if kind.startswith("Literal"):
        return '"text"' if kind == "LiteralString" else "16"
    return min(table(kind).by_number.values(), key=lambda entry: entry.number).name


def spelled(entry):
    usual = " ".join(operand(kind.rstrip("?*")) for kind in entry.operands)
    return f"{entry.name} {OPERANDS.get(entry.name, usual)}"


def flavours(entry):
    """The kinds of module that may have it, by the capabilities that its own imply."""
    names = list(entry.capabilities)
    for name in names:
        names += table("Capability").by_name[name].capabilities
    if entry.name in ONLY_IN_SHADERS:
        return ["shader"]
    if entry.name.endswith(("INTEL", "ALTERA", "INTELMask")) or "Addresses" in names:
        return ["kernel"]
    return [each for each in MODULES if each.title() in names] or list(MODULES)


def additions(entry):
    """Each way to add it to a module: a name for the place, the site, and the text."""
    text = spelled(entry)
    if entry.kind == "ExecutionMode":
        return [("mode", "modes", f"OpExecutionModeId %main {text}")]
    if entry.kind != "Decoration":
        sites = (
            ONE_WAY.get(entry.name, ACCESSES) if entry.kind == "MemoryAccess" else ("read", "write")
        )
        return [(site, site, text) for site in sites]
    homes = [home for home, names in HOMES.items() if entry.name in names.split()]
    starts = {home: f"OpDecorateId %{home}" for home in homes or ["variable"]}
    if "member" in starts:
        starts["member"] = "OpMemberDecorate %struct 1"
    return [(home, "decorations", f"{start} {text}") for home, start in starts.items()]


@functools.cache
def round_trip(flavour, site="", text=""):
    source = re.sub(r"\{\{\w+\}\}", "", MODULES[flavour].replace(f"{{{{{site}}}}}", text))
    return spv2llvm.to_spirv(str(spv2llvm.to_llvm(source)))


def places_ignored(entry):
    found = []
    for flavour in flavours(entry):
        for place, site, text in additions(entry):
            try:
                if round_trip(flavour, site, text) == round_trip(flavour):
                    found.append(f"{flavour} {place}")
            except spv2llvm.UnsupportedError as error:
                assert entry.name in str(error), f"{flavour} {place}"
    return found


KINDS = ("Decoration", "ExecutionMode", "MemoryAccess", "ImageOperands")


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_ignored_is_what_the_table_lists(kind):
    entries = [entry for entry in table(kind).by_number.values() if entry.name != "None"]
    found = {entry.name: places for entry in entries if (places := places_ignored(entry))}
    listed = ignored.ROUND_TRIP.get(kind, {})
    assert {name: places for name, places in found.items() if name not in listed} == {}
    assert listed.keys() == found.keys()


def test_a_decoration_that_names_what_cannot_be_kept_is_refused():
    with pytest.raises(spv2llvm.UnsupportedError, match="UniformId"):
        round_trip("shader", "decorations", "OpDecorateId %real UniformId %variable")


def test_one_mask_of_a_copy_gives_each_side_its_own_scope():
    operands = "MakePointerAvailable|MakePointerVisible|NonPrivatePointer %one %two"
    text = toolchain.disassemble(round_trip("shader", "copy", operands))
    assert re.findall(r"Op(Load|Store) .* (Make\S+) (\S+)", text) == [
        ("Load", "MakePointerVisible|NonPrivatePointer", "%uint_2"),
        ("Store", "MakePointerAvailable|NonPrivatePointer", "%uint_1"),
    ]
