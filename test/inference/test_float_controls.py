"""DenormFlushToZero and RoundingModeRTZ, against arithmetic on fractions."""

import operator
import re
from fractions import Fraction

import numpy as np
import pytest
import toolchain
from cpu.build import TARGETS, kernel, llvm
from inference.harness import glsl, round_trips, run
from numpy.testing import assert_array_equal

from spv2llvm import UnsupportedError

PRESERVE, FLUSH, TRUNCATE = (4464, 4459), (4465, 4460), (4468, 4463)  # a capability and a mode
TYPES = {"float16_t": np.float16, "float": np.float32, "double": np.float64}
COUNT = 512


def shader(modes, body, *buffers, before=""):
    """Each mode comes with its width. GLSL can give a mode only once."""
    start = "".join(
        f"spirv_execution_mode(capabilities = [{capability}], {mode}, {width});"
        for (capability, mode), width in modes.items()
    )
    return glsl(f"{start} {before} void main() {{ {body} }}", 1, *buffers)


def operands(dtype):
    """Three rows: any bits, numbers that nearly cancel, and each pair of the special ones."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    rows = rng.integers(0, 256, (3, COUNT * info.bits // 8), np.uint8).view(dtype)
    rows[:, 200:350] = rng.normal(size=(3, 150))
    rows[:, 350:400] = rng.normal(size=(3, 50)) * [[4 * info.tiny], [1], [info.tiny]]
    special = [0, -0.0, 1, -1, np.inf, np.nan, info.max, -info.max, info.smallest_subnormal, 0.75]
    rows[:2, :100] = np.reshape(np.meshgrid(special, special), (2, -1))
    return rows


def truncated(exact, dtype):
    info = np.finfo(dtype)
    size = min(abs(exact), Fraction(float(info.max)))
    found = dtype(float(size))
    found = np.nextafter(found, dtype(0)) if Fraction(float(found)) > size else found
    return -found if exact < 0 else found


def towards_zero(function, *rows):
    """NumPy has the answers that are exactly zero, or that come from infinities or a zero."""
    answer = function(*map(np.float64, rows)).astype(rows[0].dtype)
    for at in np.flatnonzero(np.isfinite(rows).all(0) & np.all(rows, 0)):
        if exact := function(*(Fraction(float(row[at])) for row in rows)):
            answer[at] = truncated(exact, answer.dtype.type)
    return answer


def flushed(x):
    return np.where(np.abs(x) < np.finfo(x.dtype).tiny, np.copysign(np.zeros_like(x), x), x)


def assert_same(found, answer):
    assert_array_equal(found, answer)
    assert_array_equal(np.signbit(found)[found == 0], np.signbit(answer)[found == 0])


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


ARITHMETIC = operator.add, operator.sub, operator.mul, operator.truediv


def arithmetic(modes, name):
    body = "".join(f"y[4 * ID + {at}] = a[ID] {sign} b[ID];" for at, sign in enumerate("+-*/"))
    return shader(modes, body, f"{name} a", f"{name} b", f"{name} y")


def results(binary, rows, count, target=None):
    y = np.zeros((COUNT, count), rows[0].dtype)
    bindings = {(0, at): each for at, each in enumerate([*rows, y])}
    kernel(binary, target)(bindings=bindings, groups=COUNT)
    return y.T


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", TYPES)
def test_arithmetic_towards_zero(name, target):
    a, b, _ = operands(TYPES[name])
    binary = arithmetic({TRUNCATE: 8 * a.itemsize}, name)
    answer = np.stack([towards_zero(each, a, b) for each in ARITHMETIC])
    assert_same(results(binary, [a, b], 4, TARGETS[target]), answer)


@pytest.mark.parametrize("name", TYPES)
def test_arithmetic_that_flushes(name):
    a, b, _ = operands(TYPES[name])
    answer = flushed(np.stack([each(flushed(a), flushed(b)) for each in ARITHMETIC]))
    assert_same(results(arithmetic({FLUSH: 8 * a.itemsize}, name), [a, b], 4), answer)


def test_both_modes_survive_a_round_trip():
    a, b, _ = operands(np.float32)
    answer = flushed(np.stack([towards_zero(each, flushed(a), flushed(b)) for each in ARITHMETIC]))
    for each in round_trips(arithmetic({FLUSH: 32, TRUNCATE: 32}, "float")):
        assert_same(results(each, [a, b], 4), answer)


def test_other_widths_keep_the_default():
    a, b, _ = operands(np.float32)
    binary = arithmetic({FLUSH: 16, TRUNCATE: 64}, "float")
    assert_same(results(binary, [a, b], 4), np.stack([each(a, b) for each in ARITHMETIC]))


@pytest.mark.parametrize("name", TYPES)
def test_functions_towards_zero(name):
    a, b, _ = operands(TYPES[name])
    body = """y[3 * ID] = ldexp(a[ID], ID % 2 == 0 ? -9 : 9);
    y[3 * ID + 1] = fract(a[ID]); y[3 * ID + 2] = sqrt(abs(a[ID]));"""
    binary = shader({TRUNCATE: 8 * a.itemsize}, body, f"{name} a", f"{name} y")
    scaled, fraction, root = results(binary, [a], 3)
    b[::2], b[1::2] = 2.0**-9, 2.0**9
    assert_same(scaled, towards_zero(operator.mul, a, b))
    assert_same(fraction, towards_zero(operator.sub, a, np.floor(a)))
    for at in np.flatnonzero(np.isfinite(a)):
        low, high = (
            Fraction(float(x)) for x in (root[at], np.nextafter(root[at], a.dtype.type("inf")))
        )
        assert low**2 <= abs(Fraction(float(a[at]))) < high**2


def with_mode(type, computation, mode, width):
    """A kernel in LLVM's own instructions, of `%x0`, `%x1` and `%x2`."""
    loads = "".join(
        f"%p{at} = getelementptr {type}, gptr %a{at}, i64 %id\n%x{at} = load {type}, gptr %p{at}\n"
        for at in range(3)
    )
    metadata = f"!spirv.ExecutionMode = !{{!0}}\n!0 = !{{ptr @k, i32 {mode[1]}, i32 {width}}}"
    body = f"{loads}%y = {computation}\nstore {type} %y, gptr %p0"
    return llvm(body, "ptr %a0, ptr %a1, ptr %a2", metadata)


