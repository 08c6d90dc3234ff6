"""The SPIR-V for the legal LLVM instructions that only compute a value."""

from __future__ import annotations

from typing import Final

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.instructions import Compare, MemberAccess, Shuffle
from spv2llvm.ir.types import I1
from spv2llvm.ir.values import Flags, Inst
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.opcodes import inverse
from spv2llvm.writer.emit.code import Code, Handlers
from spv2llvm.writer.instructions import FLOAT_CASTS, PHYSICAL

HANDLERS: Final = Handlers()
INTEGER: Final = inverse(opcodes.BINARY | opcodes.SHIFTS)
FLOAT: Final = inverse(opcodes.FLOAT_BINARY) | {op.FNEG: "FNegate"}
LOGICAL: Final = inverse(opcodes.LOGICAL)
LOGICAL_COMPARES: Final = {"eq": "LogicalEqual", "ne": "LogicalNotEqual"}
COMPARES: Final = {
    op.ICMP: inverse(opcodes.INTEGER_COMPARES),
    op.FCMP: inverse(opcodes.FLOAT_COMPARES),
}
CORE_FAST_MATH: Final = 0xFFFF  # the bits that need no extension
CONVERSIONS: Final = inverse(opcodes.CASTS) | {
    cast: name for name, casts in opcodes.RESIZES.items() for cast in casts
}


@HANDLERS.add(*INTEGER)
def integer(c: Code, inst: Inst) -> int:
    ids, out, (left, right) = c.ids, c.out, inst.operands
    is_logical = inst.type.scalar is I1
    if inst.opcode is op.XOR and right.known == (1 << inst.type.scalar.width) - 1:
        return c.op("LogicalNot" if is_logical else "Not", out.type(inst.type), ids[left])
    if inst.opcode is op.SREM and not c.flavour.has_negative_remainders:
        type = out.type(inst.type)
        quotient = c.op("SDiv", type, ids[left], ids[right])
        return c.op("ISub", type, ids[left], c.op("IMul", type, quotient, ids[right]))
    name = (LOGICAL if is_logical else INTEGER)[inst.opcode]
    id = c.op(name, out.type(inst.type), ids[left], ids[right])
    if inst.flags and c.symbols.keeps_wraps and inst.opcode in (op.ADD, op.SUB, op.MUL, op.SHL):
        for decoration, flag in opcodes.WRAPS.items():
            if flag in inst.flags:
                out.mark(id, decoration)
    return id


def _fast_math_mask(flags: Flags) -> int:
    return sum(opcodes.FAST_MATH.get(flag, 0) for flag in flags)


def _with_contraction(flags: Flags, fuses: bool) -> Flags:
    if fuses:
        return flags if "contract" in flags or "fast" in flags else (*flags, "contract")
    if "fast" in flags:
        return ("nnan", "ninf", "nsz", "arcp")
    return tuple(flag for flag in flags if flag not in ("contract", "reassoc"))


def mark_float(c: Code, inst: Inst, id: int, may_fuse: bool = False) -> int:
    """Says what may be done with an operation on floats, and gives its id.

    `may_fuse`: a driver could fuse it with another, as it could a product with a sum.
    """
    out, flags = c.out, inst.flags
    if out.target.contraction != "on":
        flags = _with_contraction(flags, out.target.contraction == "fast")
    if c.symbols.has_fast_math_default or out.has_float_controls:
        out.needs.capability("FloatControls2")
        all_but_fast = sum(opcodes.FAST_MATH.values()) - opcodes.FAST_MATH["fast"]
        out.mark(id, "FPFastMathMode", all_but_fast if "fast" in flags else _fast_math_mask(flags))
    elif may_fuse:
        is_strict = "contract" not in flags and "fast" not in flags
        marks_each = c.flavour.marks_each_contraction
        if is_strict and marks_each:
            out.mark(id, "NoContraction")
        elif is_strict and inst.opcode in (op.FMUL, op.FADD, op.FSUB):
            c.fuses = False  # a product may reach a sum through memory, a call or a lane
        if flags and not marks_each and (mask := _fast_math_mask(flags) & CORE_FAST_MATH):
            out.mark(id, "FPFastMathMode", mask)
    return id


