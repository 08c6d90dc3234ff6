"""Arithmetic, comparisons, and operations on bits and bools."""

from __future__ import annotations

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Binary, Compare, Predicate, Select
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import I1, Type
from spv2llvm.ir.values import Flags, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.declarations import has
from spv2llvm.reader import undefined
from spv2llvm.reader.checks import BOOLS, FLOATS, INTEGERS, INTEGERS_OR_POINTERS, require
from spv2llvm.reader.context import Body, by_opcode, name_of, reads
from spv2llvm.reader.ops import generic
from spv2llvm.spirv.grammar import DECORATION
from spv2llvm.spirv.module import Instruction

INTEGER = by_opcode(opcodes.BINARY | opcodes.LOGICAL | opcodes.SHIFTS)
FLOAT = by_opcode(opcodes.FLOAT_BINARY)
INTEGER_COMPARES: dict[str, Predicate] = opcodes.INTEGER_COMPARES | {
    "LogicalEqual": "eq",
    "PtrEqual": "eq",
    "PtrNotEqual": "ne",
}
FLOAT_COMPARES: dict[str, Predicate] = opcodes.FLOAT_COMPARES | {"LessOrGreater": "one"}
COMPARES = by_opcode({name: (op.ICMP, test) for name, test in INTEGER_COMPARES.items()})
COMPARES |= by_opcode({name: (op.FCMP, test) for name, test in FLOAT_COMPARES.items()})
WRAPS = {(DECORATION[name],): flag for name, flag in opcodes.WRAPS.items()}
MAY_WRAP = {op.ADD, op.SUB, op.MUL, op.SHL}
MAKE_POISON = {"nnan", "ninf", "fast"}


def _wrap_flags(r: Body, id: int, opcode: Opcode) -> Flags:
    decorations = r.decorations.get(id)
    if not decorations or opcode not in MAY_WRAP:
        return ()
    return tuple([flag for decoration, flag in WRAPS.items() if decoration in decorations])


def _divisor(r: Body, dividend: Value, divisor: Value, signed: bool) -> Value:
    if not (r.context.guards_divisions and r.context.options.guards_divisions):
        return divisor
    return undefined.safe_divisor(r.b, dividend, divisor, signed)


def _is_kept(r: Body, inst: Instruction) -> bool:
    """LLVM's form of a signed remainder would be written back as many instructions."""
    is_asked = r.context.options.keeps_remainders and name_of(inst) in ("SMod", "SRem")
    return is_asked and not r.value(inst[4], INTEGERS).is_constant


@reads(*opcodes.BINARY, *opcodes.LOGICAL)
def integer_binary(r: Body, inst: Instruction) -> Value:
    head, type_id, id, left, right = inst
    if r.types[type_id].kind == "target" or _is_kept(r, inst):
        return generic.read(r, inst)
    opcode, type = INTEGER[head & 0xFFFF], r.result_type(type_id, INTEGERS)
    y, x = r.typed(right, type), r.typed(left, type)
    if opcode in op.DIVISIONS:
        y = _divisor(r, x, y, signed=opcode in op.SIGNED)
    flags = _wrap_flags(r, id, opcode) if id in r.decorations else ()
    return r.b.pure(Binary(opcode, x, y, flags))


@reads(*opcodes.SHIFTS)
def shift(r: Body, inst: Instruction) -> Value:
    head, type_id, id, left, right = inst
    if r.types[type_id].kind == "target":
        return generic.read(r, inst)
    opcode, type = INTEGER[head & 0xFFFF], r.result_type(type_id, INTEGERS)
    amount = r.value(right, INTEGERS)
    require(amount.type.lanes == type.lanes, "its amount has another number of components")
    is_defined = undefined.is_below(amount, type.scalar.width)
    amount = r.b.resize(amount, type.scalar)  # SPIR-V reads it as unsigned, at any width
    value = r.b.pure(Binary(opcode, r.typed(left, type), amount, _wrap_flags(r, id, opcode)))
    return value if is_defined else undefined.frozen(r.b, value)


@reads(*opcodes.FLOAT_BINARY)
def float_binary(r: Body, inst: Instruction) -> Value:
    head, type_id, id, left, right = inst
    is_rounded = id in r.decorations and has(r.decorations[id], "FPRoundingMode")
    if is_rounded or r.types[type_id].kind == "target":
        return generic.read(r, inst)
    type = r.result_type(type_id, FLOATS)
    x, y = r.typed(left, type), r.typed(right, type)
    return r.b.pure(Binary(FLOAT[head & 0xFFFF], x, y, r.flags(id, type)))


@reads(*INTEGER_COMPARES, *FLOAT_COMPARES)
def compare(r: Body, inst: Instruction) -> Value:
    head, _, id, left, right = inst
    opcode, predicate = COMPARES[head & 0xFFFF]
    x = r.value(left, INTEGERS_OR_POINTERS if opcode is op.ICMP else FLOATS)
    y = r.typed(right, x.type)
    if opcode is op.ICMP or not r.context.has_float_controls:
        return r.b.pure(Compare(opcode, predicate, x, y))
    flags = r.flags(id, x.type)
    value = r.b.pure(Compare(opcode, predicate, x, y, flags))
    return value if MAKE_POISON.isdisjoint(flags) else undefined.frozen(r.b, value)


