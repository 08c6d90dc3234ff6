"""Integers and vectors of shapes that SPIR-V lacks."""

import numpy as np
import pytest
import writer_harness as harness
from writer_harness import FLAVOURS, SLOT, cases_agree, integer_rows, random_rows

PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
# A divisor that is neither 0 nor -1.
DIVISOR = "%n = add T %y, 1; %bad = icmp ule T %n, 1; %d = select i1 %bad, T 1, T %y"


def arithmetic(width):
    amount = f"%n = and T %y, {(1 << (width.bit_length() - 1)) - 1}"
    return [
        *(f"T: %r = {op} T %x, %y" for op in ("add", "sub", "mul", "and", "or", "xor")),
        *(f"T: {amount}; %r = {op} T %x, %n" for op in ("shl", "lshr", "ashr")),
        *(f"T: %r = {op} T %x, {width - 1}" for op in ("shl", "lshr", "ashr")),
        *(f"i1: %s = add T %x, %z; %r = icmp {test} T %s, %y" for test in PREDICATES),
        *(f"i{width + 37}: %r = {op} T %x to i{width + 37}" for op in ("zext", "sext")),
        "T: %c = icmp slt T %z, 0; %r = select i1 %c, T %x, T %y",
    ]


DIVISIONS = [f"T: {DIVISOR}; %r = {op} T %x, %d" for op in ("udiv", "urem", "sdiv", "srem")]
TO_FLOAT = [f"{t}: %r = {s}itofp T %x to {t}" for s in "su" for t in ("float", "double")]


@pytest.mark.parametrize(
    ("width", "flavour"),
    [(2, "kernel"), (24, "kernel"), (33, "kernel"), (7, "shader"), (33, "shader")],
)
def test_odd_widths(width, flavour):
    cases = [*arithmetic(width), *DIVISIONS, *TO_FLOAT, "i1: %r = trunc T %x to i1"]
    cases_agree(f"i{width}", cases, integer_rows(width), flavour)


@pytest.mark.parametrize(("width", "flavour"), [(65, "shader"), (128, "kernel"), (200, "kernel")])
def test_wide_integers(width, flavour):
    cases = [*arithmetic(width), "i33: %r = trunc T %x to i33"]
    cases_agree(f"i{width}", cases, integer_rows(width), flavour)


