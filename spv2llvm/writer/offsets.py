"""Byte offsets as `constant + sum(index * stride)`."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from spv2llvm.ir import constants, op
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import is_sum
from spv2llvm.ir.types import I32
from spv2llvm.ir.values import Value

NARROWING = {op.AND, op.OR, op.SELECT, op.ZEXT, op.UREM, op.SHL, op.LSHR}


class RepeatedIndex(Value):
    """An index that is used a second time, as in `a[i][i]`. Each use stays a term of its own."""

    def __init__(self, index: Value) -> None:
        self.type, self.index = index.type, _index(index)


def _index(term: Value) -> Value:
    return term.index if isinstance(term, RepeatedIndex) else term


class Offset(NamedTuple):
    """A number of bytes: `constant`, plus each of the `terms` times its stride."""

    constant: int = 0
    terms: Mapping[Value, int] = {}
    # How far the terms can be trusted to stay within the arrays whose strides they have.
    is_typed: bool = False  # they come from indices into the variable's own type
    is_loose: bool = False  # they are known to run across members
    # The last step may be an index into an array of bytes, which LLVM spells as a byte offset.
    may_index_bytes: bool = False
    # A constant step after a term leaves its element, as when the optimiser splits `a[i - 4]`.
    is_biased: bool = False
    # Such a step may have cancelled a member's offset: `s.b[i - 4]` then looks like `s.a[i]`.
    may_overrun: bool = False
    # The terms that the only one has replaced. Their strides still tell which array is meant.
    summed: Mapping[Value, int] = {}

    @property
    def is_zero(self) -> bool:
        return not self.constant and not self.terms

    @property
    def granularity(self) -> int:
        return math.gcd(self.constant, *self.terms.values())

    @property
    def reach(self) -> float:
        """The most that the terms can add. Infinite if they may also be negative."""
        sizes = [(possible_bits(_index(v)), v.type.width, s) for v, s in self.terms.items()]
        return sum(
            bits * stride if stride > 0 and not bits >> (width - 1) else math.inf
            for bits, width, stride in sizes
        )

    def moved(self, distance: int) -> Offset:
        return self._replace(constant=self.constant + distance) if distance else self

    def plus(self, constant: int, terms: Iterable[tuple[Value, int]]) -> Offset:
        """The sum. Its terms are no longer known to stay within any array."""
        found = dict(self.terms)
        for value, stride in terms:
            found[value] = found.get(value, 0) + stride
        kept = {value: stride for value, stride in found.items() if stride}
        return Offset(self.constant + constant, kept)

    def then(self, constant: int, terms: Iterable[tuple[Value, int]]) -> Offset:
        """As `plus`, but each term may be the index of another array."""
        found = dict(self.terms)
        for value, stride in terms:
            if stride:
                found[RepeatedIndex(value) if value in found else value] = stride
        return Offset(self.constant + constant, found)


def total(b: Builder, offset: Offset, unit: int = 1) -> Expr:
    """As an i32, in units that divide every stride."""
    found = Expr(b, constants.i32(0))
    for value, stride in offset.terms.items():
        term = Expr(b, _index(value)).to(I32)
        term = term if stride == unit else term * (stride // unit)
        found = term if found.value.known == 0 else found + term
    return found + offset.constant // unit if offset.constant // unit else found


def possible_bits(value: Value, depth: int = 6) -> int:
    """A mask of the bits that may be set in an integer."""
    opcode, every = value.opcode, (1 << value.type.width) - 1
    if value.known is not None:
        return value.known
    if not depth or opcode not in NARROWING:
        return every
    masks = [possible_bits(each, depth - 1) for each in value.operands[opcode is op.SELECT :]]
    first = masks[0]
    last: int | None = value.operands[-1].known
    if opcode in (op.AND, op.OR, op.SELECT, op.ZEXT):
        return reduce(operator.and_ if opcode is op.AND else operator.or_, masks)
    if not last or (opcode is not op.UREM and last >= value.type.width):
        return every
    if opcode is op.UREM:
        return (1 << (last - 1).bit_length()) - 1
    return (first << last) & every if opcode is op.SHL else first >> last


def coarsened(b: Builder, offset: Offset) -> Offset:
    """With the low bits that a term never has moved into its stride."""
    if 1 not in offset.terms.values():
        return offset
    terms: dict[Value, int] = {}
    for value, stride in offset.terms.items():
        bits = possible_bits(_index(value))
        zeros = (bits & -bits).bit_length() - 1
        if stride == 1 and 0 < zeros < 16:
            shift = op.ASHR if bits >> (value.type.width - 1) else op.LSHR
            value, stride = b.binary(shift, _index(value), zeros), 1 << zeros
        terms[value] = terms.get(value, 0) + stride
    return offset._replace(terms=terms)


def _factor(value: Value) -> int | None:
    """What it multiplies its first operand by, if that is a constant."""
    if value.opcode not in (op.MUL, op.SHL) or (right := value.operands[1]).known is None:
        return None
    if value.opcode is op.MUL:
        return constants.signed(right)
    return 1 << right.known if right.known < 31 else None


def linear(terms: Iterable[tuple[Value, int]], constant: int = 0) -> Offset:
    """Looks through extensions and constant factors. A shader's indices fit 32 bits."""
    found: list[tuple[Value, int]] = []
    pending = list(terms)
    for _ in range(256):
        if not pending:
            break
        value, stride = pending.pop()
        opcode, is_wide = value.opcode, value.type.width > 32 or stride < 4
        if value.known is not None:
            constant += constants.signed(value) * stride
        elif opcode in (op.SEXT, op.ZEXT) and value.operands[0].type is I32:
            pending.append((value.operands[0], stride))
        elif is_wide and (factor := _factor(value)) is not None:
            pending.append((value.operands[0], stride * factor))
        elif is_wide and is_sum(value):
            pending += [(each, stride) for each in value.operands]
        else:
            found.append((value, stride))
    return Offset().plus(constant, found + pending)
