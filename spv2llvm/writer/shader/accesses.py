"""A shader's loads and stores of any type, as pieces that each fit one part of a variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import AtomicOperation, AtomicRMW, Call, Load, Store
from spv2llvm.ir.types import I32, I64, VOID, Type
from spv2llvm.ir.values import Inst, Value
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.memory import COHERENT, Memory
from spv2llvm.mapping.storage import storage_class
from spv2llvm.spirv.grammar import DECORATION
from spv2llvm.writer.emit.memory import ALIGNED
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.instructions import PHYSICAL, Chain, FirstMember
from spv2llvm.writer.legalise.builder import LegalBuilder
from spv2llvm.writer.legalise.legaliser import COPIED
from spv2llvm.writer.offsets import Offset, coarsened
from spv2llvm.writer.shader.pointers import Pointer, is_handle
from spv2llvm.writer.shader.routes import Route, Router, TooWide

SHARED = ("StorageBuffer", "Uniform", "Workgroup", "TaskPayloadWorkgroupEXT")
Alternative = tuple[Value, Callable[[], Value | None]]  # a condition, and what to emit under it


Transfer = Load | Store | Call  # the call is of `__spirv_Load` or `__spirv_Store`


class Accesses:
    """Emits the chains, and the loads and stores, that make up an access through a pointer."""

    def __init__(
        self, b: LegalBuilder, out: Output, pointee: Callable[[Value], Memory | None]
    ) -> None:
        self.b, self.out, self.pointee = b, out, pointee

    def each(self, alternatives: list[Alternative], type: Type) -> Value | None:
        """Emits each alternative under its condition, and gives the result of the one that ran."""
        b = self.b
        if len(alternatives) == 1 and alternatives[0][0].known:
            return alternatives[0][1]()
        nothing = constants.Undef if type.kind == "target" else constants.zero
        result = None if type is VOID else b.variable(nothing(type))
        for condition, action in alternatives:
            with nullcontext() if condition.known else b.when(condition):
                value = action()
                if result and value:
                    result.set(value)
        return result.get() if result else None

    def routes(
        self,
        pointer: Pointer,
        size: int,
        is_goal: Callable[[Memory], bool],
        type: Type,
        is_whole: bool = False,
    ) -> list[tuple[Route, Callable[[], Value]]]:
        memory, untyped = pointer.memory, None
        if not memory or "spirv.Untyped" in pointer.root.metadata:
            if not memory or is_handle(type):
                storage = storage_class(pointer.root.type.addrspace)
                memory = self.out.untyped_view(type, pointer.offset.is_zero, storage)
            untyped = self.pointee(pointer.root) if pointer.indices else memory

        def chain(route: Route) -> Value:
            indices, view = [*pointer.indices, *route.indices], untyped.decl if untyped else None
            return self.b.emit(
                Chain(pointer.root, indices, route.memory.decl, pointer.is_non_uniform, view)
            )

        found: list[tuple[Route, Callable[[], Value]]] = []
        for route in Router(self.b, size, is_goal, is_whole).routes(
            memory, coarsened(self.b, pointer.offset)
        ):
            if pointer.condition is not constants.TRUE:
                route = route._replace(condition=self.b.and_(pointer.condition, route.condition))
            found.append((route, partial(chain, route)))
        return found

    def fits(self, memory: Memory, type: Type) -> bool:
        """Whether this part of a variable can be loaded or stored as one value of this type."""
        if type.is_aggregate:
            return memory.decl is self.out.decl(type) and memory.type is type
        if memory.decl.op == "TypeStruct" or (memory.decl.is_array and not memory.decl.is_open):
            return False
        return self.out.value_types.of(memory.decl) is type or (memory.decl is self.out.decl(type))

    def access(
        self, model: Transfer, pointers: list[Pointer], type: Type, value: Value | None
    ) -> Value | None:
        """A load or a store, split until each piece lies within one part of the variable."""
        size = self.b.layout.store_size(type)
        if self._may_straddle(model.align, pointers, type):
            return self._split(model, pointers, type, value)
        try:
            routes = [
                each
                for p in pointers
                for each in self.routes(p, size, lambda memory: self.fits(memory, type), type)
            ]
            if (type.is_aggregate or type.lanes) and any(route.within for route, _ in routes):
                raise TooWide
        except TooWide:
            return self._split(model, pointers, type, value)
        alternatives: list[Alternative] = [
            (route.condition, partial(self._scalar, model, route, chain, type, value))
            for route, chain in routes
        ]
        return self.each(alternatives, VOID if value else type)

    def _may_straddle(self, align: int, pointers: list[Pointer], type: Type) -> bool:
        """Whether a number may start at an offset that is no multiple of its size."""
        size = type.scalar.width // 8
        return 0 < align < size and any(
            pointer.offset.terms and coarsened(self.b, pointer.offset).granularity % size
            for pointer in pointers
        )

    def _split(
        self, model: Transfer, pointers: list[Pointer], type: Type, value: Value | None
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
            self.access(
                model, [p._replace(offset=p.offset.moved(at)) for p in pointers], piece, part
            )
            for (at, piece), part in zip(pieces, parts)
        ]
        results = [each for each in found if each]
        if value:
            return None
        if type.is_aggregate or type.lanes:
            return b.compose(type, results)
        low, high = (Expr(b, each).to(types.integer(layout.bits(type)), False) for each in results)
        return self._from_bits(low | (high << (low.width // 2)), type)

    def _bits(self, value: Value) -> Expr:
        if value.type is PHYSICAL:
            return Expr(self.b, self.b.cast(op.PTRTOINT, value, I64))
        return Expr(self.b, value).bits

    def _from_bits(self, bits: Expr, type: Type) -> Value:
        if type is PHYSICAL:
            return self.b.cast(op.INTTOPTR, bits.to(I64, False).value, type)
        return bits.to(types.integer(type.width), False).view(type).value

    def _move(self, model: Transfer, address: Value, type: Type, value: Value | None) -> Inst:
        if isinstance(model, Call) and (model.type is VOID) == bool(value):
            return self._call(model, address, type, value)
        made = self.b.store(value, address) if value else self.b.load(type, address)
        made.flags, made.metadata = model.flags, model.metadata
        if COHERENT in model.metadata:
            made.flags = ()  # a decoration says it
        made.name = "" if value else model.name
        if address.type is PHYSICAL:
            made.align = min(model.align or 1, self.b.layout.store_size(type.scalar))
        return made

    def _call(self, model: Call, address: Value, type: Type, value: Value | None) -> Inst:
        """A piece of a `__spirv_Load` or a `__spirv_Store`, with the whole's memory operands."""
        moved = [address, value] if value else [address]
        mask, *rest = model.operands[len(moved) :] or [i32(0)]
        if mask.known is None:
            raise UnsupportedError("its memory operands must be a constant")
        is_physical, rest = address.type is PHYSICAL, rest[bool(mask.known & ALIGNED) :]
        mask = i32(mask.known | ALIGNED if is_physical else mask.known & ~ALIGNED)
        align = [i32(self.b.layout.store_size(type.scalar))] * is_physical
        operands = [*moved, mask, *align, *rest]
        return self.b.emit(model.like(VOID if value else type, operands))

    def _scalar(
        self,
        model: Transfer,
        route: Route,
        make: Callable[[], Value],
        type: Type,
        value: Value | None,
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
            others = ~(new.lift((1 << (8 * size)) - 1) << shift)
            # Another invocation may be writing the scalar's other bytes.
            is_shared = storage_class(chain.type.addrspace) in SHARED
            if is_shared and own is I32:
                self._atomically("and", chain, others.value)
                self._atomically("or", chain, new.value)
                return None
            if is_shared and route.condition.known and COPIED not in model.metadata:
                raise UnsupportedError(f"a shader cannot write only part of a shared {own}")
            new |= old() & others
        self._move(model, chain, own, self._from_bits(new, own))
        return None

    def _atomically(self, operation: AtomicOperation, chain: Value, operand: Value) -> None:
        made = self.b.emit(AtomicRMW(operation, chain, operand))
        if storage_class(chain.type.addrspace) == "Workgroup":
            made.syncscope = "workgroup"
        elif "VulkanMemoryModel" in self.out.needs.stated:  # where Device scope is optional
            made.syncscope = "queuefamily"

    def physical(
        self, model: Transfer, address: Value, type: Type, value: Value | None
    ) -> Value | None:
        """An access at a buffer address. An aggregate has no layout there, so it is split."""
        b = self.b
        if not type.is_aggregate:
            is_coherent = model.flags and "VulkanMemoryModel" not in self.out.needs.stated
            chain = (self._coherent if is_coherent else self.pointing_at)(address, type)
            return self._move(model, chain, type, value)
        parts: Sequence[Value | None] = b.parts(value) if value else [None] * type.size
        found = [
            self.physical(
                model,
                self.moved(address, Offset(b.layout.offset(type, at))),
                type.member(at),
                part,
            )
            for at, part in enumerate(parts)
        ]
        return None if value else b.compose(type, [each for each in found if each])

    def _coherent(self, address: Value, type: Type) -> Value:
        """With no variable to decorate, only a block's member can say that memory is Coherent."""
        block = Decl("TypeStruct", self.out.decl(type))
        block.decorations = [(DECORATION["Block"],)]
        block.members = {0: [(DECORATION["Offset"], 0), (DECORATION["Coherent"],)]}
        whole = self.b.emit(Chain(address, [], block))
        return self.b.emit(FirstMember(whole, [], block.operands[0]))

    def pointing_at(self, address: Value, type: Type) -> Value:
        return self.b.emit(Chain(address, [], self.out.decl(type)))

    def moved(self, address: Value, offset: Offset) -> Value:
        start = self._bits(address) + offset.constant
        moved = sum(
            (Expr(self.b, value).to(I64) * stride for value, stride in offset.terms.items()), start
        )
        return self._from_bits(moved, PHYSICAL)
