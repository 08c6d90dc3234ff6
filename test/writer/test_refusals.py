"""What has no valid SPIR-V is an error that names it."""

import pytest
from writer_harness import KERNEL, SHADER

import spv2llvm


def function(body, parameters="", after="", triple=KERNEL):
    return f"{triple}define void @f({parameters}) {{\n{body}\nret void\n}}\n{after}"


def taking(type):
    return function("", f"{type} %x")


def calling(result, name, *arguments):
    parameters = ", ".join(each.rpartition(" ")[0] for each in arguments)
    call = f"call {result} @{name}({', '.join(arguments)})"
    return function(call, after=f"declare {result} @{name}({parameters})")


def decorated(*decorations):
    nodes = ", ".join(f"!{{{each}}}" for each in decorations)
    return KERNEL + f"@g = addrspace(1) global i32 0, !spirv.Decorations !{{{nodes}}}"


def matrix(element="i32", scope=3):
    return f'target("spirv.CooperativeMatrixKHR", {element}, {scope}, 8, 8, 0)'


IMAGE = 'target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 1) poison'
CASES = {
    r"@f.*llvm\.made\.up": calling("i32", "llvm.made.up", "i32 1"),
    r"@f.*fadd that rounds upward": calling(
        "float",
        "llvm.experimental.constrained.fadd.f32",
        *["float 1.0"] * 2,
        'metadata !"round.upward"',
        'metadata !"fpexcept.ignore"',
    ),
    r"@f.*atomic operation on i128": function("atomicrmw add ptr %p, i128 1 monotonic", "ptr %p"),
    r"@f.*atomic operation on <4 x float>": function(
        "atomicrmw fadd ptr %p, <4 x float> zeroinitializer monotonic", "ptr %p"
    ),
    r"@f.*UniformConstant storage cannot be written": function(
        "store i32 1, ptr addrspace(2) %p", "ptr addrspace(2) %p"
    ),
    r"@f.*alloca.*length": function(
        "%p = alloca i32, i32 %n\nstore i32 1, ptr %p", "i32 %n", triple=SHADER
    ),
    r"^in @f, .*inline assembly": function('call void asm "nop", ""()'),
    r"@f.*nextafter on bfloat": calling("bfloat", "__spirv_ocl_nextafter", *["bfloat 1.0"] * 2),
    r"@f.*needs an image": calling("i32", "__spirv_ImageQueryFormat", "ptr null"),
    r"@f.*OpUntypedAccessChainKHR": calling(
        "ptr", "__spirv_UntypedAccessChainKHR", "ptr null", "i32 1"
    ),
    r"@f.*mip level": calling(
        "void", "__spirv_ImageWrite", IMAGE, "i32 0", "float 0.0", "i32 2", "i32 1"
    ),
    r"@f.*CooperativeMatrixOperands 64": calling(
        matrix(), "__spirv_CooperativeMatrixMulAddKHR", *[matrix() + " poison"] * 3, "i32 64"
    ),
    r"@f.*CrossDevice scope": taking(matrix(scope=0)),
    r"Workgroup scope needs @f": taking(matrix(scope=2)).replace("define", "define spir_kernel"),
    r"@f.*i4 inside": taking(matrix("i4")),
    r"@f.*OpTypeAvcImePayloadINTEL": taking('target("spirv.AvcImePayloadINTEL")'),
    r"@f.*16384 members": taking("{ i8" + ", i8" * 16383 + " }"),
    r"RelaxedPrecision: there are more operands": decorated("i32 0, i32 2"),
    r"Decoration 99999": decorated("i32 99999"),
    r"@f.*OpenCL object as an address": function(
        "load i8, ptr addrspace(1) %i\n"
        "call i32 @_Z15get_image_width14ocl_image2d_ro(ptr addrspace(1) %i)",
        "ptr addrspace(1) %i",
        "declare i32 @_Z15get_image_width14ocl_image2d_ro(ptr addrspace(1))",
    ),
    r"@f.*limit of 255 parameters": function("", ", ".join(["i32"] * 256)),
    r"@f.*limit of 16383 cases": function(
        "switch i32 %n, label %end ["
        + " ".join(f"i32 {case}, label %other" for case in range(16384))
        + "]\nother:\nunreachable\nend:",
        "i32 %n",
    ),
    r"@f.*`store`: UniformConstant": function(
        "store atomic i32 1, ptr addrspace(2) %p monotonic, align 4", "ptr addrspace(2) %p"
    ),
    r"@g is in Workgroup storage": SHADER + "@g = addrspace(3) global i32 5",
    r"@g in CrossWorkgroup storage": SHADER + "@g = addrspace(1) global i32 5",
    r"@f has a LocalSize of 0": KERNEL
    + "define spir_kernel void @f() !reqd_work_group_size !{i32 0} { ret void }",
    r"@f.*llvm\.sin on doubles": function(
        "call double @llvm.sin(double %x)", "double %x", triple=SHADER
    ),
}


@pytest.mark.parametrize("message", CASES)
def test_refusal(message):
    with pytest.raises(spv2llvm.UnsupportedError, match=message):
        spv2llvm.to_spirv(CASES[message])
