"""Applies DenormFlushToZero and RoundingModeRTZ around the library's functions.

The CPU's own mode is left alone. It would not tell one width from another, LLVM would fold
constants without it, and the library's maths needs the default one.
"""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.cpu.library import towards_zero
from spv2llvm.cpu.library.registry import FUNCTIONS, Call
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import FLOAT, HALF
from spv2llvm.library.conversions import to_float
from spv2llvm.library.maths.floats import least_normal, with_sign
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.facts import Fact

# They compute on floats. Any other instruction only moves them, or looks at their bits.
AFFECTED = Fact(
    r"F(Add|Sub|Mul|Div|Rem|Negate|Convert|Ord\w+|Unord\w+|Dot\w+)|Dot|Convert(FTo.|.ToF)",
    r"Group\w*F(Add|Mul|Min|Max)\w*|DPd\w+|Fwidth\w*|amd_FM\w+|glsl_(?!\w+Double2x32)\w+",
    r"ocl_(?!v(load|store)|shuffle|(bit)?select|printf|nan)\w+",
    r"llvm\.(a?(sin|cos|tan)|exp(2|10)?$|log|pow|sqrt|fabs|fma|(min|max)(num|imum)|canonicalize).*",
    r"llvm\.(floor|ceil|trunc|l*(round|rint)|nearbyint|ldexp|frexp|modf|fptrunc).*",
    r"llvm\.(.*reduce\.f|experimental\.constrained).*",
)


def _flushed(call: Call, x: Expr) -> Expr:
    if x.type not in call.kernel.program.flushed:
        return x
    return (abs(x) < least_normal(x)).select(with_sign(x.lift(0), x), x)


def _packed_half(call: Call, x: Expr) -> Expr:
    """A float that PackHalf2x16 has no need to round."""
    rounding = "rtz" if HALF in call.kernel.program.truncated else ""
    return _flushed(call, to_float(x, HALF, rounding)).to(FLOAT)


def _unpacked_half(call: Call, x: Expr) -> Expr:
    """Vulkan flushes it if floats are flushed, though it is a normal float."""
    program = call.kernel.program
    if HALF in program.preserved or program.flushed.isdisjoint((HALF, FLOAT)):
        return x
    return (abs(x) < least_normal(x.to(HALF))).select(with_sign(x.lift(0), x), x)


def run(call: Call, arguments: Sequence[Vector]) -> Vector:
    """In the place of a library function that is `AFFECTED`."""
    function = FUNCTIONS[call.name]
    arguments = [[_flushed(call, lane) for lane in each] for each in arguments]
    if call.type.scalar in call.kernel.program.truncated and not call.rounding:
        if "constrained" in call.name:
            raise UnsupportedError(f"{call.name} with RoundingModeRTZ cannot be run")
        function, call.rounding = towards_zero.FUNCTIONS.get(call.name, function), "rtz"
    if call.name == "glsl_PackHalf2x16":
        arguments = [[_packed_half(call, lane) for lane in arguments[0]]]
    result = function(call, *arguments)
    lanes = [result] if isinstance(result, Expr) else result or ()
    if call.name == "glsl_UnpackHalf2x16":
        return [_unpacked_half(call, lane) for lane in lanes]
    return [_flushed(call, lane) for lane in lanes]