@reads("IsNan")
def is_nan(r: Body, inst: Instruction) -> Value:
    _, _, _, x = inst
    return r.b.compare("uno", r.value(x, FLOATS), 0)


@reads("SNegate", "FNegate")
def negate(r: Body, inst: Instruction) -> Value:
    _, type_id, id, operand = inst
    if r.types[type_id].kind == "target":
        return generic.read(r, inst)
    if name_of(inst) == "FNegate":
        x = r.value(operand, FLOATS)
        return r.b.fneg(x, r.flags(id, x.type))
    x = r.value(operand, INTEGERS)
    return r.b.binary(op.SUB, constants.zero(x.type), x, _wrap_flags(r, id, op.SUB))


@reads("Not", "LogicalNot")
def invert(r: Body, inst: Instruction) -> Value:
    _, _, _, x = inst
    return r.b.not_(r.value(x, INTEGERS))


@reads("SMod", "FMod")
def modulo(r: Body, inst: Instruction) -> Value:
    """The result has the divisor's sign, where LLVM's remainder has the dividend's."""
    _, type_id, id, left, right = inst
    if _is_kept(r, inst):
        return generic.read(r, inst)
    type = r.result_type(type_id, FLOATS if name_of(inst) == "FMod" else INTEGERS)
    b, dividend, divisor = r.b, r.typed(left, type), r.typed(right, type)
    if name_of(inst) == "FMod":
        remainder, add, flags = op.FREM, op.FADD, r.flags(id, type)
    else:
        remainder, add, flags = op.SREM, op.ADD, ()
        divisor = _divisor(r, dividend, divisor, signed=True)
    rest = Expr(b, b.binary(remainder, dividend, divisor, flags))
    differs = rest.ne(0) & ((rest < 0) ^ (Expr(b, divisor) < 0))
    return b.select(differs.value, b.binary(add, rest.value, divisor, flags), rest.value)


@reads("Select")
def select(r: Body, inst: Instruction) -> Value:
    _, type_id, id, condition, yes, no = inst
    type, chooser = r.types[type_id], r.value(condition, BOOLS)
    require(chooser.type.lanes in (0, type.lanes), "its condition has another number of components")
    if yes in r.pointees:
        r.pointees[id] = r.pointees[yes]
    return r.b.pure(Select(chooser, r.typed(yes, type), r.typed(no, type)))


@reads(*opcodes.INTRINSICS)
def intrinsic(r: Body, inst: Instruction) -> Value:
    _, type_id, _, first, *others = inst
    wanted = INTEGERS if name_of(inst).startswith("Bit") else FLOATS
    type, x = r.result_type(type_id, wanted), r.value(first, wanted)
    arguments = [x, *(r.typed(id, x.type) for id in others)]
    value = r.b.intrinsic(opcodes.INTRINSICS[name_of(inst)], arguments)
    return r.b.resize(value, type.scalar)  # a bit count may have another width


def _extended_operands(r: Body, inst: Instruction) -> tuple[Type, Value, Value]:
    """The result type and the operands of an instruction that gives a low and a high half."""
    _, type_id, _, left, right = inst
    pair, x = r.types[type_id], r.value(left, INTEGERS)
    require(pair.member_types == (x.type, x.type), "its result is no struct of two such operands")
    return pair, x, r.typed(right, x.type)


@reads(*opcodes.WITH_OVERFLOW)
def with_carry(r: Body, inst: Instruction) -> Value:
    b, (pair, x, y) = r.b, _extended_operands(r, inst)
    flagged = types.struct([x.type, x.type.like(I1)])
    result, carry = b.parts(b.intrinsic(opcodes.WITH_OVERFLOW[name_of(inst)], [x, y], flagged))
    return b.compose(pair, [result, b.resize(carry, x.type.scalar)])


@reads("UMulExtended", "SMulExtended")
def wide_product(r: Body, inst: Instruction) -> Value:
    pair, left, right = _extended_operands(r, inst)
    x, y, signed = Expr(r.b, left), Expr(r.b, right), name_of(inst) == "SMulExtended"
    wide, narrow = types.integer(2 * x.width), x.type.scalar
    product = x.to(wide, signed) * y.to(wide, signed)
    return r.b.compose(pair, [product.to(narrow).value, product.lshr(x.width).to(narrow).value])


@reads("ExpectKHR")
def expect(r: Body, inst: Instruction) -> Value:
    _, _, _, operand, expected = inst
    value = r.value(operand, INTEGERS)
    if value.type.lanes:  # LLVM's takes only scalars
        return generic.read(r, inst)
    return r.b.intrinsic("expect", [value, r.typed(expected, value.type)])


@reads("AssumeTrueKHR")
def assume(r: Body, inst: Instruction) -> None:
    _, condition = inst
    arguments = [r.typed(condition, I1)]
    r.b.call(r.b.declare("llvm.assume", types.VOID, arguments), arguments)


@reads("Undef", "PoisonKHR")
def undefined_value(r: Body, inst: Instruction) -> Value:
    _, type_id, _ = inst
    return (constants.Undef if name_of(inst) == "Undef" else constants.Poison)(r.types[type_id])


@reads("FreezeKHR")
def freeze(r: Body, inst: Instruction) -> Value:
    _, _, _, value = inst
    return r.b.freeze(r.values[value])
