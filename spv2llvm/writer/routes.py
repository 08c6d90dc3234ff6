"""Finds the access chain that leads to some bytes of a variable."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spv2llvm.llvm import constants
from spv2llvm.llvm.builder import Builder
from spv2llvm.llvm.constants import i32
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.types import I32
from spv2llvm.llvm.values import Value
from spv2llvm.mapping.memory import Memory
from spv2llvm.writer.offsets import Offset


class Route(NamedTuple):
    indices: tuple[Value, ...]
    memory: Memory
    condition: Value = constants.TRUE  # where it takes running to know which route is meant
    within: Value | None = None  # the byte offset, if the access is to a scalar of another type


class TooWide(Exception):
    """The access spans several parts, and has to be split."""


def total(b: Builder, offset: Offset, unit: int = 1) -> Expr:
    found = Expr(b, i32(0))
    for value, stride in offset.terms.items():
        found += Expr(b, value).to(I32) * (stride // unit)
    return found + offset.constant // unit


def _is_unsized(memory: Memory) -> bool:
    return (bool(memory.element) and not memory.count) or any(
        _is_unsized(part) for _, part in memory.members[-1:]
    )


def _takes(memory: Memory, offset: Offset, exactly: bool) -> bool:
    """Whether the terms can be indices of arrays in it. `exactly`: with no bias on them."""
    if not offset.terms:
        return 0 <= offset.constant < memory.size
    if memory.element:
        rest = {v: s for v, s in offset.terms.items() if s % memory.stride}
        if exactly and len(rest) < len(offset.terms) and not 0 <= offset.constant < memory.stride:
            return False
        return _takes(
            memory.element,
            offset._replace(constant=offset.constant % memory.stride, terms=rest),
            exactly,
        )
    return any(
        _takes(part, offset.moved(-start), exactly)
        for start, part in memory.members
        if not exactly or start <= offset.constant
    )


def _stays_in(member: Memory, offset: Offset) -> bool:
    """Whether the terms keep to the member that the constant leads into."""
    starts_bytes = member.decl.is_array and member.stride == 1 and not offset.constant
    return (
        offset.is_typed
        or offset.constant + offset.reach < member.size
        or (offset.may_index_bytes and starts_bytes)
        or (not offset.is_loose and _takes(member, offset, True))
    )


class Router:
    def __init__(self, b: Builder, size: int, is_goal: Callable[[Memory], bool]) -> None:
        self.b, self.size, self.is_goal = b, size, is_goal

    def routes(self, memory: Memory, offset: Offset) -> list[Route]:
        """None at all for padding."""
        if not offset.constant and not offset.terms and self.is_goal(memory):
            return [Route((), memory)]
        if memory.element and memory.element.element and memory.element.stride > memory.stride:
            return self._row_major(memory, offset)
        if memory.element:
            return self._element(memory.element, memory.stride, offset)
        if memory.members or memory.decl.op == "TypeStruct":
            return self._member(memory.members, offset)
        if self.size > memory.size or (
            not offset.terms and offset.constant + self.size > memory.size
        ):
            raise TooWide
        if self.size == memory.size:  # an access is aligned
            return [Route((), memory, within=None if self.is_goal(memory) else i32(0))]
        return [Route((), memory, within=total(self.b, offset).value)]

    def _inside(
        self, index: Value, memory: Memory, offset: Offset, condition: Value = constants.TRUE
    ) -> list[Route]:
        return [
            route._replace(
                indices=(index, *route.indices), condition=self.b.and_(condition, route.condition)
            )
            for route in self.routes(memory, offset)
        ]

    def _row_major(self, matrix: Memory, offset: Offset) -> list[Route]:
        column = matrix.element
        assert column and column.element
        row = Memory(column.decl, column.type, matrix.count * matrix.stride, column.align)
        row.element, row.stride, row.count = column.element, matrix.stride, matrix.count
        scalars = Router(
            self.b, self.size, lambda each: each is column.element and self.is_goal(each)
        )
        return [
            each._replace(indices=each.indices[::-1])
            for each in scalars._element(row, column.stride, offset)
        ]

    def _element(self, element: Memory, stride: int, offset: Offset) -> list[Route]:
        outer = {value: step for value, step in offset.terms.items() if step % stride == 0}
        inner = offset._replace(
            constant=offset.constant % stride,
            terms={v: s for v, s in offset.terms.items() if v not in outer},
        )
        is_plain = bool(outer) and 0 <= offset.constant < stride and not offset.is_loose
        if (
            not inner.terms
            or inner.constant + inner.reach < element.size
            or ((offset.is_typed or is_plain) and _takes(element, inner, not offset.is_typed))
        ):
            if not inner.terms and inner.constant >= element.size:
                if inner.constant + self.size > stride:
                    raise TooWide
                return []
            return self._inside(
                total(self.b, Offset(offset.constant, outer), stride).value, element, inner
            )
        unit = math.gcd(stride, *inner.terms.values())
        units, count = total(self.b, offset, unit), stride // unit
        rest = Offset(offset.constant % unit, {units.urem(count).value: unit}, is_loose=True)
        condition = (
            total(self.b, rest).below(element.size).value
            if element.size < stride
            else constants.TRUE
        )
        return self._inside(units.udiv(count).value, element, rest, condition)

    def _member(self, members: Sequence[tuple[int, Memory]], offset: Offset) -> list[Route]:
        at = offset.constant
        holders = [
            k
            for k, (start, part) in enumerate(members)
            if start <= at and (at < start + part.size or _is_unsized(part))
        ]
        holders.sort(key=lambda k: -members[k][0])
        if not offset.terms:
            if not holders and any(at < start < at + self.size for start, _ in members):
                raise TooWide
            chosen = holders[:1]
        elif len(members) == 1:
            chosen = [0]
        elif holders and _stays_in(members[holders[0]][1], offset.moved(-members[holders[0]][0])):
            chosen = holders[:1]
        else:
            return self._any_member(members, offset)
        return [
            route
            for k in chosen
            for route in self._inside(i32(k), members[k][1], offset.moved(-members[k][0]))
        ]

    def _any_member(self, members: Sequence[tuple[int, Memory]], offset: Offset) -> list[Route]:
        """The optimiser may have moved an index's bias into the constant, or merged two members."""
        step, found = math.gcd(*offset.terms.values()), []
        candidates = [
            k
            for k, (start, part) in enumerate(members)
            if (offset.constant - start) % step < part.size or _is_unsized(part)
        ]
        arrays = [
            k for k in candidates if _takes(members[k][1], offset.moved(-members[k][0]), False)
        ]
        if arrays and not offset.is_loose:
            candidates = sorted(
                arrays,
                key=lambda k: max(
                    members[k][0] - offset.constant,
                    offset.constant - members[k][0] - members[k][1].size,
                ),
            )[:3]
        for k in candidates:
            start, part = members[k]
            own = offset.moved(-start)._replace(is_loose=True)
            place = total(self.b, own)
            condition = place >= 0 if _is_unsized(part) else place.below(part.size)
            own = (
                Offset(own.constant % step)
                if step >= part.size > 0 and not _is_unsized(part)
                else own
            )
            found += self._inside(
                i32(k), part, own, condition.value if len(candidates) > 1 else constants.TRUE
            )
        return found