@HANDLERS.add(*FLOAT)
def real(c: Code, inst: Inst) -> int:
    out, operands = c.out, map(c.ids.__getitem__, inst.operands)
    if inst.type.scalar is types.BFLOAT:  # which can only be converted
        wide = out.type(inst.type.like(types.FLOAT))
        result = c.op(
            FLOAT[inst.opcode], wide, *(c.op("FConvert", wide, each) for each in operands)
        )
        return c.op("FConvert", out.type(inst.type), result)
    id = c.op(FLOAT[inst.opcode], out.type(inst.type), *operands)
    return mark_float(c, inst, id, may_fuse=inst.opcode is not op.FNEG)


@HANDLERS.add(op.ICMP, op.FCMP)
def compare(c: Code, inst: Compare) -> int:
    out, (left, right), type = c.out, inst.operands, inst.operands[0].type
    operands = [c.ids[left], c.ids[right]]
    if type.scalar is types.BFLOAT:
        operands = [c.op("FConvert", out.type(type.like(types.FLOAT)), each) for each in operands]
    test = inst.predicate
    name = LOGICAL_COMPARES[test] if type.scalar is I1 else COMPARES[inst.opcode][test]
    id = c.op(name, out.type(inst.type), *operands)
    return mark_float(c, inst, id) if inst.opcode is op.FCMP else id


@HANDLERS.add(*op.CASTS)
def cast(c: Code, inst: Inst) -> int:
    out, (value,), opcode = c.out, inst.operands, inst.opcode
    if PHYSICAL in (inst.type, value.type):
        if out.has_address_pairs:
            type = out.type(inst.type)
            return (
                c.ids[value]
                if out.type(value.type) == type
                else c.op("Bitcast", type, c.ids[value])
            )
        same = (inst.type.width or 64) == (value.type.width or 64)
        return c.ids[value] if same else c.op("UConvert", out.type(inst.type), c.ids[value])
    if "pointer" in (inst.type.kind, value.type.kind):
        raise UnsupportedError(f"a {c.flavour.name} cannot cast a pointer")
    id = c.op(CONVERSIONS.get(opcode, "Bitcast"), out.type(inst.type), c.ids[value])
    return mark_float(c, inst, id) if opcode in FLOAT_CASTS else id


@HANDLERS.add(op.SELECT)
def select(c: Code, inst: Inst) -> int:
    condition, *choices = inst.operands
    test = c.ids[condition]
    if inst.type is PHYSICAL and c.out.has_address_pairs:
        test = c.op("CompositeConstruct", c.out.type(types.vector(I1, 2)), test, test)
    id = c.op("Select", c.out.type(inst.type), test, *(c.ids[each] for each in choices))
    return mark_float(c, inst, id) if inst.type.scalar.kind == "float" else id


@HANDLERS.add(op.EXTRACTVALUE, op.INSERTVALUE)
def member(c: Code, inst: MemberAccess) -> int:
    name = "CompositeExtract" if inst.opcode is op.EXTRACTVALUE else "CompositeInsert"
    return c.op(name, c.result_type(inst), *map(c.value, reversed(inst.operands)), *inst.indices)


@HANDLERS.add(op.EXTRACTELEMENT, op.INSERTELEMENT)
def lane(c: Code, inst: Inst) -> int:
    *values, index = inst.operands
    verb = "Extract" if inst.opcode is op.EXTRACTELEMENT else "Insert"
    type = c.out.type(inst.type)
    if index.known is None:
        return c.op(f"Vector{verb}Dynamic", type, *(c.ids[operand] for operand in inst.operands))
    return c.op(
        f"Composite{verb}",
        type,
        *(c.ids[value] for value in reversed(values)),
        index.known % values[0].type.lanes,
    )


@HANDLERS.add(op.SHUFFLEVECTOR)
def shuffle(c: Code, inst: Shuffle) -> int:
    lanes = [max(lane, 0) for lane in inst.mask]
    return c.op(
        "VectorShuffle",
        c.out.type(inst.type),
        *(c.ids[operand] for operand in inst.operands),
        *lanes,
    )
