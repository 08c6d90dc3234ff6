"""Intrinsics and atomics that touch memory, or that only inform the optimiser."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.errors import UnsupportedError
from spv2llvm.llvm import constants, types
from spv2llvm.llvm.constants import i32
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.intrinsics import HINTS, PASS_THROUGH, TRAPS
from spv2llvm.llvm.types import I8, I32, VOID, Type
from spv2llvm.llvm.values import BINARY, CASTS, Inst, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import OP
from spv2llvm.writer.legal import Legal
from spv2llvm.writer.offsets import linear

LONGEST_STRAIGHT_COPY = 64  # units
ROUNDINGS = {
    "tonearest": "",
    "dynamic": "",
    "towardzero": "_rtz",
    "upward": "_rtp",
    "downward": "_rtn",
}
CONVERSIONS = opcodes.inverse(opcodes.CASTS) | {"fptrunc": "FConvert"}
# The new value, from the old one and the operand, for what SPIR-V has no atomic instruction.
UPDATES = {
    "nand": lambda old, x: ~(old & x),
    "fmaximum": lambda old, x: old.call("maximum", x),
    "fminimum": lambda old, x: old.call("minimum", x),
    "uinc_wrap": lambda old, x: old.below(x).select(old + 1, 0),
    "udec_wrap": lambda old, x: (old.eq(0) | old.above(x)).select(x, old - 1),
    "usub_cond": lambda old, x: old.below(x).select(old, old - x),
    "usub_sat": lambda old, x: old.call("usub.sat", x),
    "fadd": lambda old, x: old + x,
    "fmin": lambda old, x: old.call("minnum", x),
    "fmax": lambda old, x: old.call("maxnum", x),
}
NATIVE = opcodes.inverse(opcodes.ATOMICS)


def copy(b: Legal, name: str, target: Value, source: Value, size: Value, volatile: Value) -> None:
    """memcpy, memmove or memset. A kernel has an instruction for the first."""
    flags = "volatile " if volatile.known else ""
    size = b.resize(size, I32 if b.is_shader else types.integer(b.layout.bits(target.type)))
    spaces = {target.type.addrspace, source.type.addrspace}
    may_overlap = name == "memmove" and (len(spaces) == 1 or SPACE["Generic"] in spaces)
    # OpCopyMemorySized cannot have a constant size of 0.
    if name != "memset" and not may_overlap and not b.is_shader and size.known != 0:
        b.emit("copy", VOID, [target, source, size], None, flags)
        return
    form = linear([(size, 1)])
    step = min(form.granularity & -form.granularity or 4, 4) if b.is_shader else 1
    unit = types.integer(8 * step)

    def fetch(at: Value | int) -> Value:
        if name == "memset":
            return (Expr(b, source).to(unit, False) * 0x01010101).value
        return b.load(unit, b.offset(source, at), step, flags)

    if size.known is not None and size.known <= LONGEST_STRAIGHT_COPY * step and b.is_shader:
        for at, value in [(at, fetch(at)) for at in range(0, size.known, step)]:
            b.store(value, b.offset(target, at), step, flags)
        return
    if name == "memset" and source.known == 0 and size.known and not b.is_shader:
        b.store(constants.zero(types.array(I8, size.known)), target, 1, flags)
        return
    backwards: Value = constants.FALSE
    if may_overlap:
        generic = types.pointer(SPACE["Generic"])
        ends = [
            each if len(spaces) == 1 else b.cast("addrspacecast", each, generic)
            for each in (target, source)
        ]
        backwards = b.compare("ugt", *ends)
    count = Expr(b, size).udiv(step)
    with b.count(count.lift(0).value, count.value) as index:
        place = (Expr(b, backwards).select(count - 1 - Expr(b, index), Expr(b, index)) * step).value
        b.store(fetch(place), b.offset(target, place), step, flags)


def _constrained(b: Legal, name: str, type: Type, operands: list[Value]) -> Value:
    """No device traps, so only a rounding direction matters."""
    notes = [
        str(each.detail).partition('!"')[2].partition('"')[0]
        for each in operands
        if each.opname == "metadata"
    ]
    operands = [each for each in operands if each.opname != "metadata"]
    direction = next((note[6:] for note in notes if note.startswith("round.")), "dynamic")
    postfix = ROUNDINGS.get(direction)
    if postfix and name in CONVERSIONS:
        return b.calls.call(b, CONVERSIONS[name], type, operands, postfix)
    if postfix != "":
        raise UnsupportedError(f"{name} that rounds {direction} has no SPIR-V form")
    if name.startswith("fcmp"):
        return b.compare(notes[0], *operands)
    return (
        b.pure(name, type, operands)
        if name in BINARY | CASTS
        else b.intrinsic(name, operands, type)
    )


def intrinsic(b: Legal, name: str, type: Type, operands: list[Value]) -> Value | None:
    """`name` has neither `llvm.` nor the types."""
    keeps_hints = b.needs.target.names("SPV_KHR_expect_assume") or (
        "ExpectAssumeKHR" in b.needs.stated and b.needs.permits(OP.by_name["ExpectKHR"])
    )
    if name in ("assume", "expect") and keeps_hints and b.types.is_legal(type):
        return b.op("AssumeTrueKHR" if name == "assume" else "ExpectKHR", type, operands)
    if name in HINTS or name.startswith("dbg."):
        return None if type is VOID else constants.zero(type)
    if name in PASS_THROUGH:
        return operands[0]
    if name.startswith(("memcpy", "memmove", "memset")) and len(operands) == 4:
        copy(b, name.partition(".")[0], *operands)
        return None
    if name.startswith("experimental.constrained."):
        return _constrained(b, name.rpartition(".")[2], type, operands)
    if name == "is.constant":
        return constants.number(type, operands[0].opname in ("int", "float"))
    if name == "objectsize":  # unknown, which is 0 as a least size and -1 as a most
        return constants.number(type, 0 if operands[1].known == 1 else -1)
    if name == "ptrmask":
        address = b.cast("ptrtoint", operands[0], operands[1].type)
        return b.offset(operands[0], b.sub(b.and_(address, operands[1]), address))
    if name in ("readcyclecounter", "readsteadycounter"):
        return b.op("ReadClockKHR", type, [i32(opcodes.SCOPE["Device"])])
    if name.startswith("masked."):
        return _masked(b, name, type, operands)
    if name in TRAPS:  # left by `traps.lower` only where the extension is wanted
        return b.op("AbortKHR", VOID, [i32(0)])
    if not operands or type is VOID:
        raise UnsupportedError(f"the intrinsic llvm.{name} has no SPIR-V form")
    return b.intrinsic(name, operands, type)


def _masked(b: Legal, name: str, type: Type, operands: list[Value]) -> Value | None:
    if name not in ("masked.load", "masked.gather", "masked.store", "masked.scatter"):
        raise UnsupportedError(f"the intrinsic llvm.{name} has no SPIR-V form")
    data, where, mask = operands if type is VOID else (operands[2], *operands[:2])
    element, results = data.type.element, []
    places = (
        b.pieces(where)
        if where.type.lanes
        else [b.gep(element, where, [i32(at)]) for at in range(data.type.lanes)]
    )
    for value, place, wanted in zip(b.pieces(data), places, b.pieces(mask)):
        result = b.variable(value)
        with b.when(wanted):
            if type is VOID:
                b.write(value, place, 1)
            else:
                result.set(b.read(element, place, 1))
        results.append(result.get())
    return None if type is VOID else b.compose(type, results)


def _like(
    b: Legal, model: Inst, opname: str, type: Type, operands: list[Value], detail: str | None = None
) -> Inst:
    made = b.emit(opname, type, operands, detail)
    made.ordering, made.syncscope, made.align = model.ordering, model.syncscope, model.align
    return made


def atomic(b: Legal, inst: Inst, operands: list[Value]) -> Value | None:
    """SPIR-V's atomics take no pointers, and lack some operations."""
    at = int(inst.opname == "store")
    address, values = operands[at], operands[:at] + operands[at + 1 :]
    type = values[0].type if values else inst.type
    if type.width == 1 or not b.types.is_legal(type):
        raise UnsupportedError(f"an atomic operation on {type} has no SPIR-V form")
    word = types.integer(b.layout.bits(type))
    if type.kind == "pointer":
        values = [b.cast("ptrtoint", value, word) for value in values]
    held, operation = word if type.kind == "pointer" else type, inst.detail
    if operation == "fsub":
        operation, values = "fadd", [b.pure("fneg", type, values)]
    if inst.opname == "atomicrmw" and not (
        operation in NATIVE and b.needs.permits(OP.by_name[NATIVE[operation]])
    ):
        old = _by_exchange(
            b,
            inst,
            address,
            word,
            lambda seen: UPDATES[operation](seen.view(type), Expr(b, values[0])).bits,
        )
        return b.bitcast(old, type)
    if inst.opname == "store":
        _like(b, inst, "store", VOID, [values[0], address])
        return None
    old = _like(b, inst, inst.opname, held, [address, *values], operation)
    result = b.cast("inttoptr", old, type)
    return (
        b.compose(inst.type, [result, b.compare("eq", old, values[0])])
        if inst.opname == "cmpxchg"
        else result
    )


def _by_exchange(
    b: Legal, inst: Inst, address: Value, word: Type, update: Callable[[Expr], Expr]
) -> Value:
    guess, loop, after = b.variable(constants.zero(word)), b.new_block(), b.new_block()
    b.jump(loop)
    b.move(loop)
    expected = guess.get()
    seen = _like(b, inst, "cmpxchg", word, [address, expected, update(Expr(b, expected)).value])
    seen.ordering += " monotonic"
    guess.set(seen)
    b.branch(b.compare("eq", seen, expected), after, loop)
    b.move(after)
    return seen
