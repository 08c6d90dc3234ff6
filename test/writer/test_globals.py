"""Aliases, constructors, linkage, and what is said about variables and arguments."""

import re

import numpy as np
import pytest
import toolchain
from writer_harness import KERNEL, listing, write

import spv2llvm

STORE = """define spir_kernel void @k(ptr addrspace(1) %out) !reqd_work_group_size !{i32 1} {
  %value = BODY
  store i32 %value, ptr addrspace(1) %out
  ret void
}
"""


def result(binary, entry="k"):
    out = np.zeros(1, np.int32)
    spv2llvm.jit(binary, entry)(out, global_size=1)
    return out[0]


def test_what_another_module_defines_is_not_exported():
    text = KERNEL + STORE.replace("BODY", "call i32 @f()")
    text += """define available_externally i32 @f() { ret i32 3 }
    @table = linkonce_odr addrspace(1) constant [1 x ptr] [ptr @f]"""
    assert not re.search("Linkage|OpExtension", listing(text))
    assert result(write(text)) == 3


def test_arguments_keep_their_names_and_qualifiers():
    source = "kernel void k(global volatile uint *first, global const float *second) {}"
    binary = toolchain.validate(spv2llvm.to_spirv(toolchain.bitcode(source, "-cl-kernel-arg-info")))
    assert "OpDecorate %first Volatile" in toolchain.disassemble(binary)
    text = str(spv2llvm.to_llvm(binary))
    for row in ('"first", !"second"', '"uint*", !"float*"', '"volatile", !"const"'):
        assert f"!{{!{row}}}" in text


@pytest.mark.parametrize(("stated", "expected"), [(16, 16), (4, 8), (48, 16), (0, 8)])
def test_one_alignment_is_written(stated, expected):
    note = f"!{{!{{i32 44, i32 {stated}}}}}"
    text = f"""{KERNEL}@g = addrspace(1) constant i32 0, align 8, !spirv.Decorations {note}
    define void @f(ptr align 8 %p) !spirv.ParameterDecorations !{{{note}}} {{
      %a = alloca i32, align 8, !spirv.Decorations {note}
      ret void
    }}"""
    assert re.findall(r"Alignment (\d+)", listing(text)) == [str(expected)] * 3


def test_the_alignment_of_a_null_pointer_fits_a_word():
    body = "load i32, ptr addrspace(1) null, align 4294967296"
    assert "Aligned 2147483648" in listing(KERNEL + STORE.replace("BODY", body))


def test_a_copy_of_no_bytes_is_left_out():
    text = """define void @f(ptr %a, ptr %b) {
      call void @llvm.memcpy(ptr %a, ptr %b, i64 0, i1 0)
      ret void
    }"""
    assert not re.search("OpBranch|OpCopy|OpStore", listing(KERNEL + text))


def test_a_sampler_that_is_a_number():
    """One is a parameter, one a constant at program scope, and both pass through a function."""
    read = "@_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i"
    text = f"""{KERNEL}@clamping = internal addrspace(2) constant i32 18
    declare <4 x float> {read}(ptr addrspace(1), i32, <2 x i32>)
    define internal float @outside(ptr addrspace(1) %image, i32 %sampler) {{
      %slot = alloca i32
      store i32 %sampler, ptr %slot
      %s = load i32, ptr %slot
      %texel = call <4 x float> {read}(ptr addrspace(1) %image, i32 %s, <2 x i32> <i32 9, i32 0>)
      %red = extractelement <4 x float> %texel, i32 0
      ret float %red
    }}
    define spir_kernel void @k(ptr addrspace(1) %image, i32 %given, ptr addrspace(1) %out) {{
      %own = load i32, ptr addrspace(2) @clamping
      %first = call float @outside(ptr addrspace(1) %image, i32 %given)
      %second = call float @outside(ptr addrspace(1) %image, i32 %own)
      store float %first, ptr addrspace(1) %out
      %next = getelementptr float, ptr addrspace(1) %out, i32 1
      store float %second, ptr addrspace(1) %next
      ret void
    }}"""
    out, image = np.ones(2, np.float32), spv2llvm.Image(np.full((1, 2, 4), 5, np.float32))
    spv2llvm.jit(write(text))(
        image, spv2llvm.Sampler(address="clamp_to_border", normalized=False), out, global_size=1
    )
    assert out.tolist() == [0, 5]


@pytest.mark.parametrize("type", ["{}", "[2 x {}]", "{ {}, i1 }"])
def test_a_variable_of_an_empty_struct(type):
    body = f"""add i32 3, 4
      %own = alloca {type}
      %nothing = load {type}, ptr addrspace(1) @g
      store {type} %nothing, ptr %own"""
    text = KERNEL + STORE.replace("BODY", body) + f"@g = addrspace(1) global {type} zeroinitializer"
    assert result(write(text)) == 7
