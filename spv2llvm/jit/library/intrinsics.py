"""LLVM's intrinsics, as clang and the optimiser leave them."""

from __future__ import annotations

from functools import reduce

from spv2llvm.jit.library.conversions import convert
from spv2llvm.jit.library.registry import Call, Vector, formulas, lanewise, whole
from spv2llvm.llvm import constants, types
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.intrinsics import HINTS, PASS_THROUGH, REDUCTIONS, combine, overflowing


@lanewise(
    "llvm. fabs sqrt floor ceil trunc round roundeven copysign fma fmuladd minnum maxnum minimum "
    "maximum minimumnum maximumnum canonicalize smin smax umin umax ctpop bitreverse bswap "
    "fshl fshr sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat"
)
def itself(call: Call, x: Expr, *others: Expr) -> Expr:
    return x.call(call.name.removeprefix("llvm."), *others)


formulas({
    "llvm.abs": lambda x, _: abs(x),
    "llvm.ctlz": lambda x, _: x.count_zeros("ctlz"),
    "llvm.cttz": lambda x, _: x.count_zeros("cttz"),
})  # fmt: skip


@lanewise("llvm.is.fpclass")
def float_class(call: Call, x: Expr, classes: Expr) -> Expr:
    return Expr(x.b, x.b.intrinsic("is.fpclass", [x.value, classes.value], types.I1))


@lanewise("llvm. scmp ucmp")
def three_way(call: Call, x: Expr, y: Expr) -> Expr:
    above, below = (x > y, x < y) if call.name == "llvm.scmp" else (x.above(y), x.below(y))
    return above.to(call.type.scalar) - below.to(call.type.scalar)


@lanewise("llvm. lround llround lrint llrint")
def round_to_integer(call: Call, x: Expr) -> Expr:
    return convert(x.call("round" if "round" in call.name else "roundeven"), call.type.scalar, True)


@whole("llvm. " + " ".join(f"{s}{op}.with.overflow" for s in "su" for op in ("add", "sub", "mul")))
def with_overflow(call: Call, x: Vector, y: Vector) -> Vector:
    pairs = [overflowing(call.name.split(".")[1], left, right) for left, right in zip(x, y)]
    return [pair[0] for pair in pairs] + [pair[1] for pair in pairs]


@whole("llvm.vector.reduce. " + " ".join(REDUCTIONS))
def reduction(call: Call, *arguments: Vector) -> Expr:
    name = call.name.rpartition(".")[2]
    return reduce(lambda x, y: combine(name, x, y), [lane for each in arguments for lane in each])


@whole("llvm. " + " ".join(HINTS))
def hint(call: Call, *arguments: Vector) -> Vector:
    return [] if call.type is types.VOID else [Expr(call.flat.b, constants.zero(types.PTR))]


@whole("llvm. " + " ".join(PASS_THROUGH))
def first_argument(call: Call, value: Vector, *_: Vector) -> Vector:
    return value


@whole("llvm.is.constant")
def is_constant(call: Call, value: Vector) -> Expr:
    return call.flat.number(types.I1, all(lane.value.is_constant for lane in value))


@whole("AbortKHR llvm. trap debugtrap ubsantrap")
def trap(call: Call, *_: Vector) -> None:
    call.flat.fault(f"executed {call.name}")
