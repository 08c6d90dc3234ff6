"""A builder that evaluates what is constant, drops what changes nothing, and repeats nothing."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from spv2llvm.ir import constants
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import from_bits, is_literal, number, real, signed
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import BINARY, CASTS, Block, Module, Value


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


Rule = Callable[[Any, Any], Any]
UNSIGNED: dict[str, Rule] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_,
    "or": operator.or_, "xor": operator.xor, "udiv": operator.floordiv, "urem": operator.mod,
    "shl": operator.lshift, "lshr": operator.rshift,
}  # fmt: skip
SIGNED: dict[str, Rule] = {
    "sdiv": _quotient, "srem": lambda a, b: a - b * _quotient(a, b), "ashr": operator.rshift,
}  # fmt: skip
REAL: dict[str, Rule] = {
    "fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul, "frem": math.fmod,
    "fdiv": lambda a, b: a / b if b else a * math.copysign(math.inf, b),
}  # fmt: skip
ORDERS: dict[str, Rule] = {
    name: getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]
}
COMMUTATIVE = {"add", "mul", "and", "or", "xor"}
RIGHT_IDENTITY = dict.fromkeys(("add", "sub", "or", "xor", "shl", "lshr", "ashr"), 0)
RIGHT_IDENTITY |= dict.fromkeys(("mul", "udiv", "sdiv"), 1)
LANEWISE = BINARY | CASTS | {"icmp", "fcmp", "fneg", "select"}


def _evaluate(opname: str, type: Type, operands: list[Value], detail: Any) -> Value | None:
    """An operation on scalar numbers; None where it has no defined result."""
    first, last = operands[0], operands[-1]
    if opname in ("shl", "lshr", "ashr") and last.detail >= type.width:
        return None
    if opname in UNSIGNED:
        return from_bits(type, UNSIGNED[opname](first.detail, last.detail))
    if opname in SIGNED:
        return from_bits(type, SIGNED[opname](signed(first), signed(last)))
    if opname in REAL:
        return number(type, REAL[opname](real(first), real(last)))
    if opname == "icmp":
        read = signed if detail[0] == "s" else operator.attrgetter("detail")
        return number(type, ORDERS[detail[-2:]](read(first), read(last)))
    if opname == "fcmp" and detail[1:] in ORDERS:
        a, b = real(first), real(last)
        return number(type, detail[0] == "u" if a != a or b != b else ORDERS[detail[1:]](a, b))
    if opname in ("trunc", "zext", "bitcast", "fneg"):
        return from_bits(type, first.detail ^ (opname == "fneg") << type.width - 1)
    if opname == "sext" or (opname == "sitofp" and abs(signed(first)) < 1 << 53):
        return number(type, signed(first))
    if opname == "uitofp" and first.detail < 1 << 53:
        return number(type, first.detail)
    if opname in ("fpext", "fptrunc", "fptosi", "fptoui"):
        return number(type, real(first))
    return None


def _identity(opname: str, type: Type, left: Value, right: Value) -> Value | None:
    known, ones = right.known, (1 << type.scalar.width) - 1
    if left is right and opname in ("and", "or"):
        return left
    if known is None:
        return None
    if known == RIGHT_IDENTITY.get(opname, ones if opname == "and" else None):
        return left
    if (known == 0 and opname in ("mul", "and")) or (known == ones and opname == "or"):
        return right
    return constants.zero(type) if known == 1 and opname == "urem" else None


def _extracted(value: Value, index: int) -> Value | None:
    for _ in range(32):  # a longer chain is left to LLVM, to keep the time linear
        if is_literal(value):
            return constants.part(value, index) if index < value.type.size else None
        if value.opname == "insertvalue" and len(value.detail) == 1:
            at = value.detail[0]
        elif value.opname == "insertelement" and value.operands[2].known is not None:
            at = value.operands[2].known
        else:
            break
        if at == index:
            found: Value = value.operands[1]
            return found
        value = value.operands[0]
    return None


def simplify(opname: str, type: Type, operands: list[Value], detail: Any) -> Value | None:
    """A value that already exists, or a constant, equal to this instruction."""
    if not operands:
        return None
    first, last = operands[0], operands[-1]
    if opname == "select":
        if first.known is not None or operands[1] is last:
            return operands[1] if first.known else last
    elif opname in BINARY and (found := _identity(opname, type, first, last)):
        return found
    elif opname == "extractelement" and last.known is not None:
        return _extracted(first, last.known)
    elif opname == "extractvalue" and len(detail) == 1:
        return _extracted(first, detail[0])
    elif opname == "getelementptr":
        return first if first.type is type and all(v.known == 0 for v in operands[1:]) else None
    elif opname == "shufflevector" and first.type is type and detail == tuple(range(type.lanes)):
        return first
    elif opname in ("trunc", "bitcast") and first.opname in ("zext", "sext", "bitcast"):
        source: Value = first.operands[0]
        if source.type is type and (opname == "bitcast") == (first.opname == "bitcast"):
            return source
    return _constant(opname, type, operands, detail) if first.is_constant else None


def _constant(opname: str, type: Type, operands: list[Value], detail: Any) -> Value | None:
    first = operands[0]
    if type.width and all(value.opname in ("int", "float") for value in operands):
        try:
            return _evaluate(opname, type, operands, detail)
        except (ArithmeticError, ValueError):
            return None
    if not is_literal(first) or not all(value.is_constant for value in operands):
        return None
    if opname in ("insertvalue", "insertelement"):
        at = detail if opname == "insertvalue" else (operands[2].known,)
        if len(at) > 1 or at[0] is None or at[0] >= type.size or type.size > 256:
            return None
        members = constants.parts(first)
        members[at[0]] = operands[1]
        return constants.aggregate(type, members)
    if opname == "bitcast" and first.known == (1 << first.type.scalar.width) - 1:
        return number(type, -1) if type.scalar.kind == "int" else None
    if not all(is_literal(value) and value.type.lanes for value in operands):
        return None
    columns = [constants.parts(value) for value in operands]
    if opname == "shufflevector":
        lanes = [*columns[0], *columns[1], constants.poison(type.element)]
        return constants.aggregate(type, [lanes[at] for at in detail])
    if opname in LANEWISE and type.lanes == first.type.lanes:
        results = [simplify(opname, type.element, list(row), detail) for row in zip(*columns)]
        if all(results):
            return constants.aggregate(type, [result for result in results if result])
    return None


class Folder(Builder):
    def __init__(self, module: Module, block: Block | None = None) -> None:
        self.made: dict[tuple[Any, ...], Value] = {}
        super().__init__(module, block)

    def move(self, block: Block) -> None:
        super().move(block)
        self.made = {}

    def pure(
        self, opname: str, type: Type, operands: list[Value], detail: Any = None, flags: str = ""
    ) -> Value:
        if opname in COMMUTATIVE and operands[0].is_constant:
            operands.reverse()
        found = simplify(opname, type, operands, detail)
        if found:
            return found
        key = (opname, type, detail, flags, *operands)
        found = self.made.get(key)
        if not found:
            found = self.made[key] = self.emit(opname, type, operands, detail, flags)
        return found
