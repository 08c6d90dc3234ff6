"""What LLVM's intrinsics mean, where both the JIT and the writer have to spell it out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import cast

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.constants import MetadataArgument
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Predicate
from spv2llvm.ir.values import Value

# They tell the optimiser or a profiler something, and compute nothing.
HINTS = (
    "assume", "lifetime.start", "lifetime.end", "invariant.start", "invariant.end", "donothing",
    "sideeffect", "fake.use", "experimental.noalias.scope.decl", "var.annotation", "prefetch",
    "instrprof.increment", "instrprof.increment.step", "instrprof.value.profile", "pseudoprobe",
    "stacksave", "stackrestore", "codeview.annotation", "reloc.none", "pcmarker",
)  # fmt: skip
PASS_THROUGH = (
    "expect", "expect.with.probability", "ptr.annotation", "annotation", "ssa.copy",
    "launder.invariant.group", "strip.invariant.group", "arithmetic.fence", "threadlocal.address",
    "preserve.static.offset",
)  # fmt: skip
MASKED = tuple(
    f"masked.{name}"
    for name in ("load", "gather", "expandload", "store", "scatter", "compressstore")
)
# They name a rounding direction, or say that floating-point exceptions are observed.
CONSTRAINED = ("fptrunc.round", *(f"experimental.constrained.{name}" for name in (
    "fadd", "fsub", "fmul", "fdiv", "frem", "fma", "fmuladd", "fcmp", "fcmps", "fpext", "fptrunc",
    "fptosi", "fptoui", "sitofp", "uitofp", "sqrt", "pow", "powi", "ldexp", "sin", "cos", "tan",
    "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "log", "log2", "log10",
    "rint", "nearbyint", "lrint", "llrint", "ceil", "floor", "round", "roundeven", "trunc",
    "lround", "llround", "maxnum", "minnum", "maximum", "minimum",
)))  # fmt: skip
DIRECTIONS = {
    "tonearest": "", "dynamic": "", "towardzero": "rtz", "upward": "rtp", "downward": "rtn",
}  # fmt: skip
DIRECTED_RINT = {"rtz": "trunc", "rtp": "ceil", "rtn": "floor"}
# The error that OpenCL allows each `llvm.fpbuiltin`, in units in the last place.
# 0 is for correct rounding.
OPENCL_ERRORS = {
    name: error
    for error, names in {
        0: "fadd fsub fmul frem ldexp",
        2: "log1p rsqrt",
        2.5: "fdiv",
        3: "exp exp2 exp10 expm1 log log2 log10 sqrt",
        4: "sin cos sincos sinh cosh asin acos asinh acosh hypot",
        5: "tan tanh atan atanh",
        6: "atan2",
        16: "pow erf erfc",
    }.items()
    for name in names.split()
}
TRAPS = ("trap", "debugtrap", "ubsantrap")
TRAP_MARKER = "spv2llvm.trap"  # the empty function whose call stands for a trap in SPIR-V

# The step of each `vector.reduce.*`: an instruction, or else an intrinsic.
REDUCTIONS = {
    **{name: name for name in ("add", "mul", "and", "or", "xor", "fadd", "fmul")},
    **{name: "llvm." + name for name in ("smin", "smax", "umin", "umax")},
    "fmin": "llvm.minnum", "fmax": "llvm.maxnum",
    "fminimum": "llvm.minimum", "fmaximum": "llvm.maximum",
}  # fmt: skip
SUFFIXES = re.compile(r"(\.(v\d+)?(i|b?f|p)\d+)+$")


def base_name(symbol: str) -> str:
    """`llvm.fabs` for `llvm.fabs.v4f32`."""
    return SUFFIXES.sub("", symbol)


def constraints(name: str, operands: Sequence[Value]) -> tuple[str, str, Predicate | None]:
    """Of one of the `CONSTRAINED`: the plain operation, its rounding, and any predicate.

    The rounding is empty if it is to nearest; only a conversion may have another. No device raises
    floating-point exceptions, so what the call says about those does not matter.
    """
    operation = "fptrunc" if name == "fptrunc.round" else name.rpartition(".")[2]
    notes = [each.text.split('"')[1] for each in operands if isinstance(each, MetadataArgument)]
    direction = next((note[6:] for note in notes if note.startswith("round.")), "dynamic")
    rounding = DIRECTIONS.get(direction)
    if rounding and operation in ("rint", "nearbyint"):
        return DIRECTED_RINT[rounding], "", None
    if rounding is None or (rounding and operation not in ("fptrunc", "sitofp", "uitofp")):
        raise UnsupportedError(f"{operation} that rounds {direction} is not handled")
    return (
        operation,
        rounding,
        cast("Predicate", notes[0]) if operation.startswith("fcmp") else None,
    )


def combine(reduction: str, x: Expr, y: Expr) -> Expr:
    step = REDUCTIONS[reduction]
    return (
        x.call(step[5:], y)
        if step.startswith("llvm.")
        else Expr(x.b, x.b.binary(op.BY_NAME[step], x.value, y.value))
    )


def overflowing(name: str, x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Such as `sadd`: the wrapped result, and whether it wrapped."""
    signed = name[0] == "s"
    if name.endswith("add"):
        return x + y, (((x + y) ^ x) & ((x + y) ^ y)) < 0 if signed else (x + y).below(x)
    if name.endswith("sub"):
        return x - y, ((x ^ y) & ((x - y) ^ x)) < 0 if signed else x.below(y)
    wide = types.integer(2 * x.width)
    high = (x.to(wide, signed) * y.to(wide, signed)).lshr(x.width).to(x.type.scalar)
    return x * y, high.ne((x * y) >> (x.width - 1) if signed else 0)
