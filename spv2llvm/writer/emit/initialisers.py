"""Constants, including those that are computed from addresses or spec constants."""

from __future__ import annotations

from spv2llvm.ir import constants
from spv2llvm.ir.constants import Aggregate, Bytes, Expression
from spv2llvm.ir.values import Inst, Value, Variable
from spv2llvm.writer.emit import arithmetic
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.emit.symbols import Used


class ConstantCode(Code):
    """Emits each instruction as an OpSpecConstantOp, for an initialiser."""

    handlers = arithmetic.HANDLERS

    def op(self, name: str, type: int, *operands: int) -> int:
        return self.symbols.spec_operation(name, type, *operands)

    def _evaluated(self, value: Expression, inst: Inst) -> int:
        return self.handlers[inst.opcode](self, inst) or 0

    def _evaluate(self, value: Value) -> None:
        if isinstance(value, Expression) and value not in self.ids:
            for operand in value.operands:
                self._evaluate(operand)
            self.ids[value] = self._evaluated(value, value.inst)

    def stored(self, value: Value, used: Used) -> int:
        """A composite that holds an operation is itself a spec constant."""
        self.used = used
        if not isinstance(value, (Aggregate, Bytes)):
            self._evaluate(value)
            return self.value(value)
        parts = [self.stored(constants.part(value, at), used) for at in range(value.type.size)]
        is_spec = not self.symbols.spec_constants.isdisjoint(parts) or any(
            isinstance(each, Variable) for each in value.operands
        )
        id = self.out.composite(
            "SpecConstantComposite" if is_spec else "ConstantComposite",
            self.out.type(value.type),
            parts,
        )
        self.symbols.spec_constants.update([id] * is_spec)
        return id
