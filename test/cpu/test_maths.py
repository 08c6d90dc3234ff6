"""OpenCL.std and GLSL.std.450 against NumPy in a wider type, within the specifications' bounds."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from cpu.build import HALF, TARGETS, cl, shader

WIDE = np.longdouble
PI = np.arccos(WIDE(-1))
TYPES = {"half": np.float16, "float": np.float32, "double": np.float64}


def half_turns(x):
    """The sine of pi times x, reduced exactly."""
    nearest = np.round(x)
    return np.sin((x - nearest) * PI) * (1 - 2 * np.abs(np.fmod(nearest, 2)))


def exponent_of(x):
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(abs(x)))


def gamma(x):
    try:
        return math.gamma(x) if x else math.copysign(math.inf, x)
    except OverflowError:
        return math.copysign(math.inf, x)


def fused(x, y):
    try:
        return float(Fraction(x) * (Fraction(y) - 1))
    except OverflowError:
        return x * y - x


def by_python(function):
    def one(*values):
        try:
            return function(*values)
        except ValueError:
            return math.nan

    return lambda *arrays: np.array([one(*map(float, row)) for row in zip(*arrays)], WIDE)


# The call, its model, and OpenCL's bound in units of the last place.
OPENCL = {
    "exp(x)": (np.exp, 3), "exp2(x)": (np.exp2, 3), "exp10(x)": (lambda x: WIDE(10) ** x, 3),
    "expm1(x)": (np.expm1, 3), "log(x)": (np.log, 3), "log2(x)": (np.log2, 3),
    "log10(x)": (np.log10, 3), "log1p(x)": (np.log1p, 2), "sin(x)": (np.sin, 4),
    "cos(x)": (np.cos, 4), "tan(x)": (np.tan, 5), "sinpi(x)": (half_turns, 4),
    "cospi(x)": (lambda x: half_turns(0.5 - np.abs(np.fmod(x, 2))), 4),
    "asin(x)": (np.arcsin, 4), "acos(x)": (np.arccos, 4), "atan(x)": (np.arctan, 5),
    "sinh(x)": (np.sinh, 4), "cosh(x)": (np.cosh, 4), "tanh(x)": (np.tanh, 5),
    "asinh(x)": (np.arcsinh, 4), "acosh(x)": (np.arccosh, 4), "atanh(x)": (np.arctanh, 5),
    "cbrt(x)": (np.cbrt, 2), "sqrt(x)": (np.sqrt, 0.501), "rsqrt(x)": (lambda x: 1 / np.sqrt(x), 2),
    "erf(x)": (by_python(math.erf), 16), "erfc(x)": (by_python(math.erfc), 16),
    "floor(x)": (np.floor, 0), "ceil(x)": (np.ceil, 0), "rint(x)": (np.rint, 0),
    "round(x)": (lambda x: np.trunc(x) + np.trunc(2 * np.modf(x)[0]), 0),
    "pow(x, y)": (np.power, 16), "atan2(x, y)": (np.arctan2, 6), "hypot(x, y)": (np.hypot, 4),
    "fmod(x, y)": (np.fmod, 0), "remainder(x, y)": (by_python(math.remainder), 0),
    "tgamma(x)": (by_python(gamma), 16), "asinpi(x)": (lambda x: np.arcsin(x) / PI, 5),
    "acospi(x)": (lambda x: np.arccos(x) / PI, 5), "atanpi(x)": (lambda x: np.arctan(x) / PI, 5),
    "pown(x, -7)": (lambda x: x**-7, 16), "rootn(x, 3)": (np.cbrt, 16),
    "ldexp(x, -20)": (lambda x: np.ldexp(x, -20), 0.5),
    "atan2pi(x, y)": (lambda x, y: np.arctan2(x, y) / PI, 6),
    "fdim(x, y)": (lambda x, y: np.where(x <= y, 0, x - y), 0.501),
    "logb(x)": (exponent_of, 0),
    "fmin(x, y)": (np.fmin, 0), "copysign(x, y)": (np.copysign, 0),
    "fma(x, y, -x)": (by_python(fused), 0.51),
}  # fmt: skip


def samples(dtype):
    """Special values against each other, any bits at all, and everyday sizes."""
    rng, about = np.random.default_rng(1), np.finfo(dtype)
    special = [
        0,
        0.5,
        1,
        2,
        3,
        2.5,
        np.inf,
        np.nan,
        about.max,
        about.tiny,
        about.smallest_subnormal,
    ]
    special = np.array(special + [-each for each in special], dtype)
    columns = []
    for pairs in np.meshgrid(special, special):
        bits = np.frombuffer(rng.bytes(1500 * about.bits // 8), dtype)
        usual = rng.normal(0, 1, 3000) * 10.0 ** rng.integers(-1, 3, 3000)
        columns.append(
            np.concatenate([pairs.ravel(), bits[~np.isnan(bits)][:1400], usual.astype(dtype)])
        )
    return columns


def errors(found, exact):
    """In units of the last place. Infinity counts as the number after the largest."""
    about = np.finfo(found.dtype)
    top = WIDE(2) ** about.maxexp
    ours, theirs = found.astype(WIDE).clip(-top, top), exact.clip(-top, top)
    exponent = np.frexp(np.maximum(np.abs(theirs), about.tiny))[1].clip(max=about.maxexp)
    distance = np.abs(ours - theirs) / np.ldexp(WIDE(1), exponent - about.nmant - 1)
    same = (ours == theirs) | np.isnan(ours) & np.isnan(theirs)
    return np.where(same, 0, np.nan_to_num(distance, nan=np.inf))


def check(table, results, x, y):
    failures = {}
    with np.errstate(all="ignore"):
        for (call, (model, bound)), found in zip(table.items(), results):
            exact = model(*(each.astype(WIDE) for each in ((x, y) if ", y" in call else (x,))))
            error = errors(found, exact)
            at = error.argmax()
            if error[at] > bound:
                failures[call] = (
                    f"{error[at]} ulp at {x[at]!r}, {y[at]!r}: {found[at]}, {exact[at]}"
                )
    assert not failures


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("type", TYPES)
def test_opencl_functions(type, target):
    body = "".join(f"out[{at} * n + i] = {call};" for at, call in enumerate(OPENCL))
    source = f"""kernel void k(global {type} *out, global {type} *xs, global {type} *ys, int n) {{
        int i = get_global_id(0); {type} x = xs[i], y = ys[i]; {body} }}"""
    x, y = samples(TYPES[type])
    results = np.zeros((len(OPENCL), x.size), x.dtype)
    cl(HALF + source, target=TARGETS[target])(results, x, y, x.size, global_size=x.size)
    check(OPENCL, results, x, y)


GLSL = {
    "inversesqrt(abs(x))": lambda x, y: abs(x) ** -0.5,
    "pow(abs(x), y)": lambda x, y: abs(x) ** y,
    "mod(x, y)": lambda x, y: x % y,
    "fract(x)": lambda x, y: x % 1,
    "radians(x) + degrees(y)": lambda x, y: np.radians(x) + np.degrees(y),
    "mix(x, y, 0.25)": lambda x, y: 0.75 * x + 0.25 * y,
    "smoothstep(-1, 1, x)": lambda x, y: np.polyval([-2, 3, 0, 0], (x / 2 + 0.5).clip(0, 1)),
    "length(vec3(x, y, 1))": lambda x, y: np.sqrt(x * x + y * y + 1),
    "normalize(vec2(x, y)).y": lambda x, y: y / np.hypot(x, y),
    "cross(vec3(x, y, 1), vec3(2, 3, x)).y": lambda x, y: 2 - x * x,
    "reflect(vec2(x, y), vec2(0.6, 0.8)).x": lambda x, y: x - 1.2 * (0.6 * x + 0.8 * y),
    "determinant(mat2(x, y, 1, 2))": lambda x, y: 2 * x - y,
    "inverse(mat3(9, x, 0, y, 9, 0, 0, 0, 2))[0][1]": lambda x, y: -x / (81 - x * y),
    "unpackHalf2x16(packHalf2x16(vec2(x, y))).y": lambda x, y: y.astype(np.float16),
    "unpackSnorm4x8(packSnorm4x8(vec4(x))).z": lambda x, y: np.round(x.clip(-1, 1) * 127) / 127,
    "ldexp(x, int(y))": lambda x, y: np.ldexp(x, y.astype(int)),
}


def test_glsl_functions():
    body = "".join(f"r[i][{at}] = {call};" for at, call in enumerate(GLSL))
    k = shader(f"""layout(local_size_x = 50) in; layout(binding = 0) buffer A {{ vec2 given[]; }};
        layout(binding = 1) buffer B {{ float r[][{len(GLSL)}]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; float x = given[i].x, y = given[i].y;
        {body} }}""")
    given = np.random.default_rng(2).uniform(-3, 3, (500, 2)).astype(np.float32)
    results = np.zeros((500, len(GLSL)), np.float32)
    k(bindings={"given": given, "r": results}, groups=10)
    for (call, model), found in zip(GLSL.items(), results.T):
        np.testing.assert_allclose(found, model(*given.T.astype(float)), 1e-5, 2e-6, err_msg=call)


# From Python's integers, and a function that saturates.
INTEGER = {
    "add_sat(x, y)": lambda x, y, bits, fit: fit(x + y),
    "sub_sat(x, y)": lambda x, y, bits, fit: fit(x - y),
    "mad_sat(x, y, x)": lambda x, y, bits, fit: fit(x * y + x),
    "mul_hi(x, y)": lambda x, y, bits, fit: x * y >> bits,
    "hadd(x, y)": lambda x, y, bits, fit: x + y >> 1,
    "rhadd(x, y)": lambda x, y, bits, fit: x + y + 1 >> 1,
    "abs_diff(x, y)": lambda x, y, bits, fit: abs(x - y),
    "clz(x)": lambda x, y, bits, fit: bits - (x % 2**bits).bit_length(),
    "ctz(x)": lambda x, y, bits, fit: (x & -x or 2**bits).bit_length() - 1,
    "rotate(x, y)": lambda x, y, bits, fit: x % 2**bits * (2**bits + 1) << y % bits >> bits,
    "convert_T_sat((double)(x >> 12) * 8192.5)": lambda x, y, bits, fit: fit(
        int((x >> 12) * 8192.5)
    ),
    "convert_T_sat((long)(y >> 1) * 2)": lambda x, y, bits, fit: fit(
        (y // 2 * 2 + 2**63) % 2**64 - 2**63
    ),
}


@pytest.mark.parametrize(
    ("type", "dtype"),
    {"char": "i1", "uchar": "u1", "short": "i2", "uint": "u4", "long": "i8", "ulong": "u8"}.items(),
)
def test_opencl_integer_functions(type, dtype):
    body = "".join(f"*out++ = {call.replace('_T', '_' + type)};" for call in INTEGER)
    k = cl(f"""kernel void k(global {type} *out, global {type}2 *given) {{
        int i = get_global_id(0); {type} x = given[i].x, y = given[i].y;
        out += {len(INTEGER)} * i; {body} }}""")
    about = np.iinfo(dtype)
    given = np.random.default_rng(0).integers(about.min, about.max, (200, 2), dtype)
    given[:25] = list(itertools.product([0, 1, about.min, about.min + 1, about.max], repeat=2))
    out = np.zeros((200, len(INTEGER)), dtype.replace("i", "u"))
    k(out, given, global_size=200)
    for (call, model), found in zip(INTEGER.items(), out.T):
        exact = [
            model(*pair, about.bits, lambda n: min(max(n, about.min), about.max))
            for pair in given.tolist()
        ]
        assert found.tolist() == [each % 2**about.bits for each in exact], call
