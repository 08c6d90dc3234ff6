"""Plain arithmetic, where the reader has made a call of it."""

from __future__ import annotations

from spv2llvm.cpu.library.registry import Call, formulas, lanewise
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.values import CONTRACT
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
