"""Traces each of a shader's pointers to the variables that it may lead to, and a byte offset."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import Blank, Undefined, i32
from spv2llvm.ir.instructions import Alloca, Call, Gep, Load, Select
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I1, I64, Type
from spv2llvm.ir.values import Argument, Function, Inst, Phi, Value, Variable
from spv2llvm.mapping.calls import builtin, name_of
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.storage import SPACE, storage_class
from spv2llvm.writer.emit.call_operands import member_of
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.legalise.builder import LegalBuilder
from spv2llvm.writer.offsets import Offset, linear, total
from spv2llvm.writer.shader.routes import Router
from spv2llvm.writer.shader.uniform_indices import Iterations

HANDLES = re.compile(r"spirv\.(Signed)?(Image|SampledImage|Sampler|AccelerationStructure)")
# What a phi or a select of pointers chooses: the base's number, how many steps on from it the
# pointer is, and by base and position the indices that each base is made from.
Choices = dict[str | tuple[Value, int], Value]


class Pointer(NamedTuple):
    """A place that a pointer is at if `condition` holds: so many bytes into part of a variable."""

    root: Value
    indices: tuple[Value, ...]  # that lead to `memory`
    memory: Memory | None  # None if the root is untyped
    offset: Offset = Offset()
    condition: Value = constants.TRUE
    is_non_uniform: bool = False


class Candidates(NamedTuple):
    """What a phi or a select may be: one of these bases, plus `start` and a multiple of `step`."""

    bases: dict[Value, None]
    start: int
    step: int


def is_handle(type: Type) -> bool:
    return type.kind == "target" and bool(HANDLES.match(type.name))


def _stepped(before: Offset, gep: Gep, layout: DataLayout, is_global: bool) -> Offset:
    """The offset after a getelementptr, and how far its terms can be trusted."""
    _, first, *inner = gep.operands
    distance, terms = layout.steps(gep.source, [first, *inner])
    if inner:
        after = before.then(distance, terms)
        is_typed = first.known == 0 and (before.is_zero or before.is_typed)
    else:
        step = linear(terms, distance)
        if step.constant != distance and gep.source is not types.I8:
            step = Offset(distance, dict(terms))  # without its bias, an index may be out of range
        after = before.then(step.constant, step.terms.items())
        is_lane = gep.source.width > 8 and first.known in range(4)
        is_own = bool(terms) and first.type is not I64
        is_typed = before.is_typed and gep.source is not types.I8 and (is_own or is_lane)
    is_bytes = gep.source is types.I8 and bool(terms) and not _is_scaled(first)
    # A shader's own indices have 32 bits. The optimiser computes its byte offsets in 64.
    is_index = is_bytes and first.opcode in (op.SEXT, op.ZEXT)
    # The optimiser keeps a bias apart from a global's constant offset, but merges it after a term.
    is_merged = bool(terms) and not inner and (bool(before.terms) or not is_global)
    room = min(map(abs, before.terms.values()), default=0)
    return Offset(
        after.constant,
        after.terms,
        is_typed=is_typed,
        is_loose=before.is_loose or is_bytes,
        may_index_bytes=is_index and not before.terms and 0 < before.constant == after.constant,
        may_overrun=before.may_overrun
        or (is_merged and not is_typed and gep.source is not types.I8),
        is_biased=before.is_biased or (room > 0 and not 0 <= distance < room),
    )


class Tracer:
    """Follows a pointer back through its steps, phis and selects to each `Pointer` it may be."""

    def __init__(
        self,
        b: LegalBuilder,
        out: Output,
        pointee: Callable[[Value], Memory | None],
        iterations: Iterations,
    ) -> None:
        self.b, self.out, self.pointee, self.iterations = b, out, pointee, iterations
        self.candidates: dict[Value, Candidates] = {}
        self.choices: dict[Value, Choices] = {}
        self.numbers: dict[Value, int] = {}  # of the bases that are chosen; 0 stands for null
        self.origins: dict[Value, tuple[Value, Offset]] = {}

    def _origin(self, pointer: Value) -> tuple[Value, Offset]:
        steps = []
        while isinstance(pointer, Gep) and pointer not in self.origins:
            steps.append(pointer)
            pointer = pointer.operands[0]
        base, offset = self.origins.get(pointer) or (pointer, Offset())
        for gep in reversed(steps):
            offset = _stepped(offset, gep, self.b.layout, isinstance(base, Variable))
            self.origins[gep] = base, offset
        return base, offset

    def find_candidates(self, merges: list[Inst]) -> None:
        """Of these phis and selects, which come in reverse postorder."""
        self.candidates = {merge: Candidates({}, 0, 0) for merge in merges}
        changed = True
        while changed:
            changed = False
            for merge in merges:
                found = self._widened(merge)
                changed |= found != self.candidates[merge]
                self.candidates[merge] = found

    def _widened(self, merge: Inst) -> Candidates:
        """Its candidates, with room for what is known of its operands by now."""
        bases, start, step = self.candidates[merge]
        bases = dict(bases)
        for pointer in merge.operands[merge.opcode is op.SELECT :]:
            base, offset = self._origin(pointer)
            found = self.candidates.get(base) or Candidates({base: None}, 0, 0)
            if isinstance(base, Blank) or not found.bases:
                continue
            if base not in self.candidates:
                self.numbers.setdefault(base, len(self.numbers) + 1)
            first = found.start + offset.constant
            start = start if bases else first
            step = math.gcd(step, found.step, first - start, *offset.terms.values())
            bases |= found.bases
        return Candidates(bases, start, step)

    def _indices(self, base: Value) -> list[Value]:
        """The values that a base is made from, which a phi has to carry along."""
        if name_of(base) != "AccessChain":
            return []
        parent, offset = self._origin(base.operands[0])
        if offset.terms or parent in self.candidates:
            raise UnsupportedError(
                "a choice between pointers this deep inside opaque types has no SPIR-V form"
            )
        return [*self._indices(parent), *base.operands[1:]]

    def no_choices(self, merge: Value) -> Choices:
        """Those for a null pointer."""
        indices: Choices = {
            (base, at): constants.zero(index.type)
            for base in self.candidates[merge].bases
            for at, index in enumerate(self._indices(base))
        }
        return indices | {"base": i32(0), "steps": i32(0)}

    def choose(self, merge: Value, pointer: Value) -> Choices:
        """Those that `merge` makes if it is this pointer, and that differ from `no_choices`."""
        base, offset = self._origin(pointer)
        if isinstance(base, Blank):
            return {}
        if base in self.candidates:
            inner, made = self.candidates[base], dict(self.choices[base])
            offset = offset.plus(inner.start, [(made["steps"], inner.step)])
        else:
            made = {(base, at): index for at, index in enumerate(self._indices(base))}
            made["base"] = i32(self.numbers[base])
        _, start, step = self.candidates[merge]
        made["steps"] = total(self.b, offset.moved(-start), step).value if step else i32(0)
        return made

    def is_null(self, pointer: Value) -> Value:
        base, _ = self._origin(pointer)
        if base in self.candidates:
            return self.b.compare("eq", self.choices[base]["base"], 0)
        return constants.number(I1, isinstance(base, Blank))

    def resolve(self, pointer: Value, given: Sequence[Value] | None = None) -> list[Pointer]:
        """Each place that it may be, unless it is null. `given` stands in for its `_indices`."""
        base, offset = self._origin(pointer)
        if base in self.candidates:
            return self._chosen(base, offset)
        if isinstance(base, Blank):
            return []
        found = builtin(base)
        if found and found.name == "AccessChain":
            parent, *indices = base.operands
            if given is not None:
                split = len(given) - len(indices)
                given, indices = given[:split], list(given[split:])
            differs = "nonuniform" in found.postfixes or not self.iterations.is_uniform_here(base)
            return [
                self._enter(each, indices, differs)._replace(offset=offset)
                for each in self.resolve(parent, given)
            ]
        if not isinstance(base, (Variable, Alloca, Argument, Call)):
            origin = base.opcode.name if isinstance(base, Inst) else type(base).__name__.lower()
            raise UnsupportedError(f"a shader cannot have a pointer that comes from {origin}")
        return [Pointer(base, (), self.pointee(base), offset)]

    def _chosen(self, merge: Value, further: Offset) -> list[Pointer]:
        (bases, start, step), choices = self.candidates[merge], self.choices[merge]
        offset = further.plus(start, [(choices["steps"], step)])._replace(is_loose=True)
        found = []
        for base in bases:
            condition: Value = constants.TRUE
            if len(bases) > 1:
                condition = self.b.compare("eq", choices["base"], self.numbers[base])
            indices = [
                index if index.is_constant else choices[base, at]
                for at, index in enumerate(self._indices(base))
            ]
            for each in self.resolve(base, indices):
                found.append(each._replace(offset=offset, condition=condition))
        return found

    def _enter(self, parent: Pointer, indices: Sequence[Value], is_non_uniform: bool) -> Pointer:
        if not indices:
            return parent
        if not parent.memory:
            raise UnsupportedError("an access chain cannot index a pointer that has no type")
        routes = Router(self.b, 1, _is_opaque).routes(parent.memory, parent.offset)
        if len(routes) != 1:
            raise UnsupportedError("an access chain must start at one known part of its variable")
        (route,) = routes
        memory, storage = route.memory, storage_class(parent.root.type.addrspace)
        for index in indices:
            if not memory.members:
                memory = memory.element or self.out.layouts.stored(
                    member_of(memory.decl, 0), storage
                )
            elif index.known is None:
                raise UnsupportedError("an index into a struct has to be a constant")
            elif index.known >= len(memory.members):
                raise UnsupportedError(f"the struct has no member {index.known}")
            else:
                _, memory = memory.members[index.known]
        return parent._replace(
            indices=(*parent.indices, *route.indices, *indices),
            memory=memory,
            is_non_uniform=is_non_uniform or parent.is_non_uniform,
        )


def _is_opaque(memory: Memory) -> bool:
    """Whether the reader indexes it with a call, for want of an LLVM type with its layout."""
    return (
        memory.is_open
        or memory.type.kind == "target"
        or memory.decl.innermost.is_block
        or is_handle(innermost(memory).type)
    )


def _is_scaled(distance: Value) -> bool:
    """Whether it is an index times a stride, as which the optimiser writes a step in an array."""
    return (
        distance.opcode in (op.MUL, op.SHL)
        and distance.type is I64
        and distance.operands[1].known is not None
    )


def innermost(memory: Memory) -> Memory:
    return innermost(memory.element) if memory.element and memory.decl.is_array else memory


def choose_pointers_not_handles(function: Function) -> None:
    """A phi or a select of images becomes one of the pointers from which they are loaded."""
    merges = [
        inst for inst in function.each() if type(inst) in (Phi, Select) and is_handle(inst.type)
    ]
    if not merges:
        return
    pointer_type = types.pointer(SPACE["UniformConstant"])
    pointers: dict[Value, Inst] = {merge: merge.like(pointer_type, []) for merge in merges}

    def source(value: Value) -> Value:
        if value.type is I1:  # a select's condition
            return value
        if value in pointers:
            return pointers[value]
        if isinstance(value, Undefined):
            return constants.Undef(pointer_type)
        if value.opcode is not op.LOAD:
            raise UnsupportedError(
                "a choice between images that were made by instructions has no SPIR-V form"
            )
        return value.operands[0]

    for merge in merges:
        pointers[merge].operands = [source(value) for value in merge.operands]
    for block in function.blocks:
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
    images: dict[Value, Inst] = {merge: Load(merge.type, pointers[merge]) for merge in merges}
    for merge in merges:
        images[merge].metadata = merge.metadata
    ssa.substitute(function, images)
