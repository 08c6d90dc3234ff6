"""Makes the choices that LLVM would otherwise make about float results.

What LLVM fuses depends on what it has unrolled and hoisted, and so on how hard it was asked to try.
This pass sees the same code every time, so all the forms of a kernel give the same bits.
"""

from __future__ import annotations

from collections import Counter

from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.forms.unit import SCALAR, Unit
from spv2llvm.ir import op
from spv2llvm.ir.constants import Float
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import FLOAT
from spv2llvm.ir.values import Inst, Value

EXTREMES = {"llvm.minnum": Expr.min, "llvm.maxnum": Expr.max}


def _multiply_add(x: Expr, y: Expr, z: Expr, has_fma: bool) -> Expr:
    """The product of two 16-bit floats is exact in a float, so those need round only their sum."""
    if x.width == 16:
        return _multiply_add(x.to(FLOAT), y.to(FLOAT), z.to(FLOAT), has_fma).to(x.type)
    return x.call("fma", y, z) if has_fma else (x * y) + z


def _fused(b: FoldingBuilder, inst: Inst, products: set[Value], has_fma: bool) -> Expr | None:
    """For a sum or a difference, if one of its operands is among the products."""
    left, right = (Expr(b, each) for each in inst.operands)
    subtracts = inst.opcode is op.FSUB
    if left.value in products:
        x, y = (Expr(b, each) for each in left.value.operands)
        return _multiply_add(x, y, -right if subtracts else right, has_fma)
    if right.value in products:
        x, y = (Expr(b, each) for each in right.value.operands)
        return _multiply_add(-x if subtracts else x, y, left, has_fma)
    return None


def _extreme(name: str, x: Expr, y: Expr) -> Expr:
    """Of two zeros, LLVM's own may give either."""
    x, y = (y, x) if x.value.is_constant else (x, y)
    found = EXTREMES[name](x, y)
    is_number = isinstance(y.value, Float) and y.value.real == y.value.real
    return found if is_number else y.is_nan.select(x, found)


@as_pass("settle-floats", SCALAR)
def settle_floats(unit: Unit) -> None:
    """Fuses the multiplies and adds that may be fused, and forbids LLVM to fuse any others."""
    kernel, changes = unit.kernel, dict[Value, Value]()
    has_fma = kernel.target.has_fma
    uses = Counter(operand for inst in kernel.function.each() for operand in inst.operands)
    for block in kernel.function.blocks:
        original, block.instructions = block.instructions, []
        b, products = FoldingBuilder(kernel.module, block), set[Value]()
        for inst in original:
            name, found = called(inst), None
            if "contract" in inst.flags:
                inst.flags = ()
                if inst.opcode is op.FMUL and uses[inst] == 1:
                    products.add(inst)
                elif inst.opcode in (op.FADD, op.FSUB):
                    found = _fused(b, inst, products, has_fma)
            if name == "llvm.fmuladd":
                x, y, z = (Expr(b, each) for each in inst.operands)
                found = _multiply_add(x, y, z, has_fma)
            elif name in EXTREMES:
                found = _extreme(name, *(Expr(b, each) for each in inst.operands))
            if found:
                changes[inst] = found.value
            else:
                b.out.append(inst)
    ssa.replace(kernel.function, changes)
    ssa.remove_dead(kernel.function)
    kernel.invalidate()