def test_wide_division_and_conversion():
    """Against Python's integers: for these, LLVM's own code calls a library."""
    rows = integer_rows(128)
    cases = [
        *DIVISIONS,
        *TO_FLOAT[1::2],
        "T: %f = sitofp T %x to double; %h = fmul double %f, 0.5; %r = fptosi double %h to T",
    ]
    out = harness.written(harness.program("i128", cases), rows, SLOT * len(cases))
    for row, results in zip(rows, out.reshape(len(rows), -1, SLOT)):
        x, y, sx, sy = (
            int.from_bytes(row[at : at + 16], "little", signed=signed)
            for signed in (False, True)
            for at in (0, SLOT)
        )
        y, sy = (1, 1) if sy in (0, -1) else (y, sy)
        quotient = abs(sx) // abs(sy) * (1 if (sx < 0) == (sy < 0) else -1)
        expected = [x // y, x % y, quotient, sx - quotient * sy, int(float(sx) / 2)]
        found = [int.from_bytes(results[at, :16], "little") for at in (0, 1, 2, 3, 6)]
        assert found == [each % (1 << 128) for each in expected]
        assert results[4:6].view(np.float64)[:, 0].tolist() == [float(sx), float(x)]


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_bools(flavour):
    cases = [
        *(f"T: %r = {op} T %x, %y" for op in ("add", "sub", "mul", "and", "or", "xor")),
        *(f"T: %r = icmp {test} T %x, %y" for test in PREDICATES),
        *(f"{t}: %r = {op} T %x to {t}" for op in ("zext", "sext") for t in ("i8", "i32", "i70")),
        *(f"T: %r = call T @llvm.{op}(T %x, T %y)" for op in ("smin", "umax", "sadd.sat")),
        *TO_FLOAT,
        "T: %r = udiv T %x, true",
        "T: %r = select T %z, T %x, T %y",
        "i32: %c = xor T %x, %y; %r = zext T %c to i32",
        "T: %w = zext T %x to i32; %n = add i32 %w, 2; %r = trunc i32 %n to T",
        "i8: %p = alloca T; store T %x, ptr %p; %b = load T, ptr %p; %r = sext T %b to i8",
    ]
    cases_agree("i1", cases, integer_rows(1), flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_switch_on_odd_widths(flavour):
    def switch(width, first, second):
        return f"""i32: %s = trunc T %x to i{width}
            switch i{width} %s, label %other [
              i{width} {first}, label %a  i{width} {second}, label %b]
            a: br label %end
            b: br label %end
            other: br label %end
            end: %r = phi i32 [1, %a], [2, %b], [3, %other]"""

    cases = [switch(1, 0, 1), *(switch(width, -1, 2) for width in (3, 24, 33, 64, 100))]
    cases_agree("i128", cases, integer_rows(128), flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_odd_stores_touch_only_their_bytes(flavour):
    moves = [
        f"""%a{at} = getelementptr i8, PTR %in, i32 {at}
        %v{at} = load {type}, PTR %a{at}, align 1
        %p{at} = getelementptr i8, PTR %out, i32 {at}
        store {type} %v{at}, PTR %p{at}, align 1"""
        for type, at in [("i24", 1), ("i40", 5), ("i56", 11), ("i72", 19), ("<5 x i8>", 30)]
    ]
    ir = "define internal void @row(PTR %in, PTR %out) {\n" + "\n".join(moves) + "\nret void }"
    harness.agree(ir, random_rows(), flavour=flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_bool_vectors_as_integers(flavour):
    signs = "%c = icmp slt T %x, %y"
    cases = [
        f"i4: {signs}; %r = bitcast <4 x i1> %c to i4",
        f"T: {signs}; %r = sext <4 x i1> %c to T",
        f"T: {signs}; %d = icmp ult T %x, %z; %s = add <4 x i1> %c, %d; %r = zext <4 x i1> %s to T",
        "T: %e = extractelement T %x, i32 0; %n = trunc i32 %e to i4; "
        "%c = bitcast i4 %n to <4 x i1>; %r = select <4 x i1> %c, T %y, T %z",
        *(
            f"i1: {signs}; %r = call i1 @llvm.vector.reduce.{op}(<4 x i1> %c)"
            for op in ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")
        ),
    ]
    cases_agree("<4 x i32>", cases, random_rows(64, 3 * SLOT), flavour)


@pytest.mark.parametrize(
    ("lanes", "flavour"), [(1, "kernel"), (5, "kernel"), (16, "kernel"), (8, "shader")]
)
def test_vector_lengths(lanes, flavour):
    index = f"%e = extractelement T %z, i32 0; %i = urem i16 %e, {lanes}"
    mask = f"<3 x i32> <i32 {2 * lanes - 1}, i32 0, i32 {lanes}>"
    halves, whole = f"<{2 * lanes} x i8>", f"i{16 * lanes}"
    cases = [
        "T: %r = mul T %x, %y",
        f"T: %c = icmp sgt T %x, %y; %r = select <{lanes} x i1> %c, T %x, T %z",
        f"i16: {index}; %r = extractelement T %x, i16 %i",
        f"T: {index}; %r = insertelement T %x, i16 %e, i16 %i",
        f"i48: %s = shufflevector T %x, T %y, {mask}; %r = bitcast <3 x i16> %s to i48",
        f"T: %b = bitcast T %x to {halves}; %s = add {halves} %b, %b; "
        f"%r = bitcast {halves} %s to T",
        f"{whole}: %r = bitcast T %x to {whole}",
        "T: %r = call T @llvm.smax(T %x, T %y)",
        "i16: %r = call i16 @llvm.vector.reduce.add(T %x)",
    ]
    cases_agree(f"<{lanes} x i16>", cases, random_rows(16, 3 * SLOT), flavour)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_freeze_gives_one_value(flavour):
    ir = """define internal void @row(PTR %in, PTR %out) {
      %a = freeze i32 undef
      %v = freeze <2 x i32> <i32 7, i32 poison>
      %b = extractelement <2 x i32> %v, i32 1
      %c = extractelement <2 x i32> %v, i32 0
      %none = sub i32 %a, %a
      %also = xor i32 %b, %b
      %both = or i32 %none, %also
      %r = add i32 %both, %c
      store i32 %r, PTR %out
      ret void
    }"""
    assert "OpUndef" not in harness.listing(harness.module(ir, flavour))
    assert (harness.written(ir, random_rows(), 4, flavour).view(np.int32) == 7).all()


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_bfloat_to_a_wide_integer_and_back(flavour):
    ir = """define internal void @row(PTR %in, PTR %out) {
      %x = load bfloat, PTR %in
      %wide = fptosi bfloat %x to i128
      store i128 %wide, PTR %out
      %back = sitofp i128 %wide to bfloat
      %after = getelementptr i8, PTR %out, i32 16
      store bfloat %back, PTR %after
      ret void
    }"""
    values = [200, -3, 0, 5 << 90]
    bits = np.array(values, np.float32).view(np.uint32) >> 16
    out = harness.written(ir, bits[:, None], 20, flavour)
    assert [int.from_bytes(row[:16].tobytes(), "little", signed=True) for row in out] == values
    assert out.view(np.uint16)[:, 8].tolist() == bits.tolist()
