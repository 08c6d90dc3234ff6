"""Where the parts of a SPIR-V type lie in storage, and the LLVM type with the same bytes."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import Any

from spv2llvm.compiled import mypyc_attr
from spv2llvm.ir import constants, types
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.types import I1, I8, Type
from spv2llvm.lazy import lazy_attribute
from spv2llvm.mapping.declarations import Decl, Decoration, first, has
from spv2llvm.mapping.storage import EXPLICIT
from spv2llvm.mapping.types import ValueTypes, element_count

COHERENT = "spirv.Coherent"  # on an access that is `volatile` only because its memory is Coherent
MatrixLayout = tuple[int, bool]  # MatrixStride, and whether it is RowMajor
Path = tuple[int, ...] | None


@mypyc_attr(native_class=False)
class Memory:
    """One type in one layout: a struct has `members`, other composites an `element`."""

    element: Memory | None = None
    stride = 0
    count = 0
    members: Sequence[tuple[int, Memory]] = ()  # each with its offset
    # The getelementptr indices that reach each member, or that follow an element's index. Without
    # them `type` does not show the part, and it is reached by its offset.
    paths: Sequence[Path] = ()
    is_plain = True  # whether `type` is also the type of the value
    is_open = False  # whether the offsets depend on an open spec constant

    def __init__(self, decl: Decl, type: Type, size: int, align: int) -> None:
        self.decl, self.type, self.size, self.align = decl, type, size, align

    @lazy_attribute
    def is_unsized(self) -> bool:
        """Whether it ends in a runtime array."""
        if self.members:
            return self.members[-1][1].is_unsized
        return bool(self.element) and not self.count

    @lazy_attribute
    def _by_offset(self) -> list[int]:
        return sorted(range(len(self.members)), key=lambda at: (self.members[at][0], -at))

    def _started(self, offset: int) -> int:
        """How many members start at this byte or before it."""
        return bisect(self._by_offset, offset, key=lambda at: self.members[at][0])

    def holder(self, offset: int) -> int | None:
        """Which member has this byte. Of several that overlap, the one that starts last."""
        for place in reversed(range(self._started(offset))):
            start, member = self.members[self._by_offset[place]]
            if offset < start + member.size or member.is_unsized:
                return self._by_offset[place]
        return None

    def holders(self, first: int, last: int) -> list[int]:
        """Which members have any of these bytes."""
        holder = self.holder(first)
        later = self._by_offset[self._started(first) : self._started(last)]
        return later if holder is None else [holder, *later]

    def parts(self) -> Iterator[tuple[int, Memory]]:
        """Each member or element, with its offset."""
        yield from self.members
        if self.element:
            for index in constants.members(types.array(I8, self.count)):
                yield index * self.stride, self.element


def _number(decorations: Sequence[Decoration], name: str) -> Any:
    """A layout decoration's number, given as a literal or by id. None if it is missing or open."""
    by_id = first(decorations, name + "IdEXT") if name != "MatrixStride" else None
    if by_id is None:
        return first(decorations, name)
    return by_id if isinstance(by_id, int) else by_id.known


