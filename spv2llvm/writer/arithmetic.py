"""The SPIR-V for the legal LLVM instructions that only compute a value."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.llvm import types
from spv2llvm.llvm.types import I1
from spv2llvm.llvm.values import CASTS, Inst, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.opcodes import inverse
from spv2llvm.writer.code import CASTABLE, Code, writes
from spv2llvm.writer.output import PHYSICAL

INTEGER = inverse(opcodes.BINARY | opcodes.SHIFTS)
FLOAT = inverse(opcodes.FLOAT_BINARY) | {"fneg": "FNegate"}
LOGICAL = inverse(opcodes.LOGICAL) | {"eq": "LogicalEqual", "ne": "LogicalNotEqual"}
COMPARES = {"icmp": inverse(opcodes.INTEGER_COMPARES), "fcmp": inverse(opcodes.FLOAT_COMPARES)}
CORE_FAST_MATH = 0xFFFF  # the bits that need no extension
CONVERSIONS = inverse(opcodes.CASTS) | {
    cast: name for name, casts in opcodes.RESIZES.items() for cast in casts
}


@writes(*INTEGER)
def integer(c: Code, inst: Inst) -> int:
    ids, out, (left, right) = c.ids, c.out, inst.operands
    is_logical = inst.type.scalar is I1
    if inst.opname == "xor" and right.known == (1 << inst.type.scalar.width) - 1:
        return c.op("LogicalNot" if is_logical else "Not", out.type(inst.type), ids[left])
    name = (LOGICAL if is_logical else INTEGER)[inst.opname]
    id = c.op(name, out.type(inst.type), ids[left], ids[right])
    if inst.flags and c.symbols.keeps_wraps and inst.opname in ("add", "sub", "mul", "shl"):
        for decoration, flag in opcodes.WRAPS.items():
            if flag in inst.flags:
                out.mark(id, decoration)
    return id


def _is_product(value: Value) -> bool:
    return (value.operands[0] if value.opname == "fneg" else value).opname == "fmul"


def mark_float(c: Code, inst: Inst, id: int) -> None:
    """Says what may be done with a float result, where that is not the module's default."""
    flags, symbols = inst.flags, c.symbols
    if "contract" not in flags and "fast" not in flags:
        if symbols.has_fast_math_default:
            c.out.mark(id, "FPFastMathMode", 0)
        elif c.out.is_shader:
            c.out.mark(id, "NoContraction")
        elif inst.opname in ("fadd", "fsub") and any(map(_is_product, inst.operands)):
            c.fuses = False
    if flags and not (c.out.is_shader or symbols.has_fast_math_default):
        mask = sum(opcodes.FAST_MATH.get(flag, 0) for flag in flags.split()) & CORE_FAST_MATH
        if mask:
            c.out.mark(id, "FPFastMathMode", mask)


@writes(*FLOAT)
def real(c: Code, inst: Inst) -> int:
    out, operands = c.out, map(c.ids.__getitem__, inst.operands)
    if inst.type.scalar is types.BFLOAT:  # which can only be converted
        wide = out.type(inst.type.like(types.FLOAT))
        result = c.op(
            FLOAT[inst.opname], wide, *(c.op("FConvert", wide, each) for each in operands)
        )
        return c.op("FConvert", out.type(inst.type), result)
    id = c.op(FLOAT[inst.opname], out.type(inst.type), *operands)
    if inst.opname != "fneg":
        mark_float(c, inst, id)
    return id


@writes("icmp", "fcmp")
def compare(c: Code, inst: Inst) -> int:
    out, (left, right), type = c.out, inst.operands, inst.operands[0].type
    operands = [c.ids[left], c.ids[right]]
    if type.kind == "pointer" and not out.is_shader:
        word = out.type(types.integer(out.layouts.data.bits(type)))
        place = out.storage(type), c.place(left)[1]
        operands = [
            c.op(
                "ConvertPtrToU", word, c.ids[v] if c.place(v)[0] == place[0] else c.coerce(v, place)
            )
            for v in inst.operands
        ]
    elif type.scalar is types.BFLOAT:
        operands = [c.op("FConvert", out.type(type.like(types.FLOAT)), each) for each in operands]
    names = LOGICAL if type.scalar is I1 else COMPARES[inst.opname]
    return c.op(names[inst.detail], out.type(inst.type), *operands)


@writes(*CASTS)
def cast(c: Code, inst: Inst) -> int:
    out, (value,), opname = c.out, inst.operands, inst.opname
    if PHYSICAL in (inst.type, value.type):
        same = (inst.type.width or 64) == (value.type.width or 64)
        return c.ids[value] if same else c.op("UConvert", out.type(inst.type), c.ids[value])
    if inst.type.kind == "pointer":
        if out.is_shader:
            raise UnsupportedError("a shader cannot cast a pointer")
        if opname == "inttoptr":
            c.places[inst] = c.nominal(inst.type)
            return c.op("ConvertUToPtr", c.pointer_type(c.places[inst]), c.ids[value])
        storage, pointee = c.place(value)
        # What cannot be cast stays as it is, in the hope that it is only loaded from.
        if storage in (*CASTABLE, "Generic") or value.opname == "zero":
            storage = out.storage(inst.type)
        c.places[inst] = storage, pointee
        return c.coerce(value, c.places[inst])
    if opname == "ptrtoint":
        storage, pointee = c.place(value)
        wanted = out.storage(value.type), pointee
        source = c.coerce(value, wanted) if storage in CASTABLE else c.ids[value]
        return c.op("ConvertPtrToU", out.type(inst.type), source)
    return c.op(CONVERSIONS.get(opname, "Bitcast"), out.type(inst.type), c.ids[value])


@writes("select")
def select(c: Code, inst: Inst) -> int:
    condition, *choices = inst.operands
    if inst.type.kind == "pointer" and not c.out.is_shader:
        c.places[inst] = place = c.out.storage(inst.type), c.place(choices[0])[1]
        return c.op(
            "Select",
            c.pointer_type(place),
            c.ids[condition],
            *(c.coerce(each, place) for each in choices),
        )
    return c.op("Select", c.out.type(inst.type), *(c.ids[operand] for operand in inst.operands))


@writes("extractvalue", "insertvalue")
def member(c: Code, inst: Inst) -> int:
    name = "CompositeExtract" if inst.opname == "extractvalue" else "CompositeInsert"
    return c.op(name, c.result_type(inst), *map(c.value, reversed(inst.operands)), *inst.detail)


@writes("extractelement", "insertelement")
def lane(c: Code, inst: Inst) -> int:
    *values, index = inst.operands
    verb, type = inst.opname[:-7].title(), c.out.type(inst.type)
    if index.known is None:
        return c.op(f"Vector{verb}Dynamic", type, *(c.ids[operand] for operand in inst.operands))
    return c.op(
        f"Composite{verb}",
        type,
        *(c.ids[value] for value in reversed(values)),
        index.known % values[0].type.lanes,
    )


@writes("shufflevector")
def shuffle(c: Code, inst: Inst) -> int:
    lanes = [max(lane, 0) for lane in inst.detail]
    return c.op(
        "VectorShuffle",
        c.out.type(inst.type),
        *(c.ids[operand] for operand in inst.operands),
        *lanes,
    )
