"""Constants, including those that are computed from addresses or spec constants."""

from __future__ import annotations

from spv2llvm.ir import constants
from spv2llvm.ir.constants import NUMBERS, Aggregate, Bytes, Expression, Zero
from spv2llvm.ir.instructions import Gep
from spv2llvm.ir.types import I1, I8
from spv2llvm.ir.values import Value, Variable
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import split_words
from spv2llvm.writer.emit.code import HANDLERS, OPCODES, Code
from spv2llvm.writer.emit.output import Output


class ConstantCode(Code):
    """Emits each instruction as an OpSpecConstantOp, for an initialiser."""

    def op(self, name: str, type: int, *operands: int) -> int:
        id = self.out.once("declarations", "SpecConstantOp", [OPCODES[name], *operands], [type])
        self.symbols.spec_constants.add(id)
        self.out.needs.need(OP.by_name[name], f"Op{name}")
        return id

    def _evaluate(self, value: Value) -> None:
        if isinstance(value, Expression) and value not in self.ids:
            inst = value.inst
            for operand in inst.operands:
                self._evaluate(operand)
            if isinstance(inst, Gep) and not self.symbols.kinds.is_storable(inst.source):
                distance = self.out.layouts.data.steps(inst.source, inst.operands[1:])[0]
                inst = Gep(I8, inst.operands[0], [constants.i32(distance)])
            self.ids[value] = HANDLERS[inst.opcode](self, inst) or 0
            if inst in self.places:
                self.places[value] = self.places[inst]

    def stored(self, value: Value, used: dict[Value, None]) -> int:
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


def literal(out: Output, value: Value) -> int:
    """A number, or what fills a whole type."""
    type = out.type(value.type)
    if value.type is I1 and value.known is not None:
        return out.once(
            "declarations", "ConstantTrue" if value.known else "ConstantFalse", [], [type]
        )
    if isinstance(value, NUMBERS):
        return out.once(
            "declarations", "Constant", split_words(value.bits, value.type.width), [type]
        )
    has_null = value.type.kind != "target" or not any(
        word in value.type.name for word in ("Image", "Sampler", "Pipe")
    )
    return out.once(
        "declarations",
        "ConstantNull" if isinstance(value, Zero) and has_null else "Undef",
        [],
        [type],
    )