class Layouts:
    """Works out the `Memory` of each type, once for each layout that it is used in."""

    def __init__(self, values: ValueTypes) -> None:
        self.values = values
        self.data = DataLayout(values.module.data_layout)
        self.known: dict[tuple[Decl, bool, MatrixLayout | None], Memory] = {}

    def stored(self, decl: Decl, storage: str) -> Memory:
        """A type in a storage class. In Workgroup, only a block has the layout that it states."""
        by_block = storage == "Workgroup" and decl.is_block
        return self.of(decl, storage in EXPLICIT or by_block or storage == "CrossWorkgroup")

    def of(self, decl: Decl, explicit: bool, matrix: MatrixLayout | None = None) -> Memory:
        """`explicit` says whether the Offset and stride decorations count."""
        if decl.innermost.op != "TypeMatrix":
            matrix = None
        key = (decl, explicit, matrix)
        if key not in self.known:
            self.known[key] = made = self._make(decl, explicit, matrix)
            made.is_open |= any(
                has(found, "ArrayStrideIdEXT") or has(found, "OffsetIdEXT")
                for found in [decl.decorations, *decl.members.values()]
            )
        return self.known[key]

    def _memory(self, decl: Decl, type: Type) -> Memory:
        if type.kind in ("void", "function"):
            return Memory(decl, type, 0, 1)
        return Memory(decl, type, self.data.size(type), self.data.align(type))

    def _make(self, decl: Decl, explicit: bool, matrix: MatrixLayout | None) -> Memory:
        if decl.op == "TypeStruct":
            return self._struct(decl, explicit)
        count = element_count(decl)
        stride = _number(decl.decorations, "ArrayStride") if explicit else None
        if count is None and (stride is None or not decl.is_array):
            made = self._memory(decl, self.values.of(decl))
            made.is_open = decl.is_open
            return made
        if decl.op == "TypeMatrix" and matrix:
            return self._matrix(decl, *matrix)
        element = self.of(decl.element, explicit, matrix)
        made = self._sequence(decl, element, count or 0, stride or element.size)
        made.is_plain &= count is not None
        if decl.op == "TypeVector":
            made.is_plain = element.type is not I1  # LLVM would pack the lanes into bits
            if made.is_plain:
                made.type = self.values.of(decl)
                made.size, made.paths = self.data.size(made.type), [None]
                made.align = element.align if explicit and made.size % 3 == 0 else made.align
        return made

    def _sequence(self, decl: Decl, element: Memory, count: int, stride: int) -> Memory:
        padding = stride - element.size
        path: Path = None
        stored = types.array(I8, stride)
        if padding >= 0:
            padded = types.struct([element.type, types.array(I8, padding)], packed=True)
            stored, path = (padded, (0,)) if padding else (element.type, ())
        made = Memory(decl, types.array(stored, count), count * stride, element.align)
        made.element, made.stride, made.count, made.paths = element, stride, count, [path]
        made.is_plain, made.is_open = element.is_plain and not padding, element.is_open
        return made

    def _matrix(self, decl: Decl, stride: int, row_major: bool) -> Memory:
        column, columns = self.of(decl.element, True), decl.operands[1]
        if not row_major:
            return self._sequence(decl, column, columns, stride)
        scalar = self.of(decl.scalar, True)
        row = self._memory(decl, types.vector(scalar.type, columns))
        rows = self._sequence(decl, row, column.count, stride)
        rows.element = self._sequence(decl.element, scalar, column.count, stride)
        rows.element.is_plain = rows.is_plain = False
        rows.stride, rows.count, rows.paths, rows.align = scalar.size, columns, [None], scalar.align
        return rows

    def _struct(self, decl: Decl, explicit: bool) -> Memory:
        decorations = [decl.members.get(index, []) for index in range(len(decl.operands))]
        offsets = [_number(own, "Offset") for own in decorations]
        stated = explicit and None not in offsets
        members = []
        for member, own in zip(decl.operands, decorations):
            stride = _number(own, "MatrixStride") if stated else None
            members.append(
                self.of(member, explicit, (stride, has(own, "RowMajor")) if stride else None)
            )
        fields = [member.type for member in members]
        natural = types.struct(fields, has(decl.decorations, "CPacked"))
        natural_offsets = [self.data.offset(natural, index) for index in range(len(fields))]
        paths: list[Path] = [(index,) for index in range(len(fields))]
        if stated and offsets != natural_offsets:
            type, paths = self._padded(decl, offsets, members)
            made = self._memory(decl, type)
            made.is_plain = False
        else:
            offsets, plain = natural_offsets, all(member.is_plain for member in members)
            made = self._memory(
                decl, self.values.of(decl) if plain else self.values.struct(decl, fields)
            )
            made.is_plain = plain
        made.members, made.paths = list(zip(offsets, members)), paths
        made.is_open = any(member.is_open for member in members)
        return made

    def _padded(
        self, decl: Decl, offsets: list[int], members: list[Memory]
    ) -> tuple[Type, list[Path]]:
        """A packed struct with padding that puts each member at its offset, and the paths to them.

        A member that overlaps the one before it gets no field.
        """
        paths: list[Path] = [None] * len(members)
        fields: list[Type] = []
        end = 0
        for offset, index in sorted(zip(offsets, range(len(members)))):
            if offset >= end:
                fields += [types.array(I8, offset - end)] * (offset > end)
                paths[index], end = (len(fields),), offset + members[index].size
                fields.append(members[index].type)
        last = max(offset + member.size for offset, member in zip(offsets, members))
        fields += [types.array(I8, last - end)] * (last > end)
        return self.values.struct(decl, fields, packed=True), paths
