"""Intrinsics that touch memory, move lanes, or only inform the optimiser."""

from __future__ import annotations

from itertools import islice

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import NUMBERS, MetadataArgument, i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Binary, Cast
from spv2llvm.ir.intrinsics import CONSTRAINED, HINTS, MASKED, PASS_THROUGH, TRAPS, constraints
from spv2llvm.ir.transforms import expansions
from spv2llvm.ir.transforms.copies import Copy
from spv2llvm.ir.types import I8, I32, VOID, Type
from spv2llvm.ir.values import CONTRACT, VOLATILE, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import OP
from spv2llvm.writer.instructions import CopyMemory
from spv2llvm.writer.legalise import memory
from spv2llvm.writer.legalise.builder import LegalBuilder
from spv2llvm.writer.legalise.intrinsics import UnknownIntrinsicError
from spv2llvm.writer.offsets import linear

LONGEST_STRAIGHT_COPY = 64  # units
CONVERSIONS = opcodes.inverse(opcodes.CASTS) | {op.FPTRUNC: "FConvert"}


def copy(b: LegalBuilder, name: str, operands: list[Value], align: int) -> None:
    """memcpy, memmove or memset. A kernel has an instruction for the first."""
    target, source, size, volatile = operands
    if size.known == 0:
        return
    flags = VOLATILE if volatile.known else ()
    has_addresses = b.flavour.has_addresses
    size = b.resize(size, types.integer(b.layout.bits(target.type)) if has_addresses else I32)
    spaces = {target.type.addrspace, source.type.addrspace}
    may_overlap = name == "memmove" and (len(spaces) == 1 or SPACE["Generic"] in spaces)
    if name != "memset" and not may_overlap and has_addresses:
        b.emit(CopyMemory([target, source, size], align if align > 1 else 0, flags))
        return
    granularity, widest = linear([(size, 1)]).granularity, b.flavour.least_unit.width // 8
    step = min((granularity & -granularity) or widest, widest)
    pieces = Copy(target, source, size, step, min(align, step), flags, may_overlap)
    if size.known is not None and size.known <= LONGEST_STRAIGHT_COPY * step and not has_addresses:
        pieces.unrolled(b, size.known)
    elif name == "memset" and source.known == 0 and size.known and has_addresses:
        b.store(constants.zero(types.array(I8, size.known)), target, 1, flags)
    else:
        pieces.in_loop(b)


def _constrained(b: LegalBuilder, name: str, type: Type, operands: list[Value]) -> Value:
    operation, rounding, predicate = constraints(name, operands)
    operands = [each for each in operands if not isinstance(each, MetadataArgument)]
    opcode = op.BY_NAME.get(operation, op.NONE)
    if rounding:
        return b.calls.call(b, CONVERSIONS[opcode], type, operands, "_" + rounding)
    if predicate:
        return b.compare(predicate, *operands)
    if opcode in op.BINARY:
        return b.pure(Binary(opcode, operands[0], operands[1]))
    if opcode in op.CASTS and opcode is not op.TRUNC:  # which here is the rounding function
        return b.pure(Cast(opcode, operands[0], type))
    return b.intrinsic(operation, operands, type)


def _by_formula(b: LegalBuilder, name: str, type: Type, operands: list[Value]) -> Value:
    """One of the `expansions.WHOLE`, whose result may be a struct of vectors."""

    def lanes(value: Value) -> list[Expr]:
        return [Expr(b, each) for each in (b.pieces(value) if value.type.lanes else [value])]

    fields = type.fields if type.kind == "struct" else [type]
    zeros = [zero for field in fields for zero in lanes(constants.zero(field))]
    found = (each.value for each in expansions.WHOLE[name](zeros, *map(lanes, operands)))
    parts = [b.compose(field, list(islice(found, field.lanes or 1))) for field in fields]
    return b.compose(type, parts) if type.kind == "struct" else parts[0]


def intrinsic(
    b: LegalBuilder, name: str, type: Type, operands: list[Value], align: int = 0
) -> Value | None:
    """`name` has neither `llvm.` nor the types. `align` is that of a copy's pointers."""
    is_hint = name in ("assume", "expect") and b.type_rules.is_legal(type)
    if is_hint and b.needs.is_asked_for(
        "SPV_KHR_expect_assume", "ExpectAssumeKHR", OP.by_name["ExpectKHR"]
    ):
        return b.op("AssumeTrueKHR" if name == "assume" else "ExpectKHR", type, operands)
    if name in HINTS or name.startswith("dbg."):
        return None if type is VOID else constants.zero(type)
    if name in PASS_THROUGH:
        return operands[0]
    if name in ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline"):
        copy(b, name.partition(".")[0], operands, align or 1)
        return None
    if name == "experimental.memset.pattern":
        target, pattern, count, volatile = operands
        with b.count(constants.zero(count.type), count) as index:
            memory.write(
                b,
                pattern,
                b.gep(pattern.type, target, [index]),
                1,
                VOLATILE if volatile.known else (),
            )
        return None
    if name in CONSTRAINED:
        return _constrained(b, name, type, operands)
    if name == "is.constant":
        return constants.number(type, isinstance(operands[0], NUMBERS))
    if name in expansions.WHOLE:
        return _by_formula(b, name, type, operands)
    if name == "ptrmask":
        address = b.cast(op.PTRTOINT, operands[0], operands[1].type)
        return b.offset(operands[0], b.sub(b.and_(address, operands[1]), address))
    if name in ("readcyclecounter", "readsteadycounter"):
        return b.op("ReadClockKHR", type, [i32(opcodes.SCOPE["Device"])])
    if name in MASKED:
        return _masked(b, name, type, operands)
    if name in TRAPS:  # left by `traps.lower` only where the extension is wanted
        return b.op("AbortKHR", VOID, [i32(0)])
    if not operands or type is VOID:
        raise UnknownIntrinsicError(f"the intrinsic llvm.{name} has no SPIR-V form")
    if name == "fmuladd" and (b.needs.target.contraction == "off" or not b.needs.target.uses_mad):
        product = b.binary(op.FMUL, operands[0], operands[1], CONTRACT)
        return b.binary(op.FADD, product, operands[2], CONTRACT)
    return b.intrinsic(name, operands, type)


def _masked(b: LegalBuilder, name: str, type: Type, operands: list[Value]) -> Value | None:
    data, where, mask = operands if type is VOID else (operands[2], *operands[:2])
    element, results = data.type.element, []
    if where.type.lanes:
        places = b.pieces(where)
    elif name in ("masked.expandload", "masked.compressstore"):
        ranks = expansions.ranks([Expr(b, each) for each in b.pieces(mask)])
        places = [b.gep(element, where, [rank.value]) for rank in ranks]
    elif b.layout.is_bit_packed(data.type):
        raise UnsupportedError(f"llvm.{name} of {element}, whose lanes are packed, has no form")
    else:
        places = [b.gep(element, where, [i32(at)]) for at in range(data.type.lanes)]
    for value, place, wanted in zip(b.pieces(data), places, b.pieces(mask)):
        result = b.variable(value)
        with b.when(wanted):
            if type is VOID:
                memory.write(b, value, place, 1)
            else:
                result.set(memory.read(b, element, place, 1))
        results.append(result.get())
    return None if type is VOID else b.compose(type, results)
