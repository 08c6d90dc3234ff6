"""Integers of widths that SPIR-V lacks, as limbs of widths that it has.

The limbs are unsigned, lowest first, and the bits above the width are always zero.
"""

from __future__ import annotations

from functools import reduce

from spv2llvm.ir import op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Predicate
from spv2llvm.ir.layout import power_of_two
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import I64, Type

Limbs = list[Expr]
UNSIGNED: dict[Predicate, Predicate] = {"slt": "ult", "sle": "ule", "sgt": "ugt", "sge": "uge"}


def limb_types(width: int, least: int) -> list[Type]:
    return (
        [I64] * -(-width // 64) if width > 64 else [types.integer(max(power_of_two(width), least))]
    )


def _spare(x: Limbs, width: int) -> int:
    return len(x) * x[0].width - width


def cut(x: Limbs, width: int) -> Limbs:
    """With the spare bits cleared."""
    return [*x[:-1], x[-1] & ((1 << (x[0].width - _spare(x, width))) - 1)]


def extended(x: Limbs, width: int) -> Limbs:
    """With the sign in the spare bits."""
    spare = _spare(x, width)
    return [*x[:-1], (x[-1] << spare) >> spare]


def resized(x: Limbs, width: int, target: list[Type], signed: bool) -> Limbs:
    x = extended(x, width) if signed else x
    x = [limb.to(target[0], signed) for limb in x[: len(target)]]
    return x + [x[-1] >> 63 if signed else x[-1].lift(0) for _ in target[len(x) :]]


def _added(x: Limbs, y: Limbs, carry: int = 0) -> Limbs:
    total, rest = [], x[0].lift(carry)
    for a, b in zip(x, y):
        partial = a + b
        total.append(partial + rest)
        if len(total) < len(x):
            rest = (partial.below(a) | total[-1].below(partial)).to(a.type)
    return total


def _high_product(a: Expr, b: Expr) -> Expr:
    a0, a1, b0, b1 = a & 0xFFFFFFFF, a.lshr(32), b & 0xFFFFFFFF, b.lshr(32)
    middle = a1 * b0 + (a0 * b0).lshr(32)
    return a1 * b1 + middle.lshr(32) + (a0 * b1 + (middle & 0xFFFFFFFF)).lshr(32)


def _multiplied(x: Limbs, y: Limbs) -> Limbs:
    count, zero = len(x), x[0].lift(0)
    total = [zero] * count
    for at, b in enumerate(y):
        total = _added(total, [zero] * at + [a * b for a in x[: count - at]])
        if at + 1 < count:
            total = _added(
                total, [zero] * (at + 1) + [_high_product(a, b) for a in x[: count - at - 1]]
            )
    return total


def _shifted(opcode: Opcode, x: Limbs, amount: Expr) -> Limbs:
    if len(x) == 1:
        return [Expr(amount.b, amount.b.binary(opcode, x[0].value, amount.value))]
    fill, bits = x[-1] >> 63 if opcode is op.ASHR else x[0].lift(0), amount & 63
    x = x[::-1] if opcode is op.SHL else x  # so that limbs always move towards the front
    for power in range((len(x) - 1).bit_length()):
        moves = (amount & (64 << power)).ne(0)
        x = [moves.select(far, near) for near, far in zip(x, x[1 << power :] + [fill] * len(x))]
    if opcode is op.SHL:
        return [
            (own << bits) | other.lshr(1).lshr(63 - bits) for own, other in zip(x, [*x[1:], fill])
        ][::-1]
    return [own.lshr(bits) | (other << 1 << (63 - bits)) for own, other in zip(x, [*x[1:], fill])]


def binary(opcode: Opcode, x: Limbs, y: Limbs, width: int) -> Limbs:
    """Anything but a division of several limbs."""
    if opcode in (op.ASHR, op.SDIV, op.SREM):
        x, y = extended(x, width), y if opcode is op.ASHR else extended(y, width)
    if opcode in (op.SHL, op.LSHR, op.ASHR):
        result = _shifted(opcode, x, y[0])
    elif len(x) == 1 or opcode in (op.AND, op.OR, op.XOR):
        result = [Expr(a.b, a.b.binary(opcode, a.value, b.value)) for a, b in zip(x, y)]
    elif opcode is op.MUL:
        result = _multiplied(x, y)
    else:
        result = _added(x, y) if opcode is op.ADD else _added(x, [~limb for limb in y], 1)
    return (
        result
        if opcode in (op.AND, op.OR, op.XOR, op.LSHR, op.UDIV, op.UREM)
        else cut(result, width)
    )


def compare(predicate: Predicate, x: Limbs, y: Limbs, width: int) -> Expr:
    if predicate in ("eq", "ne"):
        same = reduce(Expr.__and__, map(Expr.eq, x, y))
        return same if predicate == "eq" else ~same
    if predicate[0] == "s":
        x, y = extended(x, width), extended(y, width)
    tests = [UNSIGNED.get(predicate, predicate)] * (len(x) - 1) + [predicate]
    results = [Expr(a.b, a.b.compare(test, a.value, b.value)) for test, a, b in zip(tests, x, y)]
    found = results[0]
    for a, b, result in zip(x[1:], y[1:], results[1:]):
        found = a.eq(b).select(found, result)
    return found


# The rest is written on whole values, for a builder that takes them apart.


def on_bools(opcode: Opcode, x: Expr, y: Expr) -> Expr:
    """A bool is 1 or -1, so it can only be shifted by 0 and divided by itself."""
    if opcode in (op.ADD, op.SUB, op.MUL):
        return x & y if opcode is op.MUL else x ^ y
    return x.lift(0) if opcode in op.REMAINDERS else x


def compare_bools(predicate: Predicate, x: Expr, y: Expr) -> Expr:
    if (predicate[1] == "g") == (predicate[0] == "u"):
        x, y = y, x
    return ~x & y if predicate[2] == "t" else ~x | y
