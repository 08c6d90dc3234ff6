"""Legalises LLVM's atomic instructions. What SPIR-V lacks becomes a compare-and-exchange loop."""

from __future__ import annotations

import operator
from collections.abc import Callable

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, AtomicRMW, CmpXchg, Load, Store
from spv2llvm.ir.types import HALF, I32, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.storage import SPACE
from spv2llvm.spirv.grammar import OP
from spv2llvm.writer.capabilities.requirements import CAPABILITY
from spv2llvm.writer.instructions import CompareExchange, atomic_operation
from spv2llvm.writer.legalise import memory
from spv2llvm.writer.legalise.builder import LegalBuilder

Update = Callable[[Expr], Expr]  # from the bits in memory to those that replace them
NATIVE: dict[str, str] = {operation: name for name, operation in opcodes.ATOMICS.items()}
# The new value, from the old one and the operands.
UPDATES: dict[str, Callable[..., Expr]] = {
    **dict.fromkeys(("add", "fadd"), operator.add),
    **dict.fromkeys(("xchg", "store"), lambda old, x: x),
    "cmpxchg": lambda old, expected, x: old.eq(expected).select(x, old),
    **dict.fromkeys(("sub", "fsub"), operator.sub),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda old, x: ~(old & x),
    "min": Expr.min,
    "max": Expr.max,
    "umin": lambda old, x: old.call("umin", x),
    "umax": lambda old, x: old.call("umax", x),
    "fmin": lambda old, x: old.call("minnum", x),
    "fmax": lambda old, x: old.call("maxnum", x),
    "fminimum": lambda old, x: old.call("minimum", x),
    "fmaximum": lambda old, x: old.call("maximum", x),
    "uinc_wrap": lambda old, x: old.below(x).select(old + 1, 0),
    "udec_wrap": lambda old, x: (old.eq(0) | old.above(x)).select(x, old - 1),
    "usub_cond": lambda old, x: old.below(x).select(old, old - x),
    "usub_sat": lambda old, x: old.call("usub.sat", x),
}


def _ordered_like(b: LegalBuilder, model: Access, made: Access) -> Access:
    made.ordering, made.syncscope, made.align = model.ordering, model.syncscope, model.align
    if isinstance(made, CmpXchg) and isinstance(model, CmpXchg):
        made.failure_ordering = model.failure_ordering
    return b.emit(made)


def _has_instruction(b: LegalBuilder, operation: str, type: Type) -> bool:
    if operation not in NATIVE and operation not in ("load", "store", "cmpxchg"):
        return False
    if operation in NATIVE and not b.needs.permits(OP.by_name[NATIVE[operation]]):
        return False
    if type.lanes:
        is_halves = type.element is HALF and type.lanes in (2, 4) and operation in NATIVE
        return is_halves and b.needs.permits(CAPABILITY.by_name["AtomicFloat16VectorNV"])
    if type is HALF and operation in ("fadd", "fmin", "fmax"):
        kind = "Add" if operation == "fadd" else "MinMax"
        return b.needs.permits(CAPABILITY.by_name[f"AtomicFloat16{kind}EXT"])
    return type.width >= 32 or (type is HALF and b.flavour.has_narrow_atomics)


def _by_exchange(
    b: LegalBuilder, inst: Access, address: Value, word: Type, update: Update | None
) -> Expr:
    """The bits that were in memory. Without `update` they are only loaded."""
    if not update:
        return Expr(b, _ordered_like(b, inst, Load(word, address)))
    guess, loop, after = b.variable(constants.zero(word)), b.new_block(), b.new_block()
    b.jump(loop)
    b.move(loop)
    expected = guess.get()
    new = update(Expr(b, expected)).value
    seen = _ordered_like(b, inst, CompareExchange(address, expected, new))
    guess.set(seen)
    b.branch(b.compare("eq", seen, expected), after, loop)
    b.move(after)
    return Expr(b, seen)


def _within_word(
    b: LegalBuilder, inst: Access, address: Value, field: Type, update: Update | None
) -> Expr:
    """An 8-bit or 16-bit atomic, as one on the aligned 32-bit word that holds it."""
    if not b.flavour.has_addresses:
        raise UnsupportedError(f"a shader has no such atomic operation on {field.width} bits")
    start = Expr(b, constants.zero(types.integer(b.layout.bits(address.type))))
    if inst.align < 4:
        start = Expr(b, b.cast(op.PTRTOINT, address, start.type)) & 3
    shift = start.to(I32) * 8

    def replaced(word: Expr) -> Expr:
        old = word.lshr(shift).to(field)
        return word ^ ((old ^ update(old)).to(I32, False) << shift) if update else word

    word = _by_exchange(b, inst, b.offset(address, (-start).value), I32, update and replaced)
    return word.lshr(shift).to(field)


def _emulated(
    b: LegalBuilder, inst: Access, operation: str, address: Value, type: Type, values: list[Value]
) -> Value:
    if type.bits not in (8, 16, 32, 64):
        raise UnsupportedError(f"an atomic operation on {type} has no SPIR-V form")
    word = types.integer(type.bits)

    def update(bits: Expr) -> Expr:
        operands = [Expr(b, each) for each in (b.bitcast(bits.value, type), *values)]
        return Expr(b, b.bitcast(UPDATES[operation](*operands).value, word))

    perform = _within_word if word.width < 32 else _by_exchange
    return b.bitcast(perform(b, inst, address, word, update if values else None).value, type)


def _instruction(model: Access, address: Value, type: Type, values: list[Value]) -> Access:
    if isinstance(model, AtomicRMW):
        operation = "fadd" if model.operation == "fsub" else model.operation
        return AtomicRMW(operation, address, values[0])
    if isinstance(model, CmpXchg):
        return CompareExchange(address, *values)
    return Store(values[0], address) if values else Load(type, address)


def atomic(b: LegalBuilder, inst: Access, operands: list[Value]) -> Value | None:
    at = int(inst.opcode is op.STORE)
    address, values = operands[at], operands[:at] + operands[at + 1 :]
    type = held = values[0].type if values else inst.type
    if not b.type_rules.is_legal(type):
        raise UnsupportedError(f"an atomic operation on {type} has no SPIR-V form")
    if type.kind == "pointer":  # which SPIR-V's atomics do not take
        held = types.integer(b.layout.bits(type))
        values = [b.cast(op.PTRTOINT, value, held) for value in values]
    operation = atomic_operation(inst)
    if operation == "fsub":
        operation, values = "fadd", [b.fneg(values[0])]
    old: Value
    is_private = address.type.addrspace in (SPACE["Function"], SPACE["Private"])
    if is_private and not b.flavour.has_private_atomics:
        old = memory.read(b, held, address, inst.align)  # which no other invocation can reach
        if values:
            new = UPDATES[operation](*(Expr(b, each) for each in (old, *values)))
            memory.write(b, new.value, address, inst.align)
    elif not _has_instruction(b, operation, held):
        old = _emulated(b, inst, operation, address, held, values)
    else:
        old = _ordered_like(b, inst, _instruction(inst, address, held, values))
    if operation == "store":
        return None
    result = b.cast(op.INTTOPTR, old, type)
    if operation == "cmpxchg":
        return b.compose(inst.type, [result, b.compare("eq", old, values[0])])
    return result
