"""Plain arithmetic, where the reader has made a call of it."""

from __future__ import annotations

from spv2llvm.ir.expr import Expr
from spv2llvm.ir.values import CONTRACT
from spv2llvm.library import small_floats
from spv2llvm.library.registry import Call, Vector, formulas, lanewise, whole, widened
from spv2llvm.mapping import opcodes

formulas({
    "SNegate FNegate": Expr.__neg__,
    "IAdd": Expr.__add__,
    "ISub": Expr.__sub__,
    "IMul": Expr.__mul__,
    "SDiv": lambda x, y: x / y.safe_divisor(x, signed=True),
    "UDiv": lambda x, y: x.udiv(y.safe_divisor(x, signed=False)),
})  # fmt: skip


@lanewise("FAdd FSub FMul FDiv")
def float_binary(call: Call, x: Expr, y: Expr) -> Expr:
    flags = CONTRACT if "contract" in call.inst.flags or "fast" in call.inst.flags else ()
    return Expr(x.b, x.b.binary(opcodes.FLOAT_BINARY[call.name], x.value, y.value, flags))


@lanewise("FRem")
def remainder(call: Call, x: Expr, y: Expr) -> Expr:
    return call.kernel.libm("fmod", [x, y])


@lanewise(" ".join(opcodes.FLOAT_TESTS.values()))
def float_comparison(call: Call, x: Expr, y: Expr) -> Expr:
    return Expr(x.b, x.b.compare(opcodes.FLOAT_COMPARES[call.name], x.value, y.value))


@whole("FDot2MixAcc32VALVE FDot2MixAcc16VALVE FDot4MixAcc32VALVE")
def mixed_dot(call: Call, left: Vector, right: Vector, accumulator: Vector) -> Expr:
    """Adds each product in turn, as floats, and rounds to a narrower result once."""
    call.require(len(left) == len(right) == int(call.name[4]), "has other lanes than its name says")
    total, sides = widened(accumulator[0]), [left, right]
    for at, encoding in enumerate(call.sources[:2]):
        sides[at] = [small_floats.decode(lane, encoding) for lane in sides[at]]
    for x, y in zip(*sides):
        total = x.to(total.type).fma(y.to(total.type), total)
    return total.to(call.type.scalar)
