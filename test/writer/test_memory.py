"""Pointers, copies, atomics and initialisers."""

import numpy as np
import pytest
import toolchain
import writer_harness as harness
from writer_harness import FLAVOURS, KERNEL, agree, random_rows

import spv2llvm


def row(body, before=""):
    return f"{before}\ndefine internal void @row(PTR %in, PTR %out) {{\n{body}\nret void\n}}"


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_byte_offsets_go_backwards_and_into_fields(flavour):
    body = """
      %s = alloca { i32, [3 x i32], float, i64 }
      call void @llvm.memcpy(ptr %s, PTR %in, i32 32, i1 false)
      %end = getelementptr i8, ptr %s, i64 32
      %top = getelementptr i8, ptr %end, i64 -4
      %high = load i32, ptr %top
      %inside = getelementptr i8, ptr %s, i64 9
      store i8 77, ptr %inside
      %n = and i32 %high, 12
      %back = sub i32 -16, %n
      %any = getelementptr i8, ptr %end, i32 %back
      %word = load i32, ptr %any
      store i32 %word, PTR %out
      %next = getelementptr i8, PTR %out, i64 4
      call void @llvm.memcpy(PTR %next, ptr %s, i32 20, i1 false)"""
    agree(row(body), random_rows(), flavour=flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_phis_and_selects_of_pointers_to_different_types(flavour):
    body = """
      %f = alloca [2 x float]
      %i = alloca i32
      %x = load i32, PTR %in
      store i32 %x, ptr %i
      store [2 x float] [float 1.5, float 2.5], ptr %f
      %second = getelementptr float, ptr %f, i32 1
      %odd = trunc i32 %x to i1
      %p = select i1 %odd, ptr %second, ptr %i
      %negative = icmp slt i32 %x, 0
      br i1 %negative, label %yes, label %no
    yes: br label %end
    no: br label %end
    end:
      %q = phi ptr [%p, %yes], [%f, %no]
      %r = load i32, ptr %q
      store i32 %r, PTR %out"""
    agree(row(body), random_rows(32), flavour=flavour)


def test_pointers_in_calls_results_memory_and_structs():
    before = """define internal PTR @after(PTR %p) noinline {
      %q = getelementptr double, PTR %p, i32 1
      ret PTR %q
    }"""
    body = """
      %slot = alloca PTR
      %shorts = getelementptr i16, PTR %in, i32 2
      %moved = call PTR @after(PTR %shorts)
      store PTR %moved, ptr %slot
      %loaded = load PTR, ptr %slot
      %floats = getelementptr float, PTR %loaded, i32 1
      %pair = insertvalue { i32, PTR } poison, PTR %floats, 1
      %p = extractvalue { i32, PTR } %pair, 1
      %r = load i64, PTR %p
      store i64 %r, PTR %out"""
    agree(row(body, before), random_rows())


def test_globals_in_address_space_0_and_constant_storage():
    before = """
    @table = internal global [2 x i32] [i32 5, i32 6]
    @fixed = internal addrspace(2) constant i32 100"""
    body = """
      %own = alloca i32
      store i32 9, ptr %own
      %x = load i32, PTR %in
      %odd = trunc i32 %x to i1
      %p = select i1 %odd, ptr %own, ptr getelementptr (i32, ptr @table, i32 1)
      %v = load i32, ptr %p
      %w = load i32, ptr addrspace(2) @fixed
      %r = add i32 %v, %w
      store i32 %r, PTR %out"""
    agree(row(body, before), random_rows())


def test_constant_expressions_in_operands_phis_and_initialisers():
    before = """
    @a = internal addrspace(1) global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
    @b = internal addrspace(1) global { i32, [1 x PTR] }
        { i32 1, [1 x PTR] [PTR getelementptr (i8, PTR @a, i64 8)] }"""
    body = """
      %x = load i32, PTR %in
      %odd = trunc i32 %x to i1
      br i1 %odd, label %yes, label %no
    yes:
      %held = load PTR, PTR getelementptr ({ i32, [1 x PTR] }, PTR @b, i32 0, i32 1)
      br label %end
    no: br label %end
    end:
      %p = phi PTR [%held, %yes],
        [getelementptr (i8, PTR getelementptr (i32, PTR @a, i32 4), i32 -4), %no]
      %r = load i32, PTR %p
      store i32 %r, PTR %out"""
    agree(row(body, before), random_rows())
    text = harness.listing(harness.module(row(body, before), "kernel"))
    assert text.count("OpSpecConstantComposite") == 2


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_copies_with_run_time_operands(flavour):
    """The move overlaps forwards in some rows, and backwards in others."""
    body = """
      call void @llvm.memcpy(PTR %out, PTR %in, i32 48, i1 false)
      call void @llvm.memcpy(PTR %out, PTR %in, i32 0, i1 false)
      call void @llvm.memset(PTR %out, i8 1, i32 0, i1 false)
      %x = load i32, PTR %in
      %to = and i32 %x, 15
      %high = lshr i32 %x, 8
      %size = and i32 %high, 31
      %source = getelementptr i8, PTR %out, i32 8
      %target = getelementptr i8, PTR %out, i32 %to
      call void @llvm.memmove(PTR %target, PTR %source, i32 %size, i1 false)
      %tail = getelementptr i8, PTR %out, i32 48
      %byte = trunc i32 %high to i8
      call void @llvm.memset(PTR %tail, i8 %byte, i32 %to, i1 false)"""
    agree(row(body), random_rows(48), flavour=flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_atomics(flavour):
    updates = [
        f"""%p{at} = getelementptr i32, PTR %out, i32 {at}
        store i32 %x, PTR %p{at}
        %old{at} = atomicrmw {name} PTR %p{at}, i32 %y seq_cst"""
        for at, name in enumerate(("sub", "min", "umax", "nand", "uinc_wrap", "usub_sat"), 3)
    ]
    body = """
      %x = load i32, PTR %in
      %y = lshr i32 %x, 3
      %bit = and i32 %x, 1
      store i32 %bit, PTR %out
      %pair = cmpxchg PTR %out, i32 1, i32 55 acq_rel monotonic
      %old = extractvalue { i32, i1 } %pair, 0
      %done = extractvalue { i32, i1 } %pair, 1
      %flag = zext i1 %done to i32
      %p1 = getelementptr i32, PTR %out, i32 1
      store atomic i32 %old, PTR %p1 release, align 4
      %p2 = getelementptr i32, PTR %out, i32 2
      store i32 %flag, PTR %p2
    """
    agree(row(body + "\n".join(updates)), random_rows(), flavour=flavour)


def test_arrays_of_length_0():
    body = """
      %none = alloca [0 x i32]
      %x = load { i32, [0 x i32] }, PTR %in
      %n = extractvalue { i32, [0 x i32] } %x, 0
      %at = and i32 %n, 7
      %p = getelementptr { i32, [0 x i32] }, PTR %in, i32 0, i32 1, i32 %at
      %r = load i32, PTR %p
      store i32 %r, PTR %out"""
    agree(row(body), random_rows())


def test_an_initialiser_longer_than_an_instruction():
    data = "".join(chr(97 + at * at % 23) for at in range(66000))
    body = """
      %at = load i32, PTR %in
      %p = getelementptr i8, ptr addrspace(2) @text, i32 %at
      %r = load i8, ptr addrspace(2) %p
      store i8 %r, PTR %out"""
    before = f'@text = internal addrspace(2) constant [66000 x i8] c"{data}"'
    agree(row(body, before), np.array([0, 5, 65531, 65532, 65533, 65999], np.int32))


def test_a_struct_with_more_members_than_spirv_allows():
    body = """
      %s = alloca %long
      %x = load i8, PTR %in
      %last = getelementptr %long, ptr %s, i32 0, i32 16400
      store i8 %x, ptr %last
      %same = getelementptr i8, ptr %s, i32 16403
      %r = load i8, ptr %same
      store i8 %r, PTR %out"""
    ir = "%long = type { i32" + ", i8" * 16400 + " }\n" + row(body)
    rows = random_rows(4)
    assert (harness.written(ir, rows, 1)[:, 0] == rows[:, 0]).all()


def test_variables_that_start_as_spec_constants():
    text = (
        KERNEL
        + """
    @flag = external addrspace(1) global i1, !spirv.Initializer !0
    @count = external addrspace(1) global i32, !spirv.Initializer !1
    define spir_kernel void @main(ptr addrspace(1) %out) {
      %flag = load i1, ptr addrspace(1) @flag
      %count = load i32, ptr addrspace(1) @count
      %r = select i1 %flag, i32 %count, i32 -1
      store i32 %r, ptr addrspace(1) %out
      ret void
    }
    !0 = !{!"SpecConstantTrue", !{!"TypeBool"}, !{!"Decorate", i32 1, i32 0}}
    !1 = !{!"SpecConstant", !{!"TypeInt", i32 32, i32 0}, i32 5, !{!"Decorate", i32 1, i32 1}}
    """
    )
    binary, out = harness.write(text), np.zeros(1, np.int32)
    assert "Linkage" not in toolchain.disassemble(binary)
    for given, expected in (({}, 5), ({1: 8}, 8), ({0: False}, -1)):
        spv2llvm.jit(binary, spec_constants=given)(out, global_size=(1,))
        assert out[0] == expected


def test_built_ins_are_loaded_whole():
    text = (
        KERNEL
        + """
    @__spirv_BuiltInGlobalSize = external addrspace(7) constant <3 x i64>
    define spir_kernel void @main(ptr addrspace(1) %out, i32 %axis) {
      %halves = load <6 x i32>, ptr addrspace(7) @__spirv_BuiltInGlobalSize
      %x = extractelement <6 x i32> %halves, i32 0
      %y = load i32,
        ptr addrspace(7) getelementptr (i8, ptr addrspace(7) @__spirv_BuiltInGlobalSize, i32 8)
      %p = getelementptr i64, ptr addrspace(7) @__spirv_BuiltInGlobalSize, i32 %axis
      %long = load i64, ptr addrspace(7) %p
      %z = trunc i64 %long to i32
      %tens = mul i32 %y, 10
      %hundreds = mul i32 %z, 100
      %both = add i32 %x, %tens
      %r = add i32 %both, %hundreds
      store i32 %r, ptr addrspace(1) %out
      ret void
    }"""
    )
    binary, out = harness.write(text), np.zeros(1, np.int32)
    spv2llvm.jit(binary, threads=1)(out, 2, global_size=(2, 3, 4))
    assert out[0] == 432
    assert toolchain.disassemble(binary).count("OpTypePointer Input") == 1
