"""Computes 64-bit integers as two 32-bit words, for a shader whose original had no Int64.

Arithmetic on a buffer's address is done in i64, and the optimiser computes offsets and copies in it
too. Where such a number becomes an address, a narrower number or a truth value, it is computed
again here, and the i64 is left unused. If one is still used, the module declares Int64 after all.
"""

from __future__ import annotations

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Cast, Compare, Predicate
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I32, I64
from spv2llvm.ir.values import Function, Inst, Phi, Value
from spv2llvm.mapping.calls import name_of
from spv2llvm.writer.emit.output import WORD_PAIR
from spv2llvm.writer.instructions import PHYSICAL
from spv2llvm.writer.legalise.builder import LegalBuilder, is_kept
from spv2llvm.writer.legalise.wide import UNSIGNED

Pair = tuple[Expr, Expr]  # the low word first
WORDWISE = {op.ADD, op.SUB, op.MUL, *op.BITWISE, op.SELECT}
EXTREMES: dict[str, Predicate] = {
    "glsl_UMin": "ult", "glsl_UMax": "ugt", "glsl_SMin": "slt", "glsl_SMax": "sgt",
}  # fmt: skip
DEEPEST = 64  # a longer computation is left in 64 bits


def _shifted(opcode: Opcode, pair: Pair, count: int) -> Pair:
    low, high = pair
    if opcode is op.SHL:
        if count >= 32:
            return low.lift(0), low << (count - 32)
        return low << count, (high << count) | low.lshr(32 - count)
    fill = high >> 31 if opcode is op.ASHR else high.lift(0)
    if count >= 32:
        return Expr(high.b, high.b.binary(opcode, high.value, count - 32)), fill
    return low.lshr(count) | (high << (32 - count)), high.lshr(count) | (fill << (32 - count))


def _divided(opcode: Opcode, x: Pair, y: Pair) -> Pair | None:
    """Only of a dividend that is seen to have one word, such as an invocation's id."""
    if x[1].value.known != 0 or (opcode in op.SIGNED and y[1].value.known != 0):
        return None
    is_small = y[1].eq(0)
    divisor = is_small.select(y[0], 1)
    if opcode in op.REMAINDERS:
        return is_small.select(x[0].urem(divisor), x[0]), x[1]
    return is_small.select(x[0].udiv(divisor), 0), x[1]


def _compared(predicate: Predicate, x: Pair, y: Pair) -> Expr:
    b = x[0].b
    if predicate in ("eq", "ne"):
        return Expr(b, b.compare(predicate, ((x[0] ^ y[0]) | (x[1] ^ y[1])).value, 0))
    by_low = Expr(b, b.compare(UNSIGNED.get(predicate, predicate), x[0].value, y[0].value))
    return x[1].eq(y[1]).select(by_low, Expr(b, b.compare(predicate, x[1].value, y[1].value)))


def _extreme(call: Value, x: Pair, y: Pair) -> Pair:
    is_first = _compared(EXTREMES[name_of(call)], x, y)
    return is_first.select(x[0], y[0]), is_first.select(x[1], y[1])


