"""A builder that evaluates what is constant, drops what changes nothing, and repeats nothing."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from spv2llvm.compiled import mypyc_attr
from spv2llvm.ir import constants, op
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import NUMBERS, Float, Number, from_bits, is_literal, number, signed
from spv2llvm.ir.instructions import Compare, ExtractValue, InsertElement, InsertValue, Shuffle
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Block, Inst, Module, Value

LONGEST_CHAIN = 32  # of insertions. A longer one is left to LLVM, to keep the time linear.
LARGEST_COPIED = 256  # members of a constant that an insertion is folded into


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


Rule = Callable[[Any, Any], Any]
UNSIGNED: dict[Opcode, Rule] = {
    op.ADD: operator.add, op.SUB: operator.sub, op.MUL: operator.mul, op.AND: operator.and_,
    op.OR: operator.or_, op.XOR: operator.xor, op.UDIV: operator.floordiv, op.UREM: operator.mod,
    op.SHL: operator.lshift, op.LSHR: operator.rshift,
}  # fmt: skip
SIGNED: dict[Opcode, Rule] = {
    op.SDIV: _quotient, op.SREM: lambda a, b: a - (b * _quotient(a, b)), op.ASHR: operator.rshift,
}  # fmt: skip
REAL: dict[Opcode, Rule] = {
    op.FADD: operator.add, op.FSUB: operator.sub, op.FMUL: operator.mul, op.FREM: math.fmod,
    op.FDIV: lambda a, b: a / b if b else a * math.copysign(math.inf, b),
}  # fmt: skip
ORDERS: dict[str, Rule] = {
    name: getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]
}
RIGHT_IDENTITY = dict.fromkeys((op.ADD, op.SUB, op.OR, op.XOR, *op.SHIFTS), 0)
RIGHT_IDENTITY |= dict.fromkeys((op.MUL, op.UDIV, op.SDIV), 1)
EXACT_IN_A_DOUBLE = 1 << 53


def _compared(inst: Compare, type: Type, left: Number, right: Number) -> Value | None:
    sense, order = inst.predicate[0], ORDERS.get(inst.predicate[-2:])
    if not order:
        return None
    if isinstance(left, Float) and isinstance(right, Float):
        a, b = left.real, right.real
        return number(type, sense == "u" if math.isnan(a) or math.isnan(b) else order(a, b))
    pair = (signed(left), signed(right)) if sense == "s" else (left.bits, right.bits)
    return number(type, order(*pair))


def _evaluate(inst: Inst, type: Type, first: Number, last: Number) -> Value | None:
    """An operation on scalar numbers; None where it has no defined result."""
    opcode = inst.opcode
    if opcode in op.SHIFTS and last.bits >= type.width:
        return None
    if opcode in UNSIGNED:
        return from_bits(type, UNSIGNED[opcode](first.bits, last.bits))
    if opcode in SIGNED:
        return from_bits(type, SIGNED[opcode](signed(first), signed(last)))
    if isinstance(inst, Compare):
        return _compared(inst, type, first, last)
    if opcode in (op.TRUNC, op.ZEXT, op.BITCAST):
        return from_bits(type, first.bits)
    if opcode is op.FNEG:
        return from_bits(type, first.bits ^ (1 << (type.width - 1)))
    if opcode is op.SEXT or (opcode is op.SITOFP and abs(signed(first)) < EXACT_IN_A_DOUBLE):
        return number(type, signed(first))
    if opcode is op.UITOFP and first.bits < EXACT_IN_A_DOUBLE:
        return number(type, first.bits)
    if isinstance(first, Float) and isinstance(last, Float):
        if opcode in REAL:
            return number(type, REAL[opcode](first.real, last.real))
        if opcode in (op.FPEXT, op.FPTRUNC, op.FPTOSI, op.FPTOUI):
            return number(type, first.real)
    return None


def _identity(opcode: Opcode, type: Type, left: Value, right: Value) -> Value | None:
    """For such as `x + 0`, `x & 0` and `x | x`."""
    known, ones = right.known, (1 << type.scalar.width) - 1
    if left is right and (opcode is op.AND or opcode is op.OR):
        return left
    if known is None:
        return None
    if known == (ones if opcode is op.AND else RIGHT_IDENTITY.get(opcode)):
        return left
    if (known == 0 and opcode in (op.MUL, op.AND)) or (known == ones and opcode is op.OR):
        return right
    return constants.zero(type) if known == 1 and opcode is op.UREM else None


def _inserted_at(inst: Value, operands: Sequence[Value]) -> int | None:
    """Which member an insertion replaces, if it is a known one of the outermost value."""
    if isinstance(inst, InsertValue):
        return inst.indices[0] if len(inst.indices) == 1 else None
    return operands[2].known if isinstance(inst, InsertElement) else None


def _extracted(value: Value, index: int) -> Value | None:
    for _ in range(LONGEST_CHAIN):
        if is_literal(value):
            return constants.part(value, index) if index < value.type.size else None
        at = _inserted_at(value, value.operands)
        if at is None:
            break
        if at == index:
            return value.operands[1]
        value = value.operands[0]
    return None


def simplify(inst: Inst, type: Type, operands: Sequence[Value]) -> Value | None:
    """A constant or an existing value that equals the instruction's operation on these operands."""
    if not operands:
        return None
    opcode, first, last = inst.opcode, operands[0], operands[-1]
    if opcode in op.BINARY:
        if found := _identity(opcode, type, first, last):
            return found
    elif opcode is op.SELECT:
        if first.known is not None or operands[1] is last:
            return operands[1] if first.known else last
    elif opcode is op.EXTRACTELEMENT and last.known is not None:
        return _extracted(first, last.known)
    elif opcode is op.GEP:
        return first if first.type is type and all(v.known == 0 for v in operands[1:]) else None
    elif opcode is op.TRUNC or opcode is op.BITCAST:
        undone = (op.BITCAST,) if opcode is op.BITCAST else (op.ZEXT, op.SEXT)
        if first.opcode in undone and first.operands[0].type is type:
            return first.operands[0]
    elif isinstance(inst, ExtractValue) and len(inst.indices) == 1:
        return _extracted(first, inst.indices[0])
    elif isinstance(inst, Shuffle) and first.type is type and inst.mask == tuple(range(type.lanes)):
        return first
    return _constant(inst, type, operands) if first.is_constant else None


