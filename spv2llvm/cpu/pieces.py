"""Loads and stores an integer of any width as pieces of the widths that CPUs have."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from spv2llvm.ir import types
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.layout import units_of
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value


def _bytes(type: Type) -> int:
    return (type.width + 7) // 8


def load_in_pieces(type: Type, load: Callable[[int, Type], Expr]) -> Value:
    """`load` takes a piece's offset and type."""
    whole = types.integer(8 * _bytes(type))
    first, *rest = [
        load(at, piece).to(whole, False) << (8 * at) for at, piece in units_of(_bytes(type))
    ]
    return sum(rest, first).to(type).value


def pieces_of(value: Expr) -> Iterator[tuple[int, Value]]:
    """What to store, and at which offsets."""
    for at, piece in units_of(_bytes(value.type)):
        yield at, value.lshr(8 * at).to(piece, False).value