class WordPairs:
    """Computes the two words of each 64-bit value as they are asked for."""

    def __init__(self, b: LegalBuilder) -> None:
        self.b = b
        self.known: dict[Value, Pair] = {}  # in the current block
        self.phis: dict[Phi, tuple[Phi, Phi]] = {}

    def _words(self, value: Value) -> Pair:
        if value.opcode is op.BITCAST:
            value = value.operands[0]
        if value.type is not WORD_PAIR:
            value = self.b.emit(Cast(op.BITCAST, value, WORD_PAIR))
        low, high = self.b.parts(value)
        return Expr(self.b, low), Expr(self.b, high)

    def _product(self, x: Pair, y: Pair) -> Pair:
        both = self.b.op("UMulExtended", types.struct([I32, I32]), [x[0].value, y[0].value])
        low, high = (Expr(self.b, each) for each in self.b.parts(both))
        return low, high + x[0] * y[1] + x[1] * y[0]

    def _computed(self, value: Value, depth: int) -> Pair:
        b, opcode, operands = self.b, value.opcode, value.operands
        if isinstance(value, Phi) and value in self.phis:
            return Expr(b, self.phis[value][0]), Expr(b, self.phis[value][1])
        if value.is_constant:
            number = value.known or 0
            return Expr(b, constants.i32(number)), Expr(b, constants.i32(number >> 32))
        if opcode in (op.ZEXT, op.SEXT):
            low = Expr(b, operands[0]).to(I32, opcode is op.SEXT)
            return low, (low >> 31 if opcode is op.SEXT else low.lift(0))
        if depth > DEEPEST:
            return self._words(value)
        if opcode is op.PTRTOINT:
            return self.of(operands[0], depth + 1)
        if opcode in (op.SHL, op.LSHR, op.ASHR) and operands[1].known in range(1, 64):
            return _shifted(opcode, self.of(operands[0], depth + 1), operands[1].known or 0)
        if opcode in op.DIVISIONS or name_of(value) in EXTREMES:
            x, y = (self.of(each, depth + 1) for each in operands)
            found = _divided(opcode, x, y) if opcode in op.DIVISIONS else _extreme(value, x, y)
            return found or self._words(value)
        if not isinstance(value, Inst) or opcode not in WORDWISE:
            return self._words(value)
        x, y = (self.of(each, depth + 1) for each in operands[-2:])
        if opcode is op.ADD:
            return x[0] + y[0], x[1] + y[1] + (x[0] + y[0]).below(x[0]).to(I32, False)
        if opcode is op.SUB:
            return x[0] - y[0], x[1] - y[1] - x[0].below(y[0]).to(I32, False)
        if opcode is op.MUL:
            return self._product(x, y)
        low, high = (
            Expr(b, b.pure(value.like(I32, [*operands[:-2], left.value, right.value])))
            for left, right in zip(x, y)
        )
        return low, high

    def of(self, value: Value, depth: int = 0) -> Pair:
        """The words of an i64 or an address."""
        if value not in self.known:
            self.known[value] = self._computed(value, depth)
        return self.known[value]

    def replacement(self, inst: Inst) -> Value | None:
        b, opcode = self.b, inst.opcode
        if opcode in (op.EXTRACTELEMENT, op.INSERTELEMENT) and inst.operands[-1].type is I64:
            inst.operands[-1] = self.of(inst.operands[-1])[0].value
        if not inst.operands or inst.operands[0].type not in (I64, PHYSICAL):
            return None
        if opcode is op.INTTOPTR or opcode is op.BITCAST:
            pair = b.compose(WORD_PAIR, [each.value for each in self.of(inst.operands[0])])
            return pair if inst.type is WORD_PAIR else b.emit(Cast(op.BITCAST, pair, inst.type))
        if opcode in (op.TRUNC, op.PTRTOINT) and inst.type.width <= 32:
            return self.of(inst.operands[0])[0].to(inst.type).value
        if opcode in (op.UITOFP, op.SITOFP):
            low, high = self.of(inst.operands[0])
            return low.to(inst.type, False).value if high.value.known == 0 else None
        if not isinstance(inst, Compare):
            return None
        return _compared(inst.predicate, *map(self.of, inst.operands)).value


def split(function: Function, b: LegalBuilder) -> None:
    changes: dict[Value, Value] = {}
    pairs = WordPairs(b)
    for block in function.blocks:
        for phi in [phi for phi in block.phis if phi.type is I64]:
            pairs.phis[phi] = Phi(I32), Phi(I32)
            block.instructions[:0] = pairs.phis[phi]
    for block in function.blocks:
        original, block.instructions, pairs.known = block.instructions, [], {}
        b.move(block)
        for inst in original:
            if better := pairs.replacement(inst):
                changes[inst] = better
            b.out.append(inst)
    for whole, words in pairs.phis.items():
        for value, source in whole.incoming:
            last, pairs.known = source.instructions.pop(), {}
            b.move(source)
            for made, word in zip(words, pairs.of(value)):
                made.add(word.value, source)
            b.out.append(last)
    ssa.replace(function, changes)
    unneeded = {"UMulExtended", *EXTREMES}  # calls that are dropped if they are unused
    ssa.remove_dead(function, lambda inst: is_kept(inst) and name_of(inst) not in unneeded)
