"""The transcendental functions of OpenCL.std and GLSL.std.450, from the elementary ones.

A float's rarer functions are computed in double where that is cheap, as a plain formula is then
accurate enough. Otherwise they come from the back end's `libm`, as do those of a double.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import DOUBLE, FLOAT, I32
from spv2llvm.library.emitter import Emitter
from spv2llvm.library.maths import elementary
from spv2llvm.library.maths.elementary import atan2, exp, log, sincos, sincos_pi
from spv2llvm.library.maths.floats import INF, NAN, is_finite, two_results, with_sign
from spv2llvm.library.maths.libm import special
from spv2llvm.library.maths.series import coefficients
from spv2llvm.library.registry import Call, Vector, lanewise, whole, widened

BITS = 28  # enough for a float


def _tanh(kernel: Emitter, x: Expr) -> Expr:
    if x.type is DOUBLE:
        return kernel.libm("tanh", [x])
    far = 1 - 2 / (exp(kernel, abs(x) * 2) + 1)
    return with_sign((abs(x) < 0.625).select(elementary.odd_series("tanh", x), far), x)


def _is_odd(y: Expr) -> Expr:
    return y.call("trunc").eq(y) & (y * 0.5).call("trunc").ne(y * 0.5)


def _magnitude_power(kernel: Emitter, x: Expr, y: Expr, is_root: bool = False) -> Expr:
    """|x| to the power of y, or of 1 / y. y may be an integer."""
    if not kernel.has_cheap_doubles:
        return kernel.libm("rootn" if is_root else "pow" if y.is_float else "pown", [abs(x), y])
    y = 1 / y.to(DOUBLE) if is_root else y.to(DOUBLE)
    if x.type is DOUBLE:
        return kernel.libm("pow", [abs(x), y])
    return exp(kernel, y * log(kernel, abs(x).to(DOUBLE), "2", BITS + 4), "2", BITS).to(FLOAT)


def _pow(kernel: Emitter, x: Expr, y: Expr) -> Expr:
    is_one = y.eq(0) | abs(x).eq(1) & (~y.is_nan | (x > 0))
    power = is_one.select(1, _magnitude_power(kernel, x, y))
    power = _is_odd(y).select(with_sign(power, x), power)
    return ((x < 0) & is_finite(x) & y.call("trunc").ne(y)).select(NAN, power)


def _pown(kernel: Emitter, x: Expr, n: Expr) -> Expr:
    power = (n.eq(0) | abs(x).eq(1)).select(1, _magnitude_power(kernel, x, n))
    return (n & 1).ne(0).select(with_sign(power, x), power)


def _powr(kernel: Emitter, x: Expr, y: Expr) -> Expr:
    undefined = ~(x >= 0) | y.is_nan | y.eq(0) & (x.eq(0) | x.eq(INF)) | x.eq(1) & ~is_finite(y)
    return undefined.select(NAN, _magnitude_power(kernel, x, y))


def _rootn(kernel: Emitter, x: Expr, n: Expr) -> Expr:
    root = _magnitude_power(kernel, x, n, is_root=True)
    if x.type is DOUBLE and kernel.has_cheap_doubles:  # mend what rounding 1 / n lost
        count = n.to(DOUBLE)
        lost = (-1 / count).call("fma", count, 1) / count * log(kernel, abs(x))
        root = (is_finite(lost) & is_finite(root)).select(root.fma(lost, root), root)
    odd = (n & 1).ne(0)
    return (n.eq(0) | (x < 0) & ~odd).select(NAN, odd.select(with_sign(root, x), root))


def _cbrt(kernel: Emitter, x: Expr) -> Expr:
    if x.type is FLOAT or not kernel.has_cheap_doubles:
        return with_sign(_magnitude_power(kernel, x, kernel.number(I32, 3), is_root=True), x)
    root = kernel.libm("cbrt", [x])  # which may be 4 ULP off, so one Newton step follows
    step = (x / (root * root) - root) / 3
    return is_finite(step).select(root + step, root)


def _tan(sine: Expr, cosine: Expr) -> Expr:
    return sine / cosine


def _sinh(kernel: Emitter, x: Expr) -> Expr:
    grown = elementary.expm1(kernel, abs(x).lift(100).min(abs(x)), BITS)
    return with_sign((grown + grown / (grown + 1)) * 0.5, x)


def _cosh(kernel: Emitter, x: Expr) -> Expr:
    grown = exp(kernel, x, "e", BITS)
    return (grown + 1 / grown) * 0.5


def _asinh(kernel: Emitter, x: Expr) -> Expr:
    far = log(kernel, abs(x) + x.fma(x, 1).call("sqrt"), "e", BITS)
    return (abs(x) < 2.0**-14).select(x, with_sign(far, x))


def _acosh(kernel: Emitter, x: Expr) -> Expr:
    return (x >= 1).select(log(kernel, x + x.fma(x, -1).call("sqrt"), "e", BITS), NAN)


def _atanh(kernel: Emitter, x: Expr) -> Expr:
    return with_sign(elementary.log1p(kernel, 2 * abs(x) / (1 - abs(x)), BITS) * 0.5, x)


def _erf(kernel: Emitter, x: Expr) -> Expr:
    return (abs(x) > 4).select(
        with_sign(x.lift(1), x), x * (x * x).polynomial(coefficients("erf", BITS))
    )


def _hypot(kernel: Emitter, x: Expr, y: Expr) -> Expr:
    return (abs(x).eq(INF) | abs(y).eq(INF)).select(INF, x.fma(x, y * y).call("sqrt"))


def _tgamma(kernel: Emitter, x: Expr) -> Expr:
    """Windows's C library is not exact enough for a double."""
    return special.tgamma(x) if x.type is DOUBLE else kernel.libm("tgamma", [x])


