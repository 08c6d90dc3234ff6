"""The intrinsics that LLVM's optimiser makes."""

import numpy as np
import pytest
import writer_harness as harness
from writer_harness import FLAVOURS, SLOT, cases_agree, float_rows, integer_rows, random_rows

WIDTHS = [
    (8, "kernel"),
    (32, "kernel"),
    (64, "kernel"),
    (24, "kernel"),
    (32, "shader"),
    (64, "shader"),
]
SPECIAL = [0.0, -0.0, 1.0, -1.5, 2.5, 0.49999997, 1e-40, 300.7, -3e9, 1e30, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(("width", "flavour"), WIDTHS)
def test_bits(width, flavour):
    names = ["ctpop", "bitreverse", *["bswap"] * (width % 16 == 0)]
    cases = [
        *(f"T: %r = call T @llvm.{name}(T %x)" for name in names),
        *(f"T: %r = call T @llvm.{name}(T %x, i1 false)" for name in ("ctlz", "cttz", "abs")),
        *(
            f"T: %r = call T @llvm.{name}(T %x, T {low}, T {amount})"
            for name in ("fshl", "fshr")
            for low, amount in (("%z", "%y"), ("%x", "%y"), ("%y", 0), ("%y", width))
        ),
    ]
    cases_agree(f"i{width}", cases, integer_rows(width), flavour)


@pytest.mark.parametrize(("width", "flavour"), WIDTHS)
def test_saturation_and_overflow(width, flavour):
    cases = [
        *(
            f"T: %r = call T @llvm.{sign}{name}(T %x, T %y)"
            for sign in "su"
            for name in ("add.sat", "sub.sat", "min", "max")
        ),
        *(f"T: %n = and T %y, 7; %r = call T @llvm.{sign}shl.sat(T %x, T %n)" for sign in "su"),
        *(f"i8: %r = call i8 @llvm.{sign}cmp(T %x, T %y)" for sign in "su"),
        *(
            f"{type}: %p = call {{T, i1}} @llvm.{sign}{name}.with.overflow(T %x, T %y); "
            f"%r = extractvalue {{T, i1}} %p, {at}"
            for sign in "su"
            for name in ("add", "sub", "mul")
            for at, type in enumerate(("T", "i1"))
        ),
    ]
    cases_agree(f"i{width}", cases, integer_rows(width), flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_reductions(flavour):
    names = ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")
    floats = "%f = sitofp T %x to <4 x float>"
    cases = [
        *(f"i32: %r = call i32 @llvm.vector.reduce.{name}(T %x)" for name in names),
        *(
            f"float: {floats}; %r = call float @llvm.vector.reduce.{name}({start}<4 x float> %f)"
            for name, start in (("fadd", "float 1.0, "), ("fmin", ""), ("fmaximum", ""))
        ),
    ]
    cases_agree("<4 x i32>", cases, random_rows(16, 3 * SLOT), flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("type", ["float", "double"])
def test_floats(type, flavour):
    cases = [
        *(f"T: %r = call T @llvm.{n}(T %x, T %y)" for n in ("minimum", "maximum", "copysign")),
        *(f"T: %r = call T @llvm.{n}(T %x)" for n in ("round", "roundeven", "trunc", "fabs")),
        *(f"i1: %r = call i1 @llvm.is.fpclass(T %x, i32 {1 << bit})" for bit in range(1, 10)),
        "i1: %r = call i1 @llvm.is.fpclass(T %x, i32 615)",
        *(f"i1: %r = fcmp {test} T %x, %y" for test in ("ord", "uno", "ueq", "one", "true")),
        *(f"{t}: %r = call {t} @llvm.fpto{s}i.sat(T %x)" for s in "su" for t in ("i8", "i32")),
    ]
    cases_agree(type, cases, float_rows(harness.FLOATS[type], SPECIAL), flavour)


def test_plain_kernels_reverse_bits_without_an_extension():
    text = harness.module(
        harness.program("i32", ["T: %r = call T @llvm.bitreverse(T %x)"]), "kernel"
    )
    assert "OpBitReverse" not in harness.listing(text)
    assert "OpBitReverse" in harness.listing(text, extensions=["SPV_KHR_bit_instructions"])


def test_builtins_on_bfloats():
    values = np.array([0.0, -1.5, 4.0, 6.25, np.inf, np.nan], np.float32)
    ir = """
    declare bfloat @_Z16__spirv_ocl_fabsDF16b(bfloat)
    declare bfloat @_Z15__spirv_ocl_nant(i16)
    declare i1 @_Z13__spirv_IsInfDF16b(bfloat)
    define internal void @row(PTR %in, PTR %out) {
      %x = load bfloat, PTR %in
      %size = call bfloat @_Z16__spirv_ocl_fabsDF16b(bfloat %x)
      %nan = call bfloat @_Z15__spirv_ocl_nant(i16 0)
      %infinite = call i1 @_Z13__spirv_IsInfDF16b(bfloat %x)
      %unordered = fcmp uno bfloat %x, 0.0
      %first = select i1 %unordered, bfloat 7.0, bfloat %size
      %r = select i1 %infinite, bfloat %nan, bfloat %first
      store bfloat %r, PTR %out
      ret void
    }"""
    out = harness.written(ir, (values.view(np.uint32) >> 16).astype(np.uint16), 2)
    found = (out.view(np.uint16).astype(np.uint32) << 16).view(np.float32).ravel()
    np.testing.assert_array_equal(found, [0, 1.5, 4, 6.25, np.nan, 7])


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("negation", ["fneg T %p", "fmul T %p, -1.0"])
def test_products_stay_apart_from_sums(flavour, negation):
    """Fused, x * x - y would keep the bit that rounding the product loses."""
    case = f"T: %p = fmul T %x, %x; %n = {negation}; %r = fadd T %n, %y"
    cases_agree("float", [case], float_rows(np.float32, [1 + 2**-12, 1 + 2**-11]), flavour)
    mark = "ContractionOff" if flavour == "kernel" else "NoContraction"
    for flags, is_marked in (("", True), (" contract", False)):
        text = harness.program(
            "float", [case.replace("fadd", "fadd" + flags).replace("fmul", "fmul" + flags)]
        )
        assert (mark in harness.listing(harness.module(text, flavour))) == is_marked
