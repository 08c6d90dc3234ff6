"""How many of an integer's low bits are known to be zero."""

from __future__ import annotations

from spv2llvm.cpu.analysis.ranges import DEEPEST
from spv2llvm.cpu.forms.kernel import Analysis, ScalarKernel
from spv2llvm.cpu.forms.scalar import operation
from spv2llvm.ir import op
from spv2llvm.ir.values import Value

# The result of these has the zeros that all its operands have.
KEEPING = {
    op.ADD, op.SUB, op.OR, op.XOR, op.UREM, op.SREM, op.ZEXT, op.SEXT, op.TRUNC, op.FREEZE,
    "llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax", "llvm.usub.sat",
}  # fmt: skip


def trailing_zeros(number: int, width: int) -> int:
    return min((number & -number).bit_length() - 1, width) if number else width


class Alignment(Analysis):
    """Like `Ranges`, these hold on every path."""

    def __init__(self, kernel: ScalarKernel) -> None:
        super().__init__(kernel)
        self._found: dict[Value, int] = {}

    def zeros(self, value: Value, depth: int = DEEPEST) -> int:
        if value.known is not None:
            return trailing_zeros(value.known, value.type.width)
        if value not in self._found:
            self._found[value] = 0  # for a cycle that is no plain counter
            found = self._derive(value, depth - 1) if depth else 0
            self._found[value] = max(min(found, value.type.width), 0)
        return self._found[value]

    def _derive(self, value: Value, depth: int) -> int:
        name, operands = operation(value), value.operands
        if name in (op.PHI, op.SELECT):
            choices = list(operands[name is op.SELECT :])
            for at, choice in enumerate(choices):  # a counter has those of its start and its step
                if choice.opcode is op.ADD and value in choice.operands:
                    choices[at] = choice.operands[choice.operands[0] is value]
            return min(self.zeros(each, depth) for each in choices)
        if name in KEEPING:
            return min(self.zeros(each, depth) for each in operands)
        if name in (op.MUL, op.AND):
            both = [self.zeros(each, depth) for each in operands]
            return sum(both) if name is op.MUL else max(both)
        if name not in (*op.SHIFTS, op.UDIV, op.SDIV):
            return 0
        left, right = self.zeros(operands[0], depth), operands[1].known
        if name is op.SHL:
            return left + (right or 0)
        if name in op.SHIFTS:
            return 0 if right is None else left - right
        return left - (right.bit_length() - 1) if right and right.bit_count() == 1 else 0
