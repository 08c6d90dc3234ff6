"""One instruction of the flat form, for a whole vector."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.cpu.forms.addressed import Atomic, Part, RegionAccess, is_pure
from spv2llvm.cpu.forms.scalar import called, operation
from spv2llvm.cpu.vectorise import affine, collectives
from spv2llvm.cpu.vectorise.atomics import Updater
from spv2llvm.cpu.vectorise.lanes import Lanes
from spv2llvm.cpu.vectorise.memory import Emitter
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32, i64
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call, Fence, callee_name
from spv2llvm.ir.intrinsics import SUFFIXES
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import DOUBLE, FLOAT, I32, I64, PTR
from spv2llvm.ir.values import CONTRACT, Inst, Value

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


def _divide(opcode: Opcode, left: Expr, right: Expr) -> Value:
    """No CPU divides vectors of integers, but a float with enough bits gives the exact quotient."""
    signed, real = opcode in op.SIGNED, FLOAT if left.width <= 16 else DOUBLE
    quotient = (left.to(real, signed) / right.to(real, signed)).to(left.type.scalar, signed)
    quotient = quotient.frozen()
    return (left - quotient * right if opcode in op.REMAINDERS else quotient).value


def _plain(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    flags = CONTRACT if "contract" in inst.flags else ()
    if inst not in x.varying:
        return x.b.pure(inst.like(inst.type, _safe(x, inst, operands), flags))
    keep = int(inst.opcode is op.SELECT)
    operands = operands[:keep] + [x.spread(operand) for operand in operands[keep:]]
    if inst.opcode in op.DIVISIONS and not operands[1].is_constant and inst.type.width <= 32:
        return _divide(inst.opcode, *map(x.expr, operands))
    return x.b.pure(inst.like(x.wide(inst.type), _safe(x, inst, operands), flags))


def _safe(x: Lanes, inst: Inst, operands: list[Value]) -> list[Value]:
    """LLVM may have dropped the guard of a division that it knew was not reached with a zero."""
    if inst.opcode not in op.DIVISIONS or operands[1].known not in (None, 0):
        return operands
    left, right = (x.expr(each).frozen() for each in operands)
    return [left.value, right.safe_divisor(left, signed=inst.opcode in op.SIGNED).value]


def _intrinsic(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    name, type, symbol = called(inst), inst.type, callee_name(inst)
    if inst in x.varying:
        operands = [
            v if at and name in WITH_IMMEDIATE else x.spread(v) for at, v in enumerate(operands)
        ]
        suffixes = SUFFIXES.search(symbol)
        symbol = name + suffixes[0].replace(".", f".v{x.width}") if suffixes else name
        type = x.wide(type)
    flags = CONTRACT if "contract" in inst.flags else ()
    return x.b.pure(Call(x.b.declare(symbol, type, operands), operands, flags))


def _native(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    b, count = x.b, 512 // inst.type.width
    stem, immediates = NATIVES[called(inst).rpartition(".")[2]]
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
        pieces.append(b.pure(Call(b.declare(name, type, arguments), arguments)))
    whole = x.concatenate(pieces)
    return b.shuffle(whole, None, range(lanes)) if inst in x.varying else b.extract(whole, 0)


def _libm(x: Lanes, inst: Inst, operands: list[Value]) -> Value:
    wanted, otherwise, *arguments = operands
    name = called(inst).rpartition(".")[2]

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
    return x.b.load(I64, x.b.cast(op.INTTOPTR, address, PTR), 8)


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
        x.b.emit(Fence("seq_cst"))


def _again(x: Lanes, value: Value, depth: int = 8) -> Value:
    is_cheap = value in x.varying and operation(value) in affine.RULES
    if not (isinstance(value, Inst) and is_cheap and depth):
        return x.get(value)
    emit = _intrinsic if isinstance(value, Call) else _plain
    return emit(x, value, [_again(x, operand, depth - 1) for operand in value.operands])


def _access(x: Lanes, inst: RegionAccess) -> None:
    if isinstance(inst, Atomic):
        results = Updater(x, inst).emit()
    else:
        results = Emitter(x, inst, lambda value: x.spread(_again(x, value))).emit()
    if inst not in x.varying:
        results = [x.lane(each, x.expr(i32(0))) for each in results]
    if isinstance(inst, Atomic):
        x.values[inst] = results[0]
    else:
        x.parts[inst] = results


# By the first word or two of a callee's name.
CALLS: dict[str, Callable[[Lanes, Inst, list[Value]], Value | None]] = {
    "llvm": _intrinsic,
    "lanes": lambda x, inst, operands: collectives.emit(x, called(inst), operands),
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
    if isinstance(inst, RegionAccess):
        _access(x, inst)
        return
    if isinstance(inst, Part):
        x.values[inst] = x.parts[inst.operands[0]][inst.index]
        return
    words = called(inst).split(".")
    rule = CALLS.get(words[0]) or CALLS.get(".".join(words[:2]), _plain)
    operands, usual = [x.get(operand) for operand in inst.operands], x.b
    if is_pure(inst) and all(each.is_constant or each in x.invariant for each in inst.operands):
        x.invariant.add(inst)
        x.b = x.top
    if result := rule(x, inst, operands):
        x.values[inst] = result
    x.b = usual