def _constant(inst: Inst, type: Type, operands: Sequence[Value]) -> Value | None:
    first = operands[0]
    numbers = [value for value in operands if isinstance(value, NUMBERS)]
    if type.width and len(numbers) == len(operands):
        try:
            return _evaluate(inst, type, numbers[0], numbers[-1])
        except (ArithmeticError, ValueError):  # a division by zero, or a NaN as an integer
            return None
    if not is_literal(first) or not all(value.is_constant for value in operands):
        return None
    if isinstance(inst, (InsertValue, InsertElement)):
        at = _inserted_at(inst, operands)
        if at is None or at >= type.size or type.size > LARGEST_COPIED:
            return None
        members = constants.parts(first)
        members[at] = operands[1]
        return constants.Aggregate(type, members)
    if inst.opcode is op.BITCAST and first.known == (1 << first.type.scalar.width) - 1:
        return number(type, -1) if type.scalar.kind == "int" else None
    if not all(is_literal(value) and value.type.lanes for value in operands):
        return None
    columns = [constants.parts(value) for value in operands]
    if isinstance(inst, Shuffle):
        lanes = [*columns[0], *columns[1], constants.Poison(type.element)]
        return constants.Aggregate(type, [lanes[at] for at in inst.mask])
    if inst.opcode in op.LANEWISE and type.lanes == first.type.lanes:
        results = [simplify(inst, type.element, row) for row in zip(*columns)]
        if all(results):
            return constants.Aggregate(type, [result for result in results if result])
    return None


@mypyc_attr(allow_interpreted_subclasses=True)
class FoldingBuilder(Builder):
    """Folds constants, and makes each pure instruction once in a block."""

    def __init__(self, module: Module, block: Block | None = None) -> None:
        self.made: dict[tuple[Hashable, ...], Value] = {}
        super().__init__(module, block)

    def move(self, block: Block) -> None:
        super().move(block)
        self.made = {}

    def pure(self, inst: Inst) -> Value:
        operands = inst.operands
        if inst.opcode in op.COMMUTATIVE and operands[0].is_constant:
            operands.reverse()
        found = simplify(inst, inst.type, operands)
        if found:
            return found
        key = (inst.opcode, inst.type, inst.immediate, inst.flags, *operands)
        found = self.made.get(key)
        if not found:
            found = self.made[key] = self.emit(inst)
        return found
