"""Which bits of an operation's result are undefined, given those of its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from spv2llvm.cpu.forms.scalar import Operation, operation
from spv2llvm.ir import op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Compare, ExtractValue
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Inst


def mask_type(type: Type) -> Type:
    """The integer that has a bit for each of the value's. An atomic's pair has its first's."""
    type = type.fields[0] if type.kind == "struct" else type
    return types.integer(type.width or 64)


def _any(masks: Sequence[Expr]) -> Expr:
    return reduce(lambda x, y: x | y, [each.ne(0) for each in masks])


def _all_if(is_undefined: Expr, type: Type) -> Expr:
    return Expr(is_undefined.b, is_undefined.b.resize(is_undefined.value, type, True))


def _anything(inst: Inst, values: list[Expr], masks: list[Expr]) -> Expr:
    return _all_if(_any(masks), mask_type(inst.type))


def _sum(inst: Inst, values: list[Expr], masks: list[Expr]) -> Expr:
    """A carry spoils only higher bits, and a product with a zero is zero."""
    either = masks[0] | masks[1]
    spread = either | -either
    if inst.opcode is not op.MUL:
        return spread
    return ((values[0] | masks[0]).eq(0) | (values[1] | masks[1]).eq(0)).select(0, spread)


def bitwise(opcode: op.Opcode, values: Sequence[Expr], masks: Sequence[Expr]) -> Expr:
    """A defined 0 decides an `and`, and a defined 1 an `or`."""
    if opcode is op.XOR:
        return masks[0] | masks[1]
    x, y = values if opcode is op.AND else (~each for each in values)
    return (masks[0] & masks[1]) | (masks[0] & y) | (x & masks[1])


def _moved(inst: Inst, values: list[Expr], masks: list[Expr]) -> Expr:
    """The mask goes through the same operation as the bits, by the same amount."""
    b, count = masks[0].b, 1 if inst.opcode in op.SHIFTS else len(values) - 1 or 1
    operands = [each.value for each in (*masks[:count], *values[count:])]
    moved = Expr(b, b.pure(inst.like(inst.type, operands)))
    return moved | _all_if(_any(masks[count:]), inst.type) if masks[count:] else moved


def _same(inst: Inst, values: list[Expr], masks: list[Expr]) -> Expr:
    if isinstance(inst, ExtractValue) and inst.indices[0]:
        return _anything(inst, values, masks)
    return (
        masks[0].to(mask_type(inst.type), inst.opcode is op.SEXT)
        if masks[0].width > 1
        else (
            Expr(masks[0].b, masks[0].b.resize(masks[0].value, inst.type, inst.opcode is op.SEXT))
        )
    )


def _compared(inst: Inst, values: list[Expr], masks: list[Expr]) -> Expr:
    """Two integers that differ in a defined bit are unequal, whatever their other bits are."""
    assert isinstance(inst, Compare)
    either = masks[0] | masks[1]
    if not values[0].width:
        return either.ne(0)
    if inst.predicate in ("eq", "ne"):
        return either.ne(0) & ((values[0] ^ values[1]) & ~either).eq(0)
    # An order is defined if the operands' extremes agree on it.
    sign = (1 << (either.width - 1)) if inst.predicate[0] == "s" else 0
    low, high = zip(
        *((((v ^ sign) & ~m) ^ sign, ((v ^ sign) | m) ^ sign) for v, m in zip(values, masks))
    )
    ends = [
        either.b.compare(inst.predicate, x.value, y.value)
        for x, y in ((low[0], high[1]), (high[0], low[1]))
    ]
    return Expr(either.b, ends[0]) ^ Expr(either.b, ends[1])


def _selected(inst: Inst, values: list[Expr], masks: list[Expr]) -> Expr:
    chosen = values[0].select(masks[1], masks[2])
    if inst.type.kind != "int":
        return masks[0].select(-1, chosen)
    return masks[0].select((values[1] ^ values[2]) | masks[1] | masks[2], chosen)


Rule = Callable[[Inst, list[Expr], list[Expr]], Expr]
FAMILIES: dict[tuple[Operation, ...], Rule] = {
    (op.ADD, op.SUB, op.MUL): _sum,
    tuple(op.BITWISE): lambda inst, values, masks: bitwise(inst.opcode, values, masks),
    (*op.SHIFTS, "llvm.fshl", "llvm.fshr", "llvm.bswap", "llvm.bitreverse"): _moved,
    (op.ZEXT, op.SEXT, op.TRUNC, op.BITCAST, op.FREEZE, op.FNEG, op.EXTRACTVALUE): _same,
    (op.ICMP,): _compared,
    (op.SELECT,): _selected,
}
RULES = {name: rule for names, rule in FAMILIES.items() for name in names}


def undefined_bits(inst: Inst, values: list[Expr], masks: list[Expr]) -> Expr:
    """Without a rule, any undefined bit of an operand spoils the whole result."""
    return RULES.get(operation(inst), _anything)(inst, values, masks)