@pytest.mark.parametrize("type, dtype", [("half", np.float16), ("float", np.float32)])
def test_a_fused_product_towards_zero(type, dtype):
    rows = operands(dtype)
    answer = towards_zero(lambda x, y, z: x * y + z, *rows)
    call = f"call {type} @llvm.fma({type} %x0, {type} %x1, {type} %x2)"
    with_mode(type, call, TRUNCATE, 8 * rows.itemsize)(*rows, global_size=COUNT)
    assert_same(rows[0], answer)


def test_a_fused_product_of_doubles_is_refused():
    call = "call double @llvm.fma(double %x0, double %x1, double %x2)"
    with pytest.raises(UnsupportedError, match="RoundingModeRTZ"):
        with_mode("double", call, TRUNCATE, 64)(*np.zeros((3, 1)), global_size=1)


def test_the_modes_apply_to_llvms_instructions():
    rows = operands(np.float32)
    answer = towards_zero(operator.mul, *rows[:2])
    with_mode("float", "fmul float %x0, %x1", TRUNCATE, 32)(*rows, global_size=COUNT)
    assert_same(rows[0], answer)


def test_conversions_to_halves():
    body = """y[3 * ID] = float16_t(a[ID]); y[3 * ID + 1] = float16_t(int(ID * 131));
    y[3 * ID + 2] = unpackFloat2x16(packHalf2x16(vec2(a[ID]))).y;"""
    a, whole = operands(np.float32)[0] * np.float32(1e-4), np.arange(COUNT) * 131
    near = [truncated(Fraction(float(x)), np.float16) if 0 < abs(x) < np.inf else x for x in a]
    near, whole = flushed(np.float16(near)), [truncated(int(x), np.float16) for x in whole]
    binary = shader({FLUSH: 16, TRUNCATE: 16}, body, "float a", "float16_t y")
    found = run(binary, a, np.zeros((COUNT, 3), np.float16), groups=COUNT)
    assert_same(found.T, np.stack([near, whole, near]))


KEPT = "x", "y[0] > 1 ? 1 : x", "uintBitsToFloat(floatBitsToUint(x))", "vec2(1, x).y"
LOST = (
    "-x", "abs(x)", "max(x, 0)", "sin(x)", "mod(x, 1)", "float(x > 0)", "float(double(x))",
    "exp2(y[0] - 130)", "dot(vec2(x), vec2(1))", "(mat2(1) * vec2(x)).x", "float(tiny)",
    "unpackHalf2x16(1 + uint(y[0])).x",
)  # fmt: skip


def test_what_flushes_and_what_does_not():
    body = "".join(f"y[{at + 1}] = {each};" for at, each in enumerate([*KEPT, *LOST]))
    before = "layout(constant_id = 0) const double tiny = 1e-40LF;"
    binary = shader({FLUSH: 32}, f"float x = a[0]; {body}", "float a", "float y", before=before)
    x, y = np.float32([1e-40]), np.zeros(1 + len(KEPT) + len(LOST), np.float32)
    for each in (binary, *round_trips(binary)):
        assert_array_equal(run(each, x, y)[1:], [x[0]] * len(KEPT) + [0] * len(LOST))


def test_an_unpacked_half_can_be_preserved():
    body = "y[0] = unpackHalf2x16(uint(y[0])).x;"
    assert run(shader({FLUSH: 32, PRESERVE: 16}, body, "float y"), np.float32([1])) == 2.0**-24


def test_a_bfloat_is_not_a_half():
    binary = shader({TRUNCATE: 16}, "y[0] = float(bfloat16_t(y[0]));", "float y")
    assert run(binary, np.float32([1.999])) == 2


def test_elements_of_a_cooperative_matrix():
    body = """coopmat<float, SUBGROUP, 1, 2, C> m;
    coopMatLoad(m, y, 0, 2, ROWS); coopMatStore(m * 0.3, y, 0, 2, ROWS);"""
    x = np.float32([2e-38, 3])
    answer = flushed(towards_zero(operator.mul, x, np.float32([0.3, 0.3])))
    assert_same(run(shader({FLUSH: 32, TRUNCATE: 32}, body, "float y"), x), answer)


def test_an_initialiser_that_the_mode_would_change_is_refused():
    before = "layout(constant_id = 0) const double tiny = 1e-40LF; float start = float(tiny);"
    text = toolchain.disassemble(shader({FLUSH: 32}, "y[0] = start;", "float y", before=before))
    store = re.search(r"OpStore %start (%\w+)", text)
    variable = re.search(r"%start = OpVariable .*", text)
    text = text.replace(store[0], "").replace(variable[0], "")
    text = text.replace("%main = OpFunction", f"{variable[0]} {store[1]}\n%main = OpFunction")
    with pytest.raises(UnsupportedError, match=r"start.* has an initialiser"):
        kernel(text)
