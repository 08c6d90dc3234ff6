"""The sizes of debug types, and the places of their parts, in bits."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from spv2llvm.ir import types
from spv2llvm.lazy import Lazy
from spv2llvm.mapping.debug_info import ENCODINGS, STATIC, UNKNOWN_LAYOUT
from spv2llvm.mapping.declarations import Decl, first
from spv2llvm.reader.debug.entities import Entities, Entity

LLVM_SPIRV = 6  # its number as a module's generator
VECTORS = ("TypeVector", "TypeVectorIdEXT")


class Layouts:
    """A shader's compiler states no offsets. They are a buffer's, or those of a local variable."""

    def __init__(self, entities: Entities) -> None:
        self.entities, self.context = entities, entities.context
        self.members = Lazy(self._members)
        self.stated: dict[Entity, list[int]] = {}  # the offsets of the structs in buffers
        context = self.context
        for each in entities.of_kind("GlobalVariable") if context.is_shader else ():
            pointer = context.decls.get(context.type_ids.get(each["variable"], 0))
            if pointer and pointer.op == "TypePointer":
                self._take_offsets(each["base"], pointer.element)

    def _take_offsets(self, id: int, decl: Decl) -> None:
        """From the decorations of the SPIR-V type that this debug type describes."""
        type, decl = self.plain(id), decl.innermost
        type = next((e for e in self.entities.chain(type, "base") if e.kind != "TypeArray"), type)
        fields = self.fields(type) if type.kind == "TypeComposite" else []
        if decl.op != "TypeStruct" or len(fields) != len(decl.operands) or type in self.stated:
            return
        offsets = [first(decl.members.get(at, ()), "Offset") for at in range(len(fields))]
        if fields and None not in offsets:
            self.stated[type] = [8 * each for each in offsets]
            for field, member in zip(fields, decl.operands):
                self._take_offsets(field["base"], member)

    def plain(self, id: int) -> Entity:
        """The type under any typedefs and qualifiers."""
        chain = self.entities.chain(self.entities[id], "base")
        return next((e for e in chain if e.kind not in ("Typedef", "TypeQualifier")), Entity())

    def bounds(self, array: Entity) -> tuple[Sequence[int], Sequence[int]]:
        """The ids of its counts, and of the lower bounds that llvm-spirv lists after them."""
        ids, half = array.rest, len(array.rest) // 2
        kinds = {self.entities.by_id[id].kind for id in ids}
        is_theirs = (self.context.source.generator >> 16) == LLVM_SPIRV
        are_blank = all(self.entities.constant(id) is None for id in ids[half:])
        if len(ids) % 2 or "TypeSubrange" in kinds or not (is_theirs or are_blank):
            return ids, ()
        return ids[:half], ids[half:]

    def _count(self, id: int) -> int:
        """0 if it is not a constant."""
        subrange = self.entities[id]
        found = self.entities.constant(subrange["count"] if subrange.id else id) or 0
        return 0 if found >> 63 else found

    def size(self, id: int) -> int:
        """0 if it is not known."""
        type = self.plain(id)
        if type.kind in ("TypePointer", "TypePtrToMember"):
            return self.context.layouts.data.bits(types.PTR)
        if type.kind in (*VECTORS, "TypeMatrix"):
            is_padded = type.kind in VECTORS and type["count"] == 3 and not self.context.is_shader
            return (type["count"] + is_padded) * self.size(type["base"])
        if type.kind == "TypeArray":
            return prod(map(self._count, self.bounds(type)[0])) * self.size(type["base"])
        if type.kind == "TypeComposite" and self._is_laid_out_here(type):
            end = max((at + size for at, size in self.members[type].values()), default=0)
            return end + (-end % self._alignment(id))
        if self.context.is_shader and type["encoding"] == ENCODINGS.index("boolean"):
            return 8  # as an `i1` has in memory
        return type["size"]

    def _alignment(self, id: int) -> int:
        type = self.plain(id)
        if type.kind == "TypeComposite":
            return max((self._alignment(each["base"]) for each in self.fields(type)), default=8)
        if type.kind in (*VECTORS, "TypeMatrix", "TypeArray"):
            return self._alignment(type["base"])
        return self.size(id) or 8

    def fields(self, composite: Entity) -> list[Entity]:
        members = map(self.entities.__getitem__, composite.rest)
        return [
            each for each in members if each.kind == "TypeMember" and not each["flags"] & STATIC
        ]

    def _is_laid_out_here(self, composite: Entity) -> bool:
        is_blank = self.context.is_shader and not composite["size"]
        return is_blank or bool(composite["flags"] & UNKNOWN_LAYOUT)

    def _members(self, composite: Entity) -> dict[Entity, tuple[int, int]]:
        """The offset and the size of each field."""
        if not self._is_laid_out_here(composite):
            return {each: (each["offset"], each["size"]) for each in self.fields(composite)}
        found, end = {}, 0
        for index, each in enumerate(self.fields(composite)):
            at, size = end + (-end % self._alignment(each["base"])), self.size(each["base"])
            at = self.stated[composite][index] if composite in self.stated else at
            found[each], end = (at, size), at + size
        return found

    def part(self, id: int, indices: Sequence[int | None]) -> tuple[int, int] | None:
        """The offset and the size of the part that these indices lead to, if they are known."""
        offset, rest = 0, list(indices)
        while rest:
            type, index = self.plain(id), rest.pop(0)
            if index is None:
                return None
            if type.kind == "TypeComposite" and index < len(fields := self.fields(type)):
                offset, id = offset + self.members[type][fields[index]][0], fields[index]["base"]
            elif type.kind in (*VECTORS, "TypeMatrix", "TypeArray") and len(type.rest) < 2:
                offset, id = offset + index * self.size(type["base"]), type["base"]
            else:
                return None
        return offset, self.size(id)
