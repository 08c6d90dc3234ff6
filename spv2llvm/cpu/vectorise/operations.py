"""One instruction of the flat form, for a whole vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from spv2llvm.cpu.flat import DIVISIONS, operation
from spv2llvm.cpu.vectorise import affine, collectives
from spv2llvm.cpu.vectorise.atomics import Updater
from spv2llvm.cpu.vectorise.lanes import Lanes
from spv2llvm.cpu.vectorise.memory import Emitter
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.intrinsics import SUFFIXES
from spv2llvm.ir.types import DOUBLE, FLOAT, I32, I64, PTR, VOID
from spv2llvm.ir.values import Inst, Value

# Intrinsics whose second operand is the same for all lanes.
WITH_IMMEDIATE = {"llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.is.fpclass"}
# By name: its AVX-512 intrinsic, and the operands between its own and the mask.
NATIVES = {
    "scalef": ("mask.scalef", ()),
    "getexp": ("mask.getexp", ()),
    "getmant": ("mask.getmant", (12,)),
    "rsqrt14": ("rsqrt14", ()),
}
CURRENT_ROUNDING = 4
IMPURE = {"read", "part", "write", "atomic", "phi", "spill", "reload"}


def is_pure(inst: Inst) -> bool:
    """Whether it may run where the kernel would not have run it."""
    if inst.opname == "call":
        return operation(inst).startswith(("llvm.", "jit.native", "jit.peek", "jit.lookup"))
    return inst.opname not in IMPURE


def _divide(opname: str, left: Expr, right: Expr) -> Value:
    """No CPU divides vectors of integers, but a float with enough bits gives the exact quotient."""
    signed, real = opname[0] == "s", FLOAT if left.width <= 16 else DOUBLE
    quotient = (left.to(real, signed) / right.to(real, signed)).to(left.type.scalar, signed)
    quotient = quotient.frozen()
    return (quotient if opname.endswith("div") else left - quotient * right).value


def _plain(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    flags = "contract " if "contract" in inst.flags else ""
    if inst not in x.varying:
        return x.b.pure(inst.opname, inst.type, _safe(x, inst, operands), inst.detail, flags)
    keep = int(inst.opname == "select")
    operands = operands[:keep] + [x.spread(operand) for operand in operands[keep:]]
    if inst.opname in DIVISIONS and not operands[1].is_constant and inst.type.width <= 32:
        return _divide(inst.opname, *map(x.expr, operands))
    return x.b.pure(inst.opname, x.wide(inst.type), _safe(x, inst, operands), inst.detail, flags)


def _safe(x: Lanes, inst: Inst, operands: list[Value]) -> list[Value]:
    """LLVM may have dropped the guard of a division that it knew was not reached with a zero."""
    if inst.opname not in DIVISIONS or operands[1].known not in (None, 0):
        return operands
    left, right = (x.expr(each).frozen() for each in operands)
    return [left.value, right.safe_divisor(left, signed=inst.opname[0] == "s").value]


def _intrinsic(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    name, type, symbol = operation(inst), inst.type, inst.detail.name
    if inst in x.varying:
        operands = [
            v if at and name in WITH_IMMEDIATE else x.spread(v) for at, v in enumerate(operands)
        ]
        suffixes = SUFFIXES.search(symbol)
        symbol = name + suffixes[0].replace(".", f".v{x.width}") if suffixes else name
        type = x.wide(type)
    flags = "contract " if "contract" in inst.flags else ""
    return x.b.pure("call", type, operands, x.b.declare(symbol, type, operands), flags)


def _native(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    b, count = x.b, 512 // inst.type.width
    stem, immediates = NATIVES[operation(inst).rpartition(".")[2]]
    name = f"llvm.x86.avx512.{stem}.{'ps' if inst.type is FLOAT else 'pd'}.512"
    lanes = x.width if inst in x.varying else 1
    total, columns = max(lanes, count), []
    for operand in operands:
        vector = operand if operand.type.lanes else b.splat(operand, total)
        repeated = b.shuffle(vector, None, [k % vector.type.lanes for k in range(total)])
        columns.append(x.slices(repeated, count))
    type, pieces = types.vector(inst.type, count), []
    unmasked = [constants.zero(type), constants.number(types.integer(count), -1)]
    rounding = [i32(CURRENT_ROUNDING)] if stem.startswith("mask") else []
    for row in zip(*columns):
        arguments = [*row, *map(i32, immediates), *unmasked, *rounding]
        pieces.append(b.pure("call", type, arguments, b.declare(name, type, arguments)))
    whole = x.concatenate(pieces)
    return b.shuffle(whole, None, range(lanes)) if inst in x.varying else b.extract(whole, 0)


def _libm(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    wanted, otherwise, *arguments = operands
    name = operation(inst).rpartition(".")[2]

    def one(_: object, *own: Value) -> list[Value]:
        return [x.b.resize(x.call(name, DOUBLE, own), inst.type)]

    if inst not in x.varying:
        return x.choose(x.b.not_(wanted), lambda: [otherwise], lambda: one(None, *arguments))[0]
    mask, otherwise = x.both(x.mask, x.spread(wanted)), x.spread(otherwise)

    def some() -> list[Value]:
        return [x.b.select(mask, x.each_lane(mask, arguments, [inst.type], one)[0], otherwise)]

    if wanted.known:
        return some()[0]
    return x.choose(x.bits(mask).eq(0).value, lambda: [otherwise], some)[0]


def _per_lane(action: Callable[..., Value]) -> Callable[[Lanes, Inst, list[Value]], Value]:
    def emit(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
        if inst not in x.varying:
            return action(x, *operands)
        return x.each_lane(x.mask, operands, [inst.type], lambda _, *own: [action(x, *own)])[0]

    return emit


def _peek(x: Lanes, address: Value) -> Value:
    return x.b.load(I64, x.b.cast("inttoptr", address, PTR), 8)


def _print(x: Lanes, inst: Inst, operands: list[Value]) -> None:
    """A record has its site, its unit, its vector, its lane, and then the arguments."""
    site, *words = operands

    def one(lane: Expr, *own: Value) -> list[Value]:
        record = [site, x.unit, x.vector_number, lane.value, *own]
        address = x.call("spv2llvm_reserve", PTR, [x.worker, i64(8 * len(record))])
        for at, value in enumerate(record):
            x.b.store(x.b.resize(value, I64), x.b.offset(address, 8 * at), 8)
        return []

    x.each_lane(x.mask, words, [], one)


def _barrier(x: Lanes, inst: Inst, operands: list[Value]) -> None:
    x.require(x.bits().eq(x.bits(x.entry_mask)).value, lambda: x.fault(operands[0], x.bits()))


def _fence(x: Lanes, inst: Inst, operands: list[Value]) -> None:
    if operands[0].known:
        x.b.emit("fence", VOID, []).ordering = "seq_cst"


def _again(x: Lanes, value: Value, depth: int = 8) -> Value:
    is_cheap = value in x.varying and operation(value) in affine.RULES
    if not (isinstance(value, Inst) and is_cheap and depth):
        return x.get(value)
    emit = _intrinsic if value.opname == "call" else _plain
    return emit(x, value, [_again(x, operand, depth - 1) for operand in value.operands])


def _access(x: Lanes, inst: Inst, _: list[Value]) -> Any:
    if inst.opname == "atomic":
        results = Updater(x, inst).emit()
    else:
        results = Emitter(x, inst, lambda value: x.spread(_again(x, value))).emit()
    if inst not in x.varying:
        results = [x.lane(each, x.expr(i32(0))) for each in results]
    return results[0] if inst.opname == "atomic" else results


def _part(x: Lanes, inst: Inst, operands: list[Any]) -> Any:
    return operands[0][inst.detail]


RULES: dict[str, Callable[[Lanes, Inst, list[Any]], Any]] = {
    **dict.fromkeys(("read", "write", "atomic"), _access),
    "part": _part,
    "llvm": _intrinsic,
    "lanes": lambda x, inst, operands: collectives.emit(x, operation(inst), operands),
    "jit.native": _native,
    "jit.libm": _libm,
    **dict.fromkeys(("jit.peek", "jit.fetch"), _per_lane(_peek)),
    "jit.lookup": _per_lane(lambda x, *operands: x.call("spv2llvm_lookup", I32, operands)),
    "jit.clock": lambda x, inst, operands: x.call("spv2llvm_now", I64, []),
    "jit.print": _print,
    "jit.barrier": _barrier,
    **dict.fromkeys(("jit.fence", "jit.subgroup_barrier"), _fence),
    "jit.require": lambda x, inst, operands: x.require_each(*operands),
    "jit.fault": lambda x, inst, operands: x.require_each(constants.FALSE, operands[0], i64(0)),
}


def emit(x: Lanes, inst: Inst) -> None:
    words = operation(inst).split(".")
    rule = RULES.get(words[0]) or RULES.get(".".join(words[:2]), _plain)
    operands = [x.get(operand) for operand in inst.operands]
    if is_pure(inst) and all(each.is_constant or each in x.invariant for each in inst.operands):
        x.invariant.add(inst)
        usual, x.b = x.b, x.top
        x.values[inst] = rule(x, inst, operands)
        x.b = usual
    else:
        x.values[inst] = rule(x, inst, operands)
