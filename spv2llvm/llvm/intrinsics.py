"""What LLVM's intrinsics mean, where both the JIT and the writer have to spell it out."""

from __future__ import annotations

import re

from spv2llvm.llvm import types
from spv2llvm.llvm.expr import Expr

# They tell the optimiser or a profiler something, and compute nothing.
HINTS = (
    "assume", "lifetime.start", "lifetime.end", "invariant.start", "invariant.end", "donothing",
    "sideeffect", "fake.use", "experimental.noalias.scope.decl", "var.annotation", "prefetch",
    "instrprof.increment", "instrprof.increment.step", "instrprof.value.profile", "pseudoprobe",
    "stacksave", "stackrestore",
)  # fmt: skip
PASS_THROUGH = (
    "expect", "expect.with.probability", "ptr.annotation", "annotation", "ssa.copy",
    "launder.invariant.group", "strip.invariant.group", "arithmetic.fence", "threadlocal.address",
)  # fmt: skip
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


def combine(reduction: str, x: Expr, y: Expr) -> Expr:
    step = REDUCTIONS[reduction]
    return (
        x.call(step[5:], y)
        if step.startswith("llvm.")
        else Expr(x.b, x.b.binary(step, x.value, y.value))
    )


def overflowing(name: str, x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Such as `sadd`: the wrapped result, and whether it wrapped."""
    signed = name[0] == "s"
    if name.endswith("add"):
        return x + y, (x + y ^ x) & (x + y ^ y) < 0 if signed else (x + y).below(x)
    if name.endswith("sub"):
        return x - y, (x ^ y) & (x - y ^ x) < 0 if signed else x.below(y)
    wide = types.integer(2 * x.width)
    high = (x.to(wide, signed) * y.to(wide, signed)).lshr(x.width).to(x.type.scalar)
    return x * y, high.ne(x * y >> x.width - 1 if signed else 0)
