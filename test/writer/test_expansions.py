"""Intrinsics that are formulas in both the writer and the JIT, against LLVM's own code or NumPy."""

import numpy as np
import pytest
from writer_harness import (
    FLAVOURS,
    SLOT,
    cases_agree,
    integer_rows,
    module,
    native,
    program,
    random_rows,
    written,
)

import spv2llvm


def run_directly(ir, rows, size):
    """On the JIT, without going through SPIR-V."""
    rows = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1).copy()
    out = np.full((len(rows), size), 0xA5, np.uint8)
    spv2llvm.jit(module(ir, "kernel", rows.shape[1], size))(rows, out, global_size=len(rows))
    return out


def agree_everywhere(type, cases, rows, flavours=FLAVOURS):
    for flavour in flavours:
        cases_agree(type, cases, rows, flavour)
    ir, size = program(type, cases), SLOT * len(cases)
    np.testing.assert_array_equal(run_directly(ir, rows, size), native(ir, rows, size))


def results(type, case, rows, dtype):
    """One lane for each row, as each route computes it."""
    ir, padded = program(type, [case]), np.zeros((len(rows), 3, SLOT // rows.itemsize), rows.dtype)
    padded[:, 0, 0] = rows
    return [out.view(dtype)[:, 0] for out in (run_directly(ir, padded, SLOT), written(ir, padded))]


@pytest.mark.parametrize("width", [16, 32])
def test_fixed_point_and_carryless_products(width):
    cases = [
        f"T: %r = call T @llvm.{s}mul.fix{end}(T %x, T %y, i32 7)"
        for s in "su"
        for end in ("", ".sat")
    ]
    cases += [
        f"T: %d = or T %y, 1; %r = call T @llvm.{s}div.fix.sat(T %x, T %d, i32 7)" for s in "su"
    ]
    cases += [
        f"T: %d = or T %y, 256; %e = and T %d, -2; %f = and T %e, -129;"
        f"%r = call T @llvm.{s}div.fix(T %x, T %f, i32 7)"
        for s in "su"
    ]
    cases.append("T: %r = call T @llvm.clmul(T %x, T %y)")
    agree_everywhere(f"i{width}", cases, integer_rows(width))


MASK = "%m = icmp slt T %z, zeroinitializer; "
WIDEN = "; %r = zext <4 x i1> %b to T"


def test_lanes_are_moved():
    cases = [
        "T: %r = call T @llvm.stepvector()",
        "T: %r = call T @llvm.vector.reverse(T %x)",
        "T: %r = call T @llvm.vector.splice.left(T %x, T %y, i32 1)",
        "T: %r = call T @llvm.vector.splice.right(T %x, T %y, i32 1)",
        "T: %h = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(T %x, i64 2);"
        "%r = call T @llvm.vector.insert(T %y, <2 x i32> %h, i64 0)",
        "<8 x i32>: %r = call <8 x i32> @llvm.vector.interleave2(T %x, T %y)",
        "<2 x i32>: %s = call {<2 x i32>, <2 x i32>} @llvm.vector.deinterleave2(T %x);"
        "%r = extractvalue {<2 x i32>, <2 x i32>} %s, 1",
        "T: " + MASK + "%r = call T @llvm.experimental.vector.compress(T %x, <4 x i1> %m, T %y)",
        "i32: " + MASK + "%r = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> %m, i1 0)",
        "i32: " + MASK + "%r = call i32 @llvm.experimental.vector.extract.last.active"
        "(T %x, <4 x i1> %m, i32 7)",
        "i32: %w = call <8 x i32> @llvm.vector.interleave2(T %x, T %y);"
        "%s = call T @llvm.vector.partial.reduce.add(T %z, <8 x i32> %w);"
        "%r = call i32 @llvm.vector.reduce.add(T %s)",
        "T: %a = extractelement T %x, i32 0; %s = or i32 %a, -8;"
        "%b = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 %s, i32 -2)" + WIDEN,
        "T: " + MASK + "%a = and T %x, splat (i32 7); %c = and T %y, splat (i32 7);"
        "%b = call <4 x i1> @llvm.experimental.vector.match(T %a, T %c, <4 x i1> %m)" + WIDEN,
    ]
    agree_everywhere("<4 x i32>", cases, random_rows(32, 3 * SLOT))


def test_packed_accesses_and_patterns():
    ir = """define internal void @row(PTR %in, PTR %out) {
      %x = load <4 x i32>, PTR %in, align 4
      %m = icmp slt <4 x i32> %x, zeroinitializer
      %own = alloca <4 x i32>
      store <4 x i32> %x, ptr %own
      %v = call <4 x i32> @llvm.masked.expandload(ptr %own, <4 x i1> %m, <4 x i32> splat (i32 9))
      store <4 x i32> %v, PTR %out, align 4
      %second = getelementptr i8, PTR %out, i32 16
      call void @llvm.masked.compressstore(<4 x i32> %x, ptr %own, <4 x i1> %m)
      %packed = load <4 x i32>, ptr %own
      store <4 x i32> %packed, PTR %second, align 4
      %third = getelementptr i8, PTR %out, i32 32
      %n = load i32, PTR %in, align 4
      %count = and i32 %n, 7
      call void @llvm.experimental.memset.pattern(PTR %third, i32 %n, i32 %count, i1 0)
      ret void
    }"""
    rows = random_rows(32)
    for found in (run_directly(ir, rows, SLOT), *(written(ir, rows, SLOT, f) for f in FLAVOURS)):
        np.testing.assert_array_equal(found, native(ir, rows))


NEAREST = 'metadata !"round.tonearest", metadata !"fpexcept.strict"'


@pytest.mark.parametrize(
    ("case", "answer"),
    [
        (f"constrained.fadd(T %x, T 1.0, {NEAREST})", lambda x: x + 1),
        (f"constrained.frem(T %x, T 0.5, {NEAREST})", lambda x: np.fmod(x, 0.5)),
        (f"constrained.exp2(T %x, {NEAREST})", np.exp2),
        (f"constrained.rint(T %x, {NEAREST.replace('tonearest', 'upward')})", np.ceil),
    ],
)
def test_constrained_arithmetic(case, answer):
    x = np.float32([-2.3, -0.75, 0.1, 1.5, 7.25])
    for found in results("float", f"T: %r = call T @llvm.experimental.{case}", x, np.float32):
        np.testing.assert_allclose(found, answer(x), rtol=1e-6)


def test_a_truncation_rounds_as_it_says():
    case = 'half: %r = call half @llvm.fptrunc.round.f16.f32(T %x, metadata !"round.upward")'
    for found in results("float", case, np.float32([1.0001, -1.0009, 2]), np.float16):
        assert found.tolist() == [1 + 2**-10, -1, 2]


def test_sine_and_cosine_of_half_turns():
    x = np.float32([0.1, -0.75, 1000.25])
    for at, answer in enumerate((np.sin, np.cos)):
        case = f"T: %s = call {{T, T}} @llvm.sincospi(T %x); %r = extractvalue {{T, T}} %s, {at}"
        rows = np.zeros((3, 48), np.float32)
        rows[:, 0] = x
        shader = written(program("float", [case]), rows, SLOT, "shader").view(np.float32)[:, 0]
        for found in (*results("float", case, x, np.float32), shader):
            np.testing.assert_allclose(found, answer(np.pi * x.astype(float)), atol=1e-6)


def test_a_pointer_is_masked():
    ir = """define internal void @row(PTR %in, PTR %out) {
      %odd = getelementptr i8, PTR %in, i32 7
      %even = call PTR @llvm.ptrmask(PTR %odd, i64 -4)
      %value = load i32, PTR %even
      store i32 %value, PTR %out
      ret void
    }"""
    rows = random_rows()
    for found in (run_directly(ir, rows, 4), written(ir, rows, 4)):
        np.testing.assert_array_equal(found, rows[:, 4:8])
