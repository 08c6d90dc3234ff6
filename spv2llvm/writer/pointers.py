"""Traces each of a shader's pointers to the variables that it may lead to, and a byte offset."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.llvm import constants, types
from spv2llvm.llvm.constants import i32
from spv2llvm.llvm.types import I1, I64, Type
from spv2llvm.llvm.values import Function, Inst, Value
from spv2llvm.mapping.calls import builtin, name_of
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.storage import storage_class
from spv2llvm.writer.legal import Legal
from spv2llvm.writer.offsets import Offset, linear
from spv2llvm.writer.output import PHYSICAL, Output
from spv2llvm.writer.routes import Router, total

HANDLES = re.compile(r"spirv\.(Signed)?(Image|SampledImage|Sampler|AccelerationStructure)")


class Pointer(NamedTuple):
    root: Value
    indices: tuple[Value, ...]  # that lead to `memory`
    memory: Memory | None  # None if the root is untyped
    offset: Offset = Offset()
    condition: Value = constants.TRUE
    is_non_uniform: bool = False


def is_logical(type: Type) -> bool:
    return type.kind == "pointer" and type is not PHYSICAL


def is_handle(type: Type) -> bool:
    return type.kind == "target" and bool(HANDLES.match(type.name))


class Tracer:
    def __init__(self, b: Legal, out: Output, pointee: Callable[[Value], Memory | None]) -> None:
        self.b, self.out, self.pointee = b, out, pointee
        self.merges: dict[Value, dict[object, Value]] = {}  # of a phi or a select: what it chooses
        self.shapes: dict[Value, tuple[dict[Value, None], int, int]] = {}

    def _step(self, gep: Value, before: Offset) -> Offset:
        indices = gep.operands[1:]
        start, terms = self.b.layout.steps(gep.detail, indices)
        moved = (
            linear([*before.terms.items(), *terms], before.constant + start)
            if len(indices) == 1
            else Offset(before.constant + start, added(before.terms, terms))
        )
        is_first = not before.terms and not before.constant
        is_typed = len(indices) > 1 and indices[0].known == 0 and (is_first or before.is_typed)
        is_typed |= (
            before.is_typed
            and len(indices) == 1
            and gep.detail is not types.I8
            and (bool(terms) or self._is_lane(gep))
        )
        is_bytes = gep.detail is types.I8 and bool(terms) and not _is_scaled(indices[0])
        # A shader's own indices have 32 bits. The optimiser computes its byte offsets in 64.
        is_index = is_bytes and indices[0].opname in ("sext", "zext")
        return moved._replace(
            is_typed=is_typed,
            is_loose=before.is_loose or is_bytes,
            may_index_bytes=is_index and not before.terms and 0 < before.constant == moved.constant,
        )

    def _is_lane(self, gep: Value) -> bool:
        return gep.detail.width > 8 and gep.operands[1].known in range(4)

    def _origin(self, pointer: Value) -> tuple[Value, Offset]:
        steps = []
        while pointer.opname == "getelementptr":
            steps.append(pointer)
            pointer = pointer.operands[0]
        offset = Offset()
        for gep in reversed(steps):
            offset = self._step(gep, offset)
        return pointer, offset

    def find_shapes(self, merges: list[Inst]) -> None:
        """Each phi's and select's bases, and a constant and a step that all its offsets fit."""
        changed = True
        while changed:
            changed = False
            for merge in merges:
                bases, start, step = self.shapes.get(merge, ({}, None, 0))
                bases = dict(bases)
                for base, offset in (
                    self._origin(each) for each in merge.operands if is_logical(each.type)
                ):
                    if base.opname in ("undef", "poison", "zero") or (
                        base in merges and base not in self.shapes
                    ):
                        continue
                    own, first, stride = self.shapes.get(base, ({base: None}, 0, 0))
                    bases |= own
                    start = first + offset.constant if start is None else start
                    step = math.gcd(
                        step, stride, first + offset.constant - start, *offset.terms.values()
                    )
                if start is not None and self.shapes.get(merge) != (bases, start, step):
                    self.shapes[merge], changed = (bases, start, step), True

    def _indices(self, base: Value) -> list[Value]:
        """The values that a base is made from, which a phi has to carry along."""
        if name_of(base) != "AccessChain":
            return []
        parent, offset = self._origin(base.operands[0])
        if offset.terms or parent in self.shapes:
            raise UnsupportedError(
                "a choice between pointers this deep inside opaque types has no SPIR-V form"
            )
        return [*self._indices(parent), *base.operands[1:]]

    def state(self, merge: Value, pointer: Value) -> dict[object, Value]:
        """The choices that `merge` makes if it is this pointer."""
        b, (bases, start, step) = self.b, self.shapes[merge]
        base, offset = self._origin(pointer)
        state: dict[object, Value] = {
            (each, at): constants.zero(index.type)
            for each in bases
            for at, index in enumerate(self._indices(each))
        }
        state |= {"base": i32(0), "steps": i32(0)}
        if base in self.shapes:
            inner, first, stride = self.shapes[base]
            state |= {
                key: value for key, value in self.merges[base].items() if isinstance(key, tuple)
            }
            for number, each in enumerate(inner):
                state["base"] = b.select(
                    b.compare("eq", self.merges[base]["base"], number),
                    i32(list(bases).index(each)),
                    state["base"],
                )
            offset = offset._replace(
                constant=offset.constant + first,
                terms=added(offset.terms, [(self.merges[base]["steps"], stride)]),
            )
        elif base in bases:
            state |= {(base, at): index for at, index in enumerate(self._indices(base))}
            state["base"] = i32(list(bases).index(base))
        if step:
            state["steps"] = total(b, offset.moved(-start), step).value
        return state

    def resolve(self, pointer: Value, given: Sequence[Value] | None = None) -> list[Pointer]:
        base, offset = self._origin(pointer)
        if base in self.shapes:
            (bases, start, step), state = self.shapes[base], self.merges[base]
            offset = Offset(
                offset.constant + start,
                added(offset.terms, [(state["steps"], step)]),
                is_loose=True,
            )
            return [
                each._replace(
                    offset=offset,
                    condition=self.b.compare("eq", state["base"], number)
                    if len(bases) > 1
                    else constants.TRUE,
                )
                for number, root in enumerate(bases)
                for each in self.resolve(
                    root, [state[root, at] for at in range(len(self._indices(root)))]
                )
            ]
        found = builtin(base)
        if found and found.name == "AccessChain":
            indices = (
                base.operands[1:] if given is None else given[len(given) - len(base.operands[1:]) :]
            )
            parents = self.resolve(base.operands[0], given and given[: len(given) - len(indices)])
            inner = [
                self._enter(parent, indices, "nonuniform" in found.postfixes) for parent in parents
            ]
            return [each._replace(offset=offset) for each in inner]
        if base.opname in ("undef", "poison", "zero"):
            return []
        if base.opname not in ("variable", "alloca", "argument", "call"):
            raise UnsupportedError(f"a shader cannot have a pointer that comes from {base.opname}")
        return [Pointer(base, (), self.pointee(base), offset)]

    def _enter(self, parent: Pointer, indices: Sequence[Value], is_non_uniform: bool) -> Pointer:
        def is_opaque(memory: Memory) -> bool:
            return (
                memory.is_open
                or memory.type.kind == "target"
                or memory.decl.innermost.is_block
                or is_handle(innermost(memory).type)
            )

        if not indices:
            return parent
        if not parent.memory:
            raise UnsupportedError("an access chain cannot index a pointer that has no type")
        (route,) = Router(self.b, 1, is_opaque).routes(parent.memory, parent.offset)
        memory, storage = route.memory, storage_class(parent.root.type.addrspace)
        for index in indices:
            if memory.members and index.known is None:
                raise UnsupportedError("an index into a struct has to be a constant")
            memory = (
                memory.members[index.known or 0][1]
                if memory.members
                else memory.element or self.out.layouts.stored(memory.decl.element, storage)
            )
        path = (*parent.indices, *route.indices, *indices)
        return Pointer(
            parent.root,
            path,
            memory,
            Offset(),
            parent.condition,
            is_non_uniform or parent.is_non_uniform,
        )


def _is_scaled(distance: Value) -> bool:
    """Whether it is an index times a stride, as which the optimiser writes a step in an array."""
    return (
        distance.opname in ("mul", "shl")
        and distance.type is I64
        and distance.operands[1].known is not None
    )


def added(terms: Mapping[Value, int], more: Sequence[tuple[Value, int]]) -> dict[Value, int]:
    found = dict(terms)
    for value, stride in more:
        found[value] = found.get(value, 0) + stride
    return {value: stride for value, stride in found.items() if stride}


def innermost(memory: Memory) -> Memory:
    return innermost(memory.element) if memory.element and memory.decl.is_array else memory


def choose_pointers_not_handles(function: Function) -> None:
    """A phi or a select of images becomes one of the pointers from which they are loaded."""
    merges = [
        inst
        for inst in function.each()
        if inst.opname in ("phi", "select") and is_handle(inst.type)
    ]
    pointers = {merge: Inst(merge.opname, types.pointer(2), [], merge.detail) for merge in merges}
    for merge, pointer in pointers.items():
        for value in merge.operands:
            if (
                value.type is not I1
                and value.opname not in ("load", "undef", "poison")
                and value not in pointers
            ):
                raise UnsupportedError(
                    "a choice between images that were made by instructions has no SPIR-V form"
                )
            chosen = (
                value
                if value.type is I1
                else pointers.get(value) or (value.operands or [constants.undef(pointer.type)])[0]
            )
            pointer.operands.append(chosen)
    for block in function.blocks if merges else ():
        loads = [inst for inst in block.phis if inst in pointers]
        count = len(block.phis)
        rest = [
            each
            for inst in block.instructions[count:]
            for each in ([pointers[inst], inst] if inst in pointers else [inst])
        ]
        block.instructions[:] = [
            *(pointers.get(phi, phi) for phi in block.instructions[:count]),
            *loads,
            *rest,
        ]
    for merge, pointer in pointers.items():
        merge.opname, merge.operands, merge.detail = "load", [pointer], None
