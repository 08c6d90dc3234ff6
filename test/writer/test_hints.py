"""Loop controls and `optnone` come back from a round trip, and false promises do not."""

import re

import numpy as np
import pytest
import toolchain
from writer_harness import KERNEL, listing, optimised, write

import spv2llvm

SHADER = """#extension GL_EXT_control_flow_attributes : require
layout(binding = 0) buffer B { int n; int a[]; };
void main() { int count = n; [[ATTRIBUTES]] for (int i = 0; i < count; i++) a[i] += i; }"""


def controls(text):
    return [each for each in re.findall(r"OpLoopMerge \S+ \S+ (.*)", text) if each != "None"]


@pytest.mark.parametrize(
    "attributes",
    [
        "unroll, dependency_infinite",
        "dont_unroll, dependency_length(3), min_iterations(2), max_iterations(9)",
        "iteration_multiple(4), peel_count(2), partial_count(5)",
    ],
)
def test_a_shader_keeps_them(attributes):
    original = toolchain.glsl(SHADER.replace("ATTRIBUTES", attributes))
    (expected,) = controls(toolchain.disassemble(original))
    assert controls(listing(str(spv2llvm.to_llvm(original)))) == [expected]


def test_an_unrolled_loop_promises_no_number_of_iterations():
    original = toolchain.glsl(SHADER.replace("ATTRIBUTES", "min_iterations(8), partial_count(4)"))
    assert set(controls(listing(optimised(str(spv2llvm.to_llvm(original)))))) == {"DontUnroll"}


@pytest.mark.parametrize(("count", "control"), [(4, "PartialCount 4"), (1, "DontUnroll")])
def test_a_kernel_keeps_them(count, control):
    source = f"""kernel void k(global int *o, int n) {{
        __attribute__((opencl_unroll_hint({count}))) for (int i = 0; i < n; i++) o[i] += i; }}"""
    bitcode = toolchain.bitcode(source, "-O0")
    binary = toolchain.validate(spv2llvm.to_spirv(bitcode))
    assert controls(listing(str(spv2llvm.to_llvm(binary)))) == [control]
    out = np.ones(5, np.int32)
    spv2llvm.jit(binary)(out, 5, global_size=1)
    assert out.tolist() == [1, 2, 3, 4, 5]
    old = toolchain.validate(spv2llvm.to_spirv(bitcode, max_version="1.0"), "spv1.0")
    assert controls(toolchain.disassemble(old)) == [control] * (count == 1)


def test_optnone_is_written_on_request_and_comes_back():
    text = KERNEL + "define spir_kernel void @k() noinline optnone { ret void }"
    assert "OptNone" not in listing(text)
    assert "OptNone" in listing(
        str(spv2llvm.to_llvm(write(text, extensions=["SPV_INTEL_optnone"])))
    )


def test_a_vtable_comes_back():
    text = """@table = addrspace(1) constant [1 x ptr addrspace(4)]
      [ptr addrspace(4) addrspacecast (ptr @f to ptr addrspace(4))]
    define internal i32 @f() { ret i32 7 }"""
    back = str(spv2llvm.to_llvm(write(KERNEL + text)))
    assert re.search(r"@table = .*@f\b", back)
    assert "OpConstantFunctionPointerINTEL" in listing(back)
