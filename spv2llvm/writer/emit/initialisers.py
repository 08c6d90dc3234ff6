"""Constants, including those that are computed from addresses or spec constants."""

from __future__ import annotations

from spv2llvm.ir import constants
from spv2llvm.ir.constants import Aggregate, Bytes, Expression
from spv2llvm.ir.values import Value, Variable
from spv2llvm.writer.emit import arithmetic
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.emit.symbols import Used


class ConstantCode(Code):
    """Emits each instruction as an OpSpecConstantOp, for an initialiser."""

    handlers = arithmetic.HANDLERS

    def op(self, name: str, type: int, *operands: int) -> int:
        return self.symbols.spec_operation(name, type, *operands)


def _evaluate(code: Code, value: Value) -> None:
    if isinstance(value, Expression) and value not in code.ids:
        for operand in value.operands:
            _evaluate(code, operand)
        code.ids[value] = code.expression(value, value.inst)


def stored(code: Code, value: Value, used: Used) -> int:
    """`code` emits OpSpecConstantOps. A composite that holds one is itself a spec constant."""
    code.used = used
    if not isinstance(value, (Aggregate, Bytes)):
        _evaluate(code, value)
        return code.value(value)
    parts = [stored(code, constants.part(value, at), used) for at in range(value.type.size)]
    is_spec = not code.symbols.spec_constants.isdisjoint(parts) or any(
        isinstance(each, Variable) for each in value.operands
    )
    name = "SpecConstantComposite" if is_spec else "ConstantComposite"
    id = code.out.composite(name, code.out.type(value.type), parts)
    code.symbols.spec_constants.update([id] * is_spec)
    return id
