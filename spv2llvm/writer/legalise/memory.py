"""Loads and stores of types that SPIR-V cannot keep in memory, as ones of their parts."""

from __future__ import annotations

import operator
from functools import reduce

from spv2llvm.ir import constants, types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.layout import align_at, units_of
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Flags, Value
from spv2llvm.writer.legalise.builder import LegalBuilder


def _units(b: LegalBuilder, type: Type) -> list[tuple[int, Type]]:
    """The parts of a value that cannot be stored whole. They cover only its own bytes."""
    if type.is_aggregate or (type.lanes and type.element.width % 8 == 0):
        return [(b.layout.offset(type, at), type.member(at)) for at in constants.members(type)]
    return units_of(b.layout.store_size(type))


def _is_bits(type: Type) -> bool:
    return type.kind == "int" or bool(type.lanes and type.element.width % 8)


def read(b: LegalBuilder, type: Type, address: Value, align: int, flags: Flags = ()) -> Value:
    if b.type_rules.is_storable(type):
        return b.load(type, address, align, flags)
    units = _units(b, type)
    parts = [read(b, unit, b.offset(address, at), align_at(align, at), flags) for at, unit in units]
    if not _is_bits(type):
        return b.compose(type, parts)
    word = types.integer(type.bits)
    shifted = [Expr(b, part).to(word, False) << (8 * at) for part, (at, _) in zip(parts, units)]
    return b.bitcast(reduce(operator.or_, shifted).value, type)


def write(b: LegalBuilder, value: Value, address: Value, align: int, flags: Flags = ()) -> None:
    type = value.type
    if b.type_rules.is_storable(type):
        b.store(value, address, align, flags)
        return
    units = _units(b, type)
    if _is_bits(type):
        bits = Expr(b, b.bitcast(value, types.integer(type.bits)))
        parts = [bits.lshr(8 * at).to(unit, False).value for at, unit in units]
    else:
        parts = b.pieces(value)
    for part, (at, _) in zip(parts, units):
        write(b, part, b.offset(address, at), align_at(align, at), flags)
