"""Finds the access chain that leads to some bytes of a variable."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spv2llvm.ir import constants
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import i32
from spv2llvm.ir.values import Value
from spv2llvm.mapping.memory import Memory
from spv2llvm.writer.offsets import Offset, total


class Route(NamedTuple):
    """The indices of an access chain, and the part of the variable that they lead to."""

    indices: tuple[Value, ...]
    memory: Memory
    condition: Value = constants.TRUE  # where it takes running to know which route is meant
    within: Value | None = None  # the byte offset, if the access is to a scalar of another type


class TooWide(Exception):
    """The access spans several parts, and has to be split."""


def _both(b: Builder, first: Value, second: Value) -> Value:
    """Nearly all conditions are true. Folding those in the builder costs up to a tenth more."""
    return second if first is constants.TRUE else b.and_(first, second)


def _takes(memory: Memory, offset: Offset, exactly: bool) -> bool:
    """Whether the terms can be indices of arrays in it. `exactly`: with no bias on them."""
    if not offset.terms:
        return 0 <= offset.constant < memory.size
    if memory.element:
        rest = {v: s for v, s in offset.terms.items() if s % memory.stride}
        if exactly and len(rest) < len(offset.terms) and not 0 <= offset.constant < memory.stride:
            return False
        return _takes(memory.element, Offset(offset.constant % memory.stride, rest), exactly)
    return any(
        _takes(part, offset.moved(-start), exactly)
        for start, part in memory.members
        if not exactly or start <= offset.constant
    )


def _stays_in(member: Memory, offset: Offset) -> bool:
    """Whether the terms keep to the member that the constant leads into."""
    if offset.is_typed or offset.constant + offset.reach < member.size:
        return True
    if offset.is_biased:
        return False
    starts_bytes = member.decl.is_array and member.stride == 1 and not offset.constant
    if offset.may_index_bytes and starts_bytes:
        return True
    return not offset.is_loose and _takes(member, offset, True)


def _may_mean_later(struct: Memory, index: int, offset: Offset) -> bool:
    """Whether the terms may lead past this member, into another that has arrays for them."""
    if not offset.may_overrun:
        return False
    own_start, own = struct.members[index]
    first, step = offset.constant, math.gcd(*offset.terms.values())
    return first + offset.reach >= own_start + own.size and any(
        first < start <= first + offset.reach
        and (start - own_start) % step == 0
        and _takes(member, offset.moved(-own_start), True)
        for start, member in struct.members
    )


class Router:
    """Finds routes for one access of `size` bytes. A route ends at a part that `is_goal`."""

    def __init__(
        self, b: Builder, size: int, is_goal: Callable[[Memory], bool], is_whole: bool = False
    ) -> None:
        """`is_whole`: the access cannot be split, so it cannot mean a member of another type."""
        self.b, self.size, self.is_goal, self.is_whole = b, size, is_goal, is_whole

    def routes(self, memory: Memory, offset: Offset) -> list[Route]:
        """Each way that the offset may lead. There is none if it leads into padding."""
        if offset.is_zero and self.is_goal(memory):
            return [Route((), memory)]
        if element := memory.element:
            if element.element and element.stride > memory.stride:
                return self._row_major(memory, element, element.element, offset)
            return self._element(element, memory.stride, offset)
        if memory.decl.op == "TypeStruct":
            return self._member(memory, offset)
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
            Route((index, *indices), goal, _both(self.b, condition, own), within)
            for indices, goal, own, within in self.routes(memory, offset)
        ]

    def _row_major(
        self, matrix: Memory, column: Memory, scalar: Memory, offset: Offset
    ) -> list[Route]:
        """As an array of rows, whose two indices are then swapped."""
        row = Memory(column.decl, column.type, matrix.count * matrix.stride, column.align)
        row.element, row.stride, row.count = scalar, matrix.stride, matrix.count
        scalars = Router(self.b, self.size, lambda each: each is scalar and self.is_goal(each))
        return [
            each._replace(indices=each.indices[::-1])
            for each in scalars._element(row, column.stride, offset)
        ]

    def _element(self, element: Memory, stride: int, offset: Offset) -> list[Route]:
        outer = {value: step for value, step in offset.terms.items() if step % stride == 0}
        inner = offset._replace(
            constant=offset.constant % stride,
            terms={v: s for v, s in offset.terms.items() if v not in outer},
            summed={value: step for value, step in offset.summed.items() if step % stride},
        )
        # The optimiser moves constants between indices: `m[j + 1][i - 4]` becomes `m[j][i]`.
        is_trusted = offset.is_typed and all(abs(step) < stride for step in inner.terms.values())
        if (
            not inner.terms
            or inner.constant + inner.reach < element.size
            or (is_trusted and _takes(element, inner, False))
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
        terms = {units.urem(count).value: unit}
        rest = Offset(
            offset.constant % unit,
            terms,
            is_loose=offset.is_loose,
            is_biased=True,
            summed=inner.summed or inner.terms,
        )
        condition: Value = constants.TRUE
        if element.size < stride:
            condition = total(self.b, rest).below(element.size).value
        return self._inside(units.udiv(count).value, element, rest, condition)

    def _member(self, struct: Memory, offset: Offset) -> list[Route]:
        at, members = offset.constant, struct.members
        index = 0 if offset.terms and len(members) == 1 else struct.holder(at)
        if index is not None:
            start, member = members[index]
            inner = offset.moved(-start)
            if (
                not offset.terms
                or len(members) == 1
                or (_stays_in(member, inner) and not _may_mean_later(struct, index, offset))
            ):
                return self._inside(i32(index), member, inner)
        if offset.terms:
            return self._any_member(struct, offset)
        if any(at < start < at + self.size for start, _ in members):
            raise TooWide
        return []

    def _any_member(self, struct: Memory, offset: Offset) -> list[Route]:
        """The optimiser may have moved an index's bias into the constant, or merged two members."""
        step, reach = math.gcd(*offset.terms.values()), offset.reach
        reached: Sequence[int] = range(len(struct.members))
        if reach < math.inf:
            reached = struct.holders(offset.constant, offset.constant + int(reach) + self.size - 1)
        candidates = []
        for index in reached:
            start, member = struct.members[index]
            if member.is_unsized or (offset.constant - start) % step < member.size:
                candidates.append((index, member, offset.moved(-start)))
        if not offset.is_loose:
            arrays = [
                (k, member, own)
                for k, member, own in candidates
                if _takes(member, own._replace(terms=own.summed or own.terms), False)
            ]
            candidates = arrays or candidates
        found = []
        for index, member, own in candidates:
            condition: Value = constants.TRUE
            if len(candidates) > 1:
                place = total(self.b, own)
                condition = (place >= 0 if member.is_unsized else place.below(member.size)).value
            if step >= member.size > 0 and not member.is_unsized:
                own = Offset(own.constant % step)
            found += self._candidate(i32(index), member, own._replace(is_loose=True), condition)
        if self.is_whole and not found:
            raise TooWide
        return found

    def _candidate(self, index: Value, member: Memory, offset: Offset, test: Value) -> list[Route]:
        if not self.is_whole:
            return self._inside(index, member, offset, test)
        try:
            return [each for each in self._inside(index, member, offset, test) if not each.within]
        except TooWide:
            return []
