"""Computes buffer addresses in two 32-bit words, for a shader that has no 64-bit integers.

The IR and `accesses.py` do arithmetic on an address as an i64. Where such a number becomes an
address, a pair of words or a truth value, it is computed again here, and the i64 is left unused.
"""

from __future__ import annotations

from spv2llvm.llvm import constants, ssa, types
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.types import I32, I64
from spv2llvm.llvm.values import Function, Inst, Value
from spv2llvm.writer.legal import Legal, is_kept
from spv2llvm.writer.output import PHYSICAL, WORD_PAIR

Pair = tuple[Expr, Expr]  # the low word first
DEEPEST = 64  # a longer computation is left in 64 bits


class Pairs:
    def __init__(self, b: Legal) -> None:
        self.b = b
        self.known: dict[Value, Pair] = {}  # in the current block

    def _words(self, value: Value) -> Pair:
        if value.opname == "bitcast" and value.operands[0].type is WORD_PAIR:
            value = value.operands[0]
        elif value.type is not WORD_PAIR:
            value = self.b.emit("bitcast", WORD_PAIR, [value])
        low, high = self.b.parts(value)
        return Expr(self.b, low), Expr(self.b, high)

    def _product(self, x: Pair, y: Pair) -> Pair:
        both = self.b.op("UMulExtended", types.struct([I32, I32]), [x[0].value, y[0].value])
        low, high = (Expr(self.b, each) for each in self.b.parts(both))
        return low, high + x[0] * y[1] + x[1] * y[0]

    def _computed(self, value: Value, depth: int) -> Pair:
        b, name, operands = self.b, value.opname, value.operands
        if value.is_constant:
            number = value.known or 0
            return Expr(b, constants.i32(number)), Expr(b, constants.i32(number >> 32))
        if name in ("zext", "sext"):
            low = Expr(b, operands[0]).to(I32, name == "sext")
            return low, (low >> 31 if name == "sext" else low.lift(0))
        if depth > DEEPEST:
            return self._words(value)
        if name == "ptrtoint":
            return self.of(operands[0], depth + 1)
        if name == "shl" and operands[1].known in range(64):
            factor = self.of(constants.i64(1 << operands[1].known))
            return self._product(self.of(operands[0], depth + 1), factor)
        if name not in ("add", "sub", "mul", "and", "or", "xor", "select"):
            return self._words(value)
        x, y = (self.of(each, depth + 1) for each in operands[-2:])
        if name == "add":
            return x[0] + y[0], x[1] + y[1] + (x[0] + y[0]).below(x[0]).to(I32, False)
        if name == "sub":
            return x[0] - y[0], x[1] - y[1] - x[0].below(y[0]).to(I32, False)
        if name == "mul":
            return self._product(x, y)
        low, high = (
            Expr(b, b.pure(name, I32, [*operands[:-2], left.value, right.value]))
            for left, right in zip(x, y)
        )
        return low, high

    def of(self, value: Value, depth: int = 0) -> Pair:
        """The words of an i64 or an address."""
        if value not in self.known:
            self.known[value] = self._computed(value, depth)
        return self.known[value]

    def replacement(self, inst: Inst) -> Value | None:
        b, name = self.b, inst.opname
        if not inst.operands or inst.operands[0].type not in (I64, PHYSICAL):
            return None
        if name == "inttoptr" or (name == "bitcast" and inst.type is WORD_PAIR):
            pair = b.compose(WORD_PAIR, [each.value for each in self.of(inst.operands[0])])
            return pair if name == "bitcast" else b.emit("bitcast", PHYSICAL, [pair])
        if name in ("trunc", "ptrtoint") and inst.type.width <= 32:
            return self.of(inst.operands[0])[0].to(inst.type).value
        if name != "icmp":
            return None
        x, y = map(self.of, inst.operands)
        if inst.detail in ("eq", "ne"):
            return b.compare(inst.detail, ((x[0] ^ y[0]) | (x[1] ^ y[1])).value, 0)
        by_low = b.compare("u" + inst.detail[1:], x[0].value, y[0].value)
        return b.select(x[1].eq(y[1]).value, by_low, b.compare(inst.detail, x[1].value, y[1].value))


def split(function: Function, b: Legal) -> None:
    changes: dict[Value, Value] = {}
    pairs = Pairs(b)
    for block in function.blocks:
        original, block.instructions, pairs.known = block.instructions, [], {}
        b.move(block)
        for inst in original:
            if made := pairs.replacement(inst):
                changes[inst] = made
            b.out.append(inst)
    ssa.replace(function, changes)
    ssa.remove_dead(function, is_kept)
