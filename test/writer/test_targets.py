"""Versions, extensions, capabilities, and the bytes themselves."""

import os
import re
import subprocess
import sys

import pytest
import toolchain
import writer_harness as harness
from writer_harness import FLAVOURS, KERNEL, random_rows

import spv2llvm

CHOICES = """define internal void @row(PTR %in, PTR %out) {
  %x = load i32, PTR %in
  %odd = trunc i32 %x to i1
  %v = load <2 x i32>, PTR %in, align 4
  %vector = select i1 %odd, <2 x i32> %v, <2 x i32> <i32 1, i32 2>
  %s = load { i32, i32 }, PTR %in
  %struct = select i1 %odd, { i32, i32 } { i32 3, i32 4 }, { i32, i32 } %s
  %at = and i32 %x, 4
  %p = getelementptr i8, PTR %in, i32 %at
  %same = icmp eq PTR %p, %in
  %flag = zext i1 %same to i32
  store <2 x i32> %vector, PTR %out, align 4
  %second = getelementptr i32, PTR %out, i32 2
  store { i32, i32 } %struct, PTR %second
  %third = getelementptr i32, PTR %out, i32 4
  store i32 %flag, PTR %third
  ret void
}"""
SHUFFLE = (
    KERNEL
    + """
declare i32 @_Z17sub_group_shuffleij(i32, i32)
define i32 @f(i32 %x) {
  %r = call i32 @_Z17sub_group_shuffleij(i32 %x, i32 0)
  ret i32 %r
}"""
)
FLOAT_ATOMIC = """define internal void @row(PTR %in, PTR %out) {
  %n = load i16, PTR %in
  %x = sitofp i16 %n to float
  store float 0.5, PTR %out
  %old = atomicrmw fadd PTR %out, float %x monotonic
  ret void
}"""


def declared(text, kind, **limits):
    return set(re.findall(rf'Op{kind} "?(\w+)', harness.listing(text, **limits)))


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_selects_and_pointer_comparisons_fit_version_1_0(flavour):
    binary = spv2llvm.to_spirv(harness.module(CHOICES, flavour), max_version="1.0")
    toolchain.validate(binary, "vulkan1.0" if flavour == "shader" else "opencl1.2")
    harness.agree(CHOICES, random_rows(), flavour=flavour, max_version="1.0")


def test_the_version_is_the_least_that_will_do():
    assert "Version: 1.0" in harness.listing(harness.module(CHOICES, "kernel"))
    assert "Version: 1.3" in harness.listing(SHUFFLE)
    with pytest.raises(spv2llvm.UnsupportedError, match=r"needs SPIR-V 1\.3.*allowed is 1\.2"):
        spv2llvm.to_spirv(SHUFFLE, max_version="1.2")


def test_from_1_4_an_entry_point_lists_every_global():
    source = """#version 460
    #extension GL_KHR_shader_subgroup_ballot : require
    layout(binding = 0) buffer B { uint data[]; } numbers;
    void main() { numbers.data[gl_LocalInvocationIndex] = subgroupBroadcast(7u, LANE); }"""
    for lane, version, is_listed in (("0u", "1.3", False), ("numbers.data[9]", "1.5", True)):
        text = harness.listing(str(spv2llvm.to_llvm(toolchain.glsl(source.replace("LANE", lane)))))
        assert f"Version: {version}" in text
        assert bool(re.search(r"OpEntryPoint.*%numbers", text)) == is_listed


def test_only_what_is_used_is_declared():
    text = KERNEL + "define T @f(T %x) { %r = add T %x, %x\n ret T %r }"
    base = {"Addresses", "Kernel", "Linkage"}
    for type, more in (("i32", ()), ("i24", ()), ("i12", ["Int16"]), ("<8 x i32>", ["Vector16"])):
        assert declared(text.replace("T", type), "Capability") == base | set(more)
        assert not declared(text.replace("T", type), "Extension")


def test_widened_integers_share_one_unsigned_type():
    ir = harness.program("i24", ["i32: %r = sext T %x to i32", "i17: %r = trunc T %y to i17"])
    found = re.findall(r"OpTypeInt (\d+) (\d)", harness.listing(harness.module(ir, "kernel")))
    assert found.count(("32", "0")) == 1
    assert {sign for _, sign in found} == {"0"}


@pytest.mark.parametrize(
    ("extensions", "is_used", "flavour"),
    [
        (None, True, "kernel"),
        ([], False, "kernel"),
        (["+all", "-SPV_EXT_shader_atomic_float_add"], False, "shader"),
    ],
)
def test_a_forbidden_extension_is_expanded(extensions, is_used, flavour):
    found = declared(harness.module(FLOAT_ATOMIC, flavour), "Extension", extensions=extensions)
    assert ("SPV_EXT_shader_atomic_float_add" in found) == is_used
    harness.agree(FLOAT_ATOMIC, random_rows(), flavour=flavour, extensions=extensions)


def test_a_forbidden_extension_is_named():
    text = KERNEL + "define i64 @f() { %r = call i64 @llvm.readcyclecounter()\n ret i64 %r }"
    assert declared(text, "Extension") == {"SPV_KHR_shader_clock"}
    with pytest.raises(spv2llvm.UnsupportedError, match="SPV_KHR_shader_clock"):
        spv2llvm.to_spirv(text, extensions=[])


@pytest.mark.parametrize("limits", [{"max_version": "1.7"}, {"extensions": ["khr_fp64"]}])
def test_limits_that_do_not_exist(limits):
    with pytest.raises(spv2llvm.UnsupportedError, match=r"1\.7|khr_fp64"):
        spv2llvm.to_spirv(SHUFFLE, **limits)


def test_only_linkonce_definitions_may_be_discarded():
    for linkage, kind in (("weak_odr", "Export"), ("linkonce_odr", "LinkOnceODR")):
        text = KERNEL + f"define {linkage} void @f() {{ ret void }}"
        assert f'LinkageAttributes "f" {kind}' in harness.listing(text)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_the_same_input_gives_the_same_bytes(flavour):
    text = harness.module(CHOICES, flavour)
    script = "import spv2llvm, sys; sys.stdout.buffer.write(spv2llvm.to_spirv(sys.stdin.read()))"
    for seed in ("1", "2"):
        done = subprocess.run(
            [sys.executable, "-c", script],
            input=text.encode(),
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        )
        assert done.stdout == spv2llvm.to_spirv(text)
