"""Gives a shader's every access a `chain` of its own, straight from a variable.

A shader's pointers are not values: they cannot be cast, compared or chosen. So each is traced to
its variable and a byte offset, and where it may have several, the access branches.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.llvm import constants, ssa, types
from spv2llvm.llvm.cfg import Graph
from spv2llvm.llvm.constants import i32
from spv2llvm.llvm.expr import Expr
from spv2llvm.llvm.types import I1, I32, I64, VOID, Type
from spv2llvm.llvm.values import Block, Function, Inst, Value
from spv2llvm.mapping.calls import builtin, name_of
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.storage import storage_class
from spv2llvm.writer.legal import Legal
from spv2llvm.writer.legalise import describe, is_kept
from spv2llvm.writer.offsets import Offset, coarsened, linear
from spv2llvm.writer.output import PHYSICAL, Output
from spv2llvm.writer.routes import Route, Router, TooWide, total

HANDLES = re.compile(r"spirv\.(Signed)?(Image|SampledImage|Sampler|AccelerationStructure)")


class Chain(NamedTuple):
    """The `detail` of a chain, whose operands are a variable and indices."""

    pointee: Decl
    is_non_uniform: bool = False
    untyped: Decl | None = None  # the type in which the indices of an untyped pointer count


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


Action = Callable[[Value], Value | None]
Way = tuple[Value, Callable[[], Value | None]]  # a condition, and what to emit under it


class Chains:
    def __init__(
        self, function: Function, b: Legal, out: Output, pointee: Callable[[Value], Memory | None]
    ) -> None:
        self.function, self.b, self.out, self.pointee = function, b, out, pointee
        self.changes: dict[Value, Value] = {}
        self.merges: dict[Value, dict[object, Value]] = {}  # of a phi or a select: what it chooses
        self.shapes: dict[Value, tuple[dict[Value, None], int, int]] = {}

    # Tracing

    def _step(self, gep: Value, before: Offset) -> Offset:
        indices = gep.operands[1:]
        start, terms = self.b.layout.steps(gep.detail, indices)
        moved = (
            linear([*before.terms.items(), *terms], before.constant + start)
            if len(indices) == 1
            else Offset(before.constant + start, _added(before.terms, terms))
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

    def _find_shapes(self, merges: list[Inst]) -> None:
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

    def _state(self, merge: Value, pointer: Value) -> dict[object, Value]:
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
                terms=_added(offset.terms, [(self.merges[base]["steps"], stride)]),
            )
        elif base in bases:
            state |= {(base, at): index for at, index in enumerate(self._indices(base))}
            state["base"] = i32(list(bases).index(base))
        if step:
            state["steps"] = total(b, offset.moved(-start), step).value
        return state

    def _resolve(self, pointer: Value, given: Sequence[Value] | None = None) -> list[Pointer]:
        base, offset = self._origin(pointer)
        if base in self.shapes:
            (bases, start, step), state = self.shapes[base], self.merges[base]
            offset = Offset(
                offset.constant + start,
                _added(offset.terms, [(state["steps"], step)]),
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
                for each in self._resolve(
                    root, [state[root, at] for at in range(len(self._indices(root)))]
                )
            ]
        found = builtin(base)
        if found and found.name == "AccessChain":
            indices = (
                base.operands[1:] if given is None else given[len(given) - len(base.operands[1:]) :]
            )
            parents = self._resolve(base.operands[0], given and given[: len(given) - len(indices)])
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
                or is_handle(_innermost(memory).type)
            )

        if not indices:
            return parent
        if not parent.memory:
            raise UnsupportedError("an access chain cannot index a pointer that has no type")
        (route,) = Router(self.b, 1, is_opaque).routes(parent.memory, parent.offset)
        memory, storage = route.memory, storage_class(parent.root.type.addrspace)
        for index in indices:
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

    # Accessing

    def _each(self, ways: list[Way], type: Type) -> Value | None:
        b = self.b
        if len(ways) == 1 and ways[0][0].known:
            return ways[0][1]()
        result = (
            None
            if type is VOID
            else b.variable(
                constants.zero(type) if type.kind != "target" else constants.undef(type)
            )
        )
        for condition, action in ways:
            with nullcontext() if condition.known else b.when(condition):
                value = action()
                if result and value:
                    result.set(value)
        return result.get() if result else None

    def _routes(
        self, pointer: Pointer, size: int, is_goal: Callable[[Memory], bool], type: Type
    ) -> list[tuple[Route, Callable[[], Value]]]:
        memory, untyped = pointer.memory, None
        if not memory or "spirv.Untyped" in pointer.root.metadata:
            is_whole = not (pointer.offset.constant or pointer.offset.terms)
            if not memory or is_handle(type):
                memory = self.out.untyped_view(
                    type, is_whole, storage_class(pointer.root.type.addrspace)
                )
            untyped = self.pointee(pointer.root) if pointer.indices else memory

        def chain(route: Route) -> Value:
            detail = Chain(
                route.memory.decl, pointer.is_non_uniform, untyped.decl if untyped else None
            )
            return self.b.emit(
                "chain", pointer.root.type, [pointer.root, *pointer.indices, *route.indices], detail
            )

        routes = Router(self.b, size, is_goal).routes(memory, coarsened(self.b, pointer.offset))
        return [
            (
                route._replace(condition=self.b.and_(pointer.condition, route.condition)),
                partial(chain, route),
            )
            for route in routes
        ]

    def _fits(self, memory: Memory, type: Type) -> bool:
        if type.is_aggregate:
            return memory.decl is self.out.decl(type) and memory.type is type
        if memory.decl.op == "TypeStruct" or (memory.decl.is_array and not memory.decl.is_open):
            return False
        return self.out.value_types.of(memory.decl) is type or (memory.decl is self.out.decl(type))

    def _access(
        self, model: Inst, pointers: list[Pointer], type: Type, value: Value | None
    ) -> Value | None:
        """A load or a store, split until each piece lies within one part of the variable."""
        size = self.b.layout.store_size(type)
        try:
            routes = [
                each
                for p in pointers
                for each in self._routes(p, size, lambda memory: self._fits(memory, type), type)
            ]
            if (type.is_aggregate or type.lanes) and any(route.within for route, _ in routes):
                raise TooWide
        except TooWide:
            return self._split(model, pointers, type, value)
        ways: list[Way] = [
            (route.condition, partial(self._scalar, model, route, chain, type, value))
            for route, chain in routes
        ]
        return self._each(ways, VOID if value else type)

    def _split(
        self, model: Inst, pointers: list[Pointer], type: Type, value: Value | None
    ) -> Value | None:
        b, layout = self.b, self.b.layout
        if type.is_aggregate or type.lanes:
            pieces = [(layout.offset(type, at), type.member(at)) for at in constants.members(type)]
            parts: Sequence[Value | None] = b.parts(value) if value else [None] * len(pieces)
        elif layout.bits(type) > 8 and type.kind != "target":
            half = types.integer(layout.bits(type) // 2)
            pieces = [(0, half), (half.width // 8, half)]
            parts = [
                self._bits(value).lshr(8 * at).to(half).value if value else None for at, _ in pieces
            ]
        else:
            raise UnsupportedError(f"the variable has no part of the type {type} there")
        found = [
            self._access(
                model, [p._replace(offset=p.offset.moved(at)) for p in pointers], piece, part
            )
            for (at, piece), part in zip(pieces, parts)
        ]
        results = [each for each in found if each]
        if value or type.is_aggregate or type.lanes:
            return None if value else b.compose(type, results)
        low, high = (Expr(b, each).to(types.integer(layout.bits(type)), False) for each in results)
        return self._from_bits(low | high << low.width // 2, type)

    def _bits(self, value: Value) -> Expr:
        return (
            Expr(self.b, self.b.cast("ptrtoint", value, I64))
            if value.type is PHYSICAL
            else Expr(self.b, value).bits
        )

    def _from_bits(self, bits: Expr, type: Type) -> Value:
        if type is PHYSICAL:
            return self.b.cast("inttoptr", bits.to(I64, False).value, type)
        return bits.to(types.integer(type.width), False).view(type).value

    def _move(self, model: Inst, address: Value, type: Type, value: Value | None) -> Inst:
        made = self.b.store(value, address) if value else self.b.load(type, address)
        made.flags, made.metadata, made.name = model.flags, model.metadata, model.name * (not value)
        made.align = (
            min(model.align or 1, self.b.layout.store_size(type.scalar))
            if address.type is PHYSICAL
            else 0
        )
        return made

    def _scalar(
        self, model: Inst, route: Route, make: Callable[[], Value], type: Type, value: Value | None
    ) -> Value | None:
        chain = make()
        if not route.within:
            return self._move(model, chain, type, value)
        own, size = route.memory.type, self.b.layout.store_size(type)
        if own.kind == "target" or type.kind == "target":
            raise UnsupportedError(f"{own} cannot be used as {type}")
        word = types.integer(max(8 * route.memory.size, 32))
        shift, is_part = (Expr(self.b, route.within) * 8).to(word), size < route.memory.size

        def old() -> Expr:
            return self._bits(self._move(model, chain, own, None)).to(word, False)

        if not value:
            return self._from_bits(old().lshr(shift), type)
        new = self._bits(value).to(word, False) << shift
        if is_part:
            new |= old() & ~(new.lift((1 << 8 * size) - 1) << shift)
        self._move(model, chain, own, self._from_bits(new, own))
        return None

    def _physical(
        self, model: Inst, address: Value, type: Type, value: Value | None
    ) -> Value | None:
        """Composites have no layout of their own there, so only numbers and vectors are moved."""
        b = self.b
        if not type.is_aggregate:
            return self._move(
                model, b.emit("chain", PHYSICAL, [address], Chain(self.out.decl(type))), type, value
            )
        parts: Sequence[Value | None] = b.parts(value) if value else [None] * type.size
        found = [
            self._physical(
                model,
                self._moved(address, Offset(b.layout.offset(type, at))),
                type.member(at),
                part,
            )
            for at, part in enumerate(parts)
        ]
        return None if value else b.compose(type, [each for each in found if each])

    def _moved(self, address: Value, offset: Offset) -> Value:
        start = self._bits(address) + offset.constant
        moved = sum(
            (Expr(self.b, value).to(I64) * stride for value, stride in offset.terms.items()), start
        )
        return self._from_bits(moved, PHYSICAL)

    def _goal(self, inst: Value) -> tuple[Type | None, Callable[[Memory], bool]]:
        """What an instruction's pointers point at."""
        name, values = name_of(inst), [each.type for each in inst.operands[1:]]
        if name == "Store" or inst.opname == "store":
            type = inst.operands[name == "Store"].type
        elif name == "AtomicStore":
            type = values[-1]
        elif (
            inst.opname != "call"
            or name.startswith(("Atomic", "glsl_Interpolate"))
            or name == "Load"
        ):
            type = inst.type
        elif name.startswith("Cooperative") and "Vector" not in name:
            return (
                None,
                lambda memory: (
                    not memory.members and (not memory.element or memory.decl.op == "TypeVector")
                ),
            )
        elif name.startswith(
            ("CooperativeVector", "ImageTexel", "RayQuery", "HitObject", "Reorder")
        ):
            is_array = name.startswith("CooperativeVector")
            return (
                None,
                lambda memory: (
                    memory.decl.is_array
                    if is_array
                    else not (memory.decl.is_array and _innermost(memory).type.kind == "target")
                ),
            )
        else:
            return None, lambda memory: True
        return type, lambda memory: self._fits(memory, type)

    def _with_operand(self, inst: Inst, operand: Value, result: Type, then: Action) -> Value | None:
        """Makes a pointer or a handle anew, just before its use: each way that it can be."""
        b = self.b
        if isinstance(operand, Inst) and name_of(operand) in ("SampledImage", "Image"):
            return self._with_operands(operand, [], result, then)
        loads = is_handle(operand.type) and operand.opname == "load"
        if (
            operand.type is PHYSICAL
            and operand is inst.operands[inst.opname == "store"]
            and (inst.opname != "call" or re.match("Atomic|Load|Store|Cooperative", name_of(inst)))
        ):
            return then(
                b.emit(
                    "chain", PHYSICAL, [operand], Chain(self.out.decl(self._goal(inst)[0] or I32))
                )
            )
        if (
            not (loads or is_logical(operand.type))
            or operand.opname == "function"
            or name_of(inst) == "debug_DebugPrintf"
        ):
            return then(operand)
        type, is_goal = self._goal(operand if loads else inst)

        def use(chain: Callable[[], Value]) -> Value | None:
            return then(b.load(operand.type, chain()) if loads else chain())

        ways: list[Way] = []
        for pointer in self._resolve(operand.operands[0] if loads else operand):
            if not pointer.memory and not type:
                ways.append((pointer.condition, partial(then, pointer.root)))
                continue
            for route, chain in self._routes(
                pointer, 1 if not type else b.layout.store_size(type), is_goal, type or VOID
            ):
                if route.within:
                    raise UnsupportedError(
                        "it uses a variable as another type, which a shader cannot"
                    )
                ways.append((route.condition, partial(use, chain)))
        return self._each(ways, result)

    def _with_operands(
        self, inst: Inst, done: list[Value], result: Type, then: Action
    ) -> Value | None:
        if len(done) < len(inst.operands):
            return self._with_operand(
                inst,
                inst.operands[len(done)],
                result,
                lambda made: self._with_operands(inst, [*done, made], result, then),
            )
        made = inst.copy()
        made.operands = done
        self.b.out.append(made)
        return then(made)

    def _instruction(self, inst: Inst) -> Value | None:
        b, opname, operands = self.b, inst.opname, inst.operands
        if opname in ("load", "store") and not inst.ordering:
            address, value = operands[-1], operands[0] if opname == "store" else None
            type = value.type if value else inst.type
            if is_logical(type):
                raise UnsupportedError("a shader cannot keep a pointer in memory")
            if address.type is PHYSICAL:
                return self._physical(inst, address, type, value)
            return self._access(inst, self._resolve(address), type, value)
        if opname == "getelementptr":
            start, terms = b.layout.steps(inst.detail, operands[1:])
            return self._moved(operands[0], Offset(start, _added({}, terms)))
        if opname == "icmp":
            return self._compare(inst.detail, *map(self._resolve, operands))
        if opname == "ptrtoint":  # only differences within a variable mean anything
            return (
                sum(
                    (
                        Expr(b, p.condition).select(total(b, p.offset), 0)
                        for p in self._resolve(operands[0])
                    ),
                    Expr(b, i32(0)),
                )
                .to(inst.type)
                .value
            )
        return self._with_operands(inst, [], inst.type, lambda value: value)

    def _compare(self, predicate: str, left: list[Pointer], right: list[Pointer]) -> Value:
        b, test = self.b, "eq" if predicate == "ne" else predicate.replace("u", "s")
        found = Expr(b, constants.FALSE)
        for x, y in [(x, y) for x in left for y in right if x.root is y.root]:
            holds = Expr(b, b.compare(test, total(b, x.offset).value, total(b, y.offset).value))
            for same in [
                x.condition,
                y.condition,
                *(
                    b.compare("eq", b.resize(i, I32), b.resize(j, I32))
                    for i, j in zip(x.indices, y.indices)
                ),
            ]:
                holds &= Expr(b, same)
            found |= holds
        return (~found if predicate == "ne" else found).value

    def _is_deferred(self, inst: Inst) -> bool:
        """Whether it is made again wherever it is used."""
        if is_logical(inst.type):
            return (
                inst.opname in ("getelementptr", "phi", "select") or name_of(inst) == "AccessChain"
            )
        return is_handle(inst.type) and (
            inst.opname == "load" or name_of(inst) in ("SampledImage", "Image")
        )

    def run(self) -> None:
        function, b = self.function, self.b
        choose_pointers_not_handles(function)
        graph = Graph(function)
        merges = [
            inst
            for block in graph.order
            for inst in block.instructions
            if inst.opname in ("phi", "select") and is_logical(inst.type)
        ]
        self._find_shapes(merges)
        ends: dict[Block, Block] = {}
        for block in graph.order:
            original, block.instructions = block.instructions, []
            b.move(block)
            for inst in original:
                b.location = {key: node for key, node in inst.metadata.items() if key == "dbg"}
                try:
                    self._rewrite(inst)
                except Error as error:
                    raise located(error, f"`{describe(inst)}`") from None
                except TooWide:
                    raise UnsupportedError(
                        f"`{describe(inst)}`: it spans several parts of a variable"
                    ) from None
            ends[block] = b.block
        for phi in [phi for block in graph.order for phi in block.phis]:
            phi.detail = [ends.get(source, source) for source in phi.detail]
        for phi in [each for each in merges if each.opname == "phi" and each in self.shapes]:
            for value, source in zip(phi.operands, phi.detail):
                last = ends[source].instructions.pop()
                b.move(ends[source])
                for key, choice in self._state(phi, value).items():
                    self.merges[phi][key].operands.append(choice)
                    self.merges[phi][key].detail.append(ends[source])
                b.out.append(last)
        ssa.replace(function, self.changes)
        b.slots.promote()
        ssa.remove_dead(function, is_kept)

    def _rewrite(self, inst: Inst) -> None:
        b = self.b
        if inst in self.shapes and inst.opname == "phi":
            self.merges[inst] = {
                key: b.phi(value.type)
                for key, value in self._state(inst, constants.undef(inst.type)).items()
            }
        elif inst in self.shapes:
            yes, no = (self._state(inst, each) for each in inst.operands[1:])
            self.merges[inst] = {key: b.select(inst.operands[0], yes[key], no[key]) for key in yes}
        elif self._is_deferred(inst):
            return
        elif any(is_logical(each.type) or is_handle(each.type) for each in inst.operands) or (
            any(each.type is PHYSICAL for each in inst.operands)
            and (inst.opname in ("load", "store", "getelementptr", "call") or inst.ordering)
        ):
            made = self._instruction(inst)
            if made and inst.type is not VOID:
                self.changes[inst] = made
        else:
            b.out.append(inst)


def _is_scaled(distance: Value) -> bool:
    """Whether it is an index times a stride, as which the optimiser writes a step in an array."""
    return (
        distance.opname in ("mul", "shl")
        and distance.type is I64
        and distance.operands[1].known is not None
    )


def _added(terms: Mapping[Value, int], more: Sequence[tuple[Value, int]]) -> dict[Value, int]:
    found = dict(terms)
    for value, stride in more:
        found[value] = found.get(value, 0) + stride
    return {value: stride for value, stride in found.items() if stride}


def _innermost(memory: Memory) -> Memory:
    return _innermost(memory.element) if memory.element and memory.decl.is_array else memory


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
