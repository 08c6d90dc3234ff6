"""Arithmetic, comparisons, and operations on bits and bools."""

from __future__ import annotations

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Binary, Compare, Predicate, Select
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.values import Flags, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.declarations import has
from spv2llvm.reader import undefined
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
    return tuple(flag for decoration, flag in WRAPS.items() if decoration in decorations)


def _divisor(r: Body, dividend: Value, divisor: Value, signed: bool) -> Value:
    if not r.context.guards_divisions:
        return divisor
    return undefined.safe_divisor(r.b, dividend, divisor, signed)


@reads(*opcodes.BINARY, *opcodes.LOGICAL)
def integer(r: Body, inst: Instruction) -> Value:
    head, type_id, id, left, right = inst
    type, opcode, amount = r.types[type_id], INTEGER[head & 0xFFFF], r.values[right]
    if type.kind == "target":
        return generic.read(r, inst)
    if opcode in op.DIVISIONS:
        amount = _divisor(r, r.values[left], amount, signed=opcode in op.SIGNED)
    flags = _wrap_flags(r, id, opcode) if id in r.decorations else ()
    return r.b.pure(Binary(opcode, r.values[left], amount, flags))


@reads(*opcodes.SHIFTS)
def shift(r: Body, inst: Instruction) -> Value:
    head, type_id, id, left, right = inst
    type, opcode, amount = r.types[type_id], INTEGER[head & 0xFFFF], r.values[right]
    if type.kind == "target":
        return generic.read(r, inst)
    is_defined = undefined.is_below(amount, type.scalar.width)
    amount = r.b.resize(amount, type.scalar)  # SPIR-V reads it as unsigned, at any width
    value = r.b.binary(opcode, r.values[left], amount, _wrap_flags(r, id, opcode))
    return value if is_defined else undefined.frozen(r.b, value)


@reads(*opcodes.FLOAT_BINARY)
def real(r: Body, inst: Instruction) -> Value:
    head, type_id, id, left, right = inst
    type = r.types[type_id]
    if type.kind == "target" or (id in r.decorations and has(r.decorations[id], "FPRoundingMode")):
        return generic.read(r, inst)
    return r.b.pure(
        Binary(FLOAT[head & 0xFFFF], r.values[left], r.values[right], r.flags(id, type))
    )


@reads(*INTEGER_COMPARES, *FLOAT_COMPARES)
def compare(r: Body, inst: Instruction) -> Value:
    head, _, id, left, right = inst
    (opcode, predicate), x, y = COMPARES[head & 0xFFFF], r.values[left], r.values[right]
    if opcode is op.ICMP or not r.context.has_float_controls:
        return r.b.pure(Compare(opcode, predicate, x, y))
    flags = r.flags(id, x.type)
    value = r.b.pure(Compare(opcode, predicate, x, y, flags))
    return value if MAKE_POISON.isdisjoint(flags) else undefined.frozen(r.b, value)


@reads("IsNan")
def is_nan(r: Body, inst: Instruction) -> Value:
    _, _, _, x = inst
    return r.b.compare("uno", r.values[x], 0)


@reads("SNegate", "FNegate")
def negate(r: Body, inst: Instruction) -> Value:
    _, type_id, id, operand = inst
    type, x = r.types[type_id], r.values[operand]
    if type.kind == "target":
        return generic.read(r, inst)
    if name_of(inst) == "FNegate":
        return r.b.fneg(x, r.flags(id, type))
    return r.b.binary(op.SUB, constants.zero(type), x, _wrap_flags(r, id, op.SUB))


@reads("Not", "LogicalNot")
def invert(r: Body, inst: Instruction) -> Value:
    _, _, _, x = inst
    return r.b.not_(r.values[x])


@reads("SMod", "FMod")
def modulo(r: Body, inst: Instruction) -> Value:
    """The result has the divisor's sign, where LLVM's remainder has the dividend's."""
    _, type_id, id, left, right = inst
    b, dividend, divisor = r.b, r.values[left], r.values[right]
    if name_of(inst) == "FMod":
        remainder, add, flags = op.FREM, op.FADD, r.flags(id, r.types[type_id])
    else:
        remainder, add, flags = op.SREM, op.ADD, ()
        divisor = _divisor(r, dividend, divisor, signed=True)
    rest = Expr(b, b.binary(remainder, dividend, divisor, flags))
    differs = rest.ne(0) & ((rest < 0) ^ (Expr(b, divisor) < 0))
    return b.select(differs.value, b.binary(add, rest.value, divisor, flags), rest.value)


@reads("Select")
def select(r: Body, inst: Instruction) -> Value:
    _, _, id, condition, yes, no = inst
    if yes in r.pointees:
        r.pointees[id] = r.pointees[yes]
    return r.b.pure(Select(r.values[condition], r.values[yes], r.values[no]))


@reads(*opcodes.INTRINSICS)
def intrinsic(r: Body, inst: Instruction) -> Value:
    _, type_id, _, *operands = inst
    value = r.b.intrinsic(opcodes.INTRINSICS[name_of(inst)], [r.values[id] for id in operands])
    return r.b.resize(value, r.types[type_id].scalar)  # a bit count may have another width


@reads(*opcodes.WITH_OVERFLOW)
def with_carry(r: Body, inst: Instruction) -> Value:
    _, type_id, _, left, right = inst
    b, operands = r.b, [r.values[left], r.values[right]]
    type = operands[0].type
    pair = types.struct([type, type.like(types.I1)])
    result, carry = b.parts(b.intrinsic(opcodes.WITH_OVERFLOW[name_of(inst)], operands, pair))
    return b.compose(r.types[type_id], [result, b.resize(carry, type.scalar)])


@reads("UMulExtended", "SMulExtended")
def wide_product(r: Body, inst: Instruction) -> Value:
    _, type_id, _, left, right = inst
    x, y, signed = Expr(r.b, r.values[left]), Expr(r.b, r.values[right]), name_of(inst)[0] == "S"
    wide, narrow = types.integer(2 * x.width), x.type.scalar
    product = x.to(wide, signed) * y.to(wide, signed)
    halves = [product.to(narrow).value, product.lshr(x.width).to(narrow).value]
    return r.b.compose(r.types[type_id], halves)


@reads("ExpectKHR")
def expect(r: Body, inst: Instruction) -> Value:
    _, _, _, value, expected = inst
    if r.values[value].type.lanes:  # LLVM's takes only scalars
        return generic.read(r, inst)
    return r.b.intrinsic("expect", [r.values[value], r.values[expected]])


@reads("AssumeTrueKHR")
def assume(r: Body, inst: Instruction) -> None:
    _, condition = inst
    arguments = [r.values[condition]]
    r.b.call(r.b.declare("llvm.assume", types.VOID, arguments), arguments)


@reads("Undef", "PoisonKHR")
def undefined_value(r: Body, inst: Instruction) -> Value:
    _, type_id, _ = inst
    return (constants.Undef if name_of(inst) == "Undef" else constants.Poison)(r.types[type_id])


@reads("FreezeKHR")
def freeze(r: Body, inst: Instruction) -> Value:
    _, _, _, value = inst
    return r.b.freeze(r.values[value])
