"""Arithmetic that rounds towards zero, on a CPU that rounds to nearest.

Each function takes the nearest result, finds the sign of its error exactly, and steps back if it is
too far from zero. A fused multiply-add keeps the sign of an error that is too small for a float.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from spv2llvm.cpu.library.registry import Call
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import DOUBLE, FLOAT, HALF, I32
from spv2llvm.library.conversions import to_float
from spv2llvm.library.maths import floats
from spv2llvm.library.registry import Library, Vector

# These take the place of the library's functions of the same names.
FUNCTIONS = Library()


def _stepped(nearest: Expr, is_too_large: Expr) -> Expr:
    return is_too_large.select(nearest.bits - 1, nearest.bits).view(nearest.type)


def _is_negative(x: Expr) -> Expr:
    """Minus zero is, and no NaN."""
    return (x.bits < 0) & ~x.is_nan


def _halves_as_floats(function: Callable[..., Expr]) -> Callable[..., Expr]:
    """To round towards zero twice is the same as once."""

    def on_any(*row: Expr) -> Expr:
        if row[0].type is not HALF:
            return function(*row)
        return to_float(function(*(each.to(FLOAT) for each in row)), HALF, "rtz")

    return on_any


@_halves_as_floats
def add(x: Expr, y: Expr) -> Expr:
    total, is_ordered = x + y, abs(x) >= abs(y)
    error = is_ordered.select(y, x) - (total - is_ordered.select(x, y))
    return _stepped(total, (total < 0).select(error > 0, error < 0))


@_halves_as_floats
def multiply(x: Expr, y: Expr) -> Expr:
    product = x * y
    return _stepped(product, _is_negative(abs(x).call("fma", abs(y), -abs(product))))


@_halves_as_floats
def _divide(x: Expr, y: Expr) -> Expr:
    quotient = x / y
    return _stepped(quotient, _is_negative(abs(y).call("fma", -abs(quotient), abs(x))))


@_halves_as_floats
def _square_root(x: Expr) -> Expr:
    root = x.call("sqrt")
    return _stepped(root, _is_negative(root.call("fma", -root, abs(x))))


def _fused(x: Expr, y: Expr, addend: Expr) -> Expr:
    if x.type is DOUBLE:
        raise UnsupportedError("a fused multiply-add of doubles with RoundingModeRTZ cannot be run")
    exact_product = x.to(DOUBLE) * y.to(DOUBLE)
    return to_float(add(exact_product, addend.to(DOUBLE)), x.type, "rtz")


FUNCTIONS.formulas({
    "FAdd": add,
    "FSub": lambda x, y: add(x, -y),
    "FMul": multiply,
    "FDiv": _divide,
    "glsl_Sqrt ocl_sqrt llvm.sqrt": _square_root,
    "ocl_fma llvm.fma": _fused,
    "glsl_Fma ocl_mad llvm.fmuladd": lambda x, y, addend: add(multiply(x, y), addend),
    "glsl_Fract": lambda x: add(x, -x.call("floor")),
})  # fmt: skip


@FUNCTIONS.whole("Dot")
def _dot(call: Call, x: Vector, y: Vector) -> Expr:
    return reduce(add, map(multiply, x, y))


@FUNCTIONS.lanewise("ocl_ldexp glsl_Ldexp llvm.ldexp")
def _ldexp(call: Call, x: Expr, exponent: Expr) -> Expr:
    exponent = exponent.to(I32) if exponent.width < 32 else exponent
    nearest = floats.ldexp(call, x, exponent)
    return _stepped(nearest, abs(floats.ldexp(call, nearest, -exponent)) > abs(x))