def _cosine_of(sine: Expr) -> Expr:
    return ((1 - sine) * (1 + sine)).call("sqrt")


Function = Callable[..., Expr]
IN_DOUBLE: dict[str, Function | None] = {
    "asin": lambda _, x: atan2(x, _cosine_of(x), BITS),
    "acos": lambda _, x: atan2(_cosine_of(x), x, BITS),
    "sinh": _sinh,
    "cosh": _cosh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "expm1": lambda kernel, x: elementary.expm1(kernel, x, BITS),
    "log1p": lambda kernel, x: elementary.log1p(kernel, x, BITS),
    "erf": _erf,
    "hypot": _hypot,
    "erfc": None,
    "lgamma": None,
}


def _in_double(name: str) -> Function:
    def function(kernel: Emitter, *arguments: Expr) -> Expr:
        formula = IN_DOUBLE[name]
        if arguments[0].type is DOUBLE or not (formula and kernel.has_cheap_doubles):
            return kernel.libm(name, arguments)
        return formula(kernel, *(each.to(DOUBLE) for each in arguments)).to(FLOAT)

    return function


FUNCTIONS: dict[str, Function] = {
    **{name: _in_double(name) for name in IN_DOUBLE},
    "exp": exp,
    "exp2": lambda kernel, x: exp(kernel, x, "2"),
    "exp10": lambda kernel, x: exp(kernel, x, "10"),
    "log": log,
    "log2": lambda kernel, x: log(kernel, x, "2"),
    "log10": lambda kernel, x: log(kernel, x, "10"),
    "sin": lambda kernel, x: sincos(kernel, x)[0],
    "cos": lambda kernel, x: sincos(kernel, x)[1],
    "tan": lambda kernel, x: _tan(*sincos(kernel, x)),
    "sinpi": lambda _, x: sincos_pi(x)[0],
    "cospi": lambda _, x: sincos_pi(x)[1],
    "tanpi": lambda _, x: _tan(*sincos_pi(x)),
    "atan": lambda _, x: atan2(x, x.lift(1)),
    "atan2": lambda _, y, x: atan2(y, x),
    "tanh": _tanh,
    "tgamma": _tgamma,
    "pow": _pow,
    "pown": _pown,
    "powr": _powr,
    "rootn": _rootn,
    "cbrt": _cbrt,
    "rsqrt": elementary.rsqrt,
}
for _name in ("asin", "acos", "atan", "atan2"):
    FUNCTIONS[_name + "pi"] = lambda *arguments, name=_name: FUNCTIONS[name](*arguments) / math.pi

FAST = ["cos", "exp", "exp2", "exp10", "log", "log2", "log10", "rsqrt", "sin", "tan"]
GLSL = [
    "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh",
    "Atan2", "Exp", "Log", "Exp2", "Log2",
]  # fmt: skip
LLVM = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "pow", "exp",
    "exp2", "exp10", "log", "log2", "log10",
]  # fmt: skip
ALIASES = {
    **{f"ocl_{name}": name for name in FUNCTIONS},
    **{f"ocl_{kind}_{name}": name for kind in ("half", "native") for name in FAST},
    **{f"glsl_{name}": name.lower() for name in GLSL},
    **{f"llvm.{name}": name for name in LLVM},
    "glsl_InverseSqrt": "rsqrt",
    "llvm.powi": "pown",
}


@lanewise(" ".join(ALIASES), widen=True)
def transcendental(call: Call, *arguments: Expr) -> Expr:
    return FUNCTIONS[ALIASES[call.name]](call.kernel, *arguments)


@lanewise("glsl_Pow ocl_ half_powr native_powr", widen=True)
def loose_power(call: Call, x: Expr, y: Expr) -> Expr:
    return exp(call.kernel, y * log(call.kernel, x, "2"), "2")


@whole("ocl_sincos llvm.sincos")
def sine_and_cosine(call: Call, x: Vector, pointer: Vector | None = None) -> Vector:
    pairs = [sincos(call.kernel, widened(lane)) for lane in x]
    return two_results(call, [(s.to(x[0].type), c.to(x[0].type)) for s, c in pairs], pointer)


@whole("ocl_lgamma_r")
def log_gamma_and_sign(call: Call, x: Vector, pointer: Vector) -> Vector:
    def sign(lane: Expr) -> Expr:
        floor = lane.call("floor")
        is_pole = (lane <= 0) & floor.eq(lane)
        return is_pole.select(
            0, ((lane < 0) & _is_odd(floor)).select(-1, call.kernel.number(I32, 1))
        )

    pairs = [(call.kernel.libm("lgamma", [lane]), sign(lane)) for lane in x]
    return two_results(call, pairs, pointer)
