"""The least and the greatest value that an integer can have, read as unsigned."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.cpu.forms.kernel import Analysis, ScalarKernel
from spv2llvm.cpu.forms.scalar import Operation, operation
from spv2llvm.ir import op
from spv2llvm.ir.values import Value

Range = tuple[int, int]


class Ranges(Analysis):
    """These hold on every path, so they never rely on `nuw` and its kin."""

    def __init__(self, kernel: ScalarKernel) -> None:
        super().__init__(kernel)
        self.inputs = kernel.inputs
        self.found: dict[Value, Range] = {}

    def most(self, value: Value) -> int:
        return self.of(value)[1]

    def of(self, value: Value, depth: int = 24) -> Range:
        if value.known is not None:
            return value.known, value.known
        if value not in self.found:
            top = (1 << value.type.width) - 1
            low, high = self._derive(value, top, depth - 1) if depth else (0, top)
            self.found[value] = (low, high) if 0 <= low <= high <= top else (0, top)
        return self.found[value]

    def _derive(self, value: Value, top: int, depth: int) -> Range:
        name = operation(value)
        if value in self.inputs:
            return 0, self.inputs[value].most or top
        if name is op.SELECT or (name is op.PHI and len(value.operands) == 1):
            choices = [self.of(each, depth) for each in value.operands[-2:]]
            return min(low for low, _ in choices), max(high for _, high in choices)
        if name in (op.ZEXT, op.TRUNC, op.FREEZE, op.SEXT):
            source = value.operands[0]
            low, high = self.of(source, depth)
            return (0, top) if name is op.SEXT and high >> (source.type.width - 1) else (low, high)
        if name not in RULES:
            return 0, top
        (a, b), (c, d) = (self.of(each, depth) for each in value.operands)
        if name in SIGNED and max(b, d) > top >> 1:
            return 0, top
        return (0, top) if name is op.SHL and d >= value.type.width else RULES[name](a, b, c, d)


def _spread(a: int, b: int, c: int, d: int) -> Range:
    return 0, min((1 << max(b, d).bit_length()) - 1, b + d)


RULES: dict[Operation, Callable[[int, int, int, int], Range]] = {
    op.ADD: lambda a, b, c, d: (a + c, b + d),
    op.SUB: lambda a, b, c, d: (a - d, b - c),
    op.MUL: lambda a, b, c, d: (a * c, b * d),
    op.SHL: lambda a, b, c, d: (a << c, b << d),
    op.AND: lambda a, b, c, d: (0, min(b, d)),
    op.OR: _spread,
    op.XOR: _spread,
    **dict.fromkeys((op.LSHR, op.ASHR), lambda a, b, c, d: (0, b >> min(c, 4096))),
    **dict.fromkeys((op.UDIV, op.SDIV), lambda a, b, c, d: (0, b // max(c, 1))),
    **dict.fromkeys(op.REMAINDERS, lambda a, b, c, d: (0, min(b, max(d - 1, 0)))),
    **dict.fromkeys(("llvm.umin", "llvm.smin"), lambda a, b, c, d: (min(a, c), min(b, d))),
    **dict.fromkeys(("llvm.umax", "llvm.smax"), lambda a, b, c, d: (max(a, c), max(b, d))),
}
SIGNED = {op.ASHR, op.SDIV, op.SREM, "llvm.smin", "llvm.smax"}
