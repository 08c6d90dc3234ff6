"""Splits a kernel's accesses into those that a shader's arrays can take.

What is left is aligned to its size, and is a pointer, a number of 8 to 64 bits, or 2 or 4 numbers
of at least 32 bits that fill at most 16 bytes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.expr import Expr, repacked
from spv2llvm.ir.instructions import Alloca, Call, Gep, Load, Store
from spv2llvm.ir.intrinsics import base_name
from spv2llvm.ir.layout import DataLayout, align_at
from spv2llvm.ir.transforms.copies import Copy
from spv2llvm.ir.transforms.rewriting import rewrite
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import VOLATILE, Inst, Value, Variable
from spv2llvm.mapping.storage import SPACE
from spv2llvm.vulkan.kernel import Kernel
from spv2llvm.vulkan.shader import is_declared
from spv2llvm.writer.offsets import linear

WIDEST = 16  # bytes
LONGEST_STRAIGHT_COPY = 64  # accesses
COPIES = ("llvm.memcpy", "llvm.memmove", "llvm.memset")


def is_lowered(pointer: Value) -> bool:
    """Whether it points into a variable that the shader has already."""
    return is_declared(pointer) or pointer.type.addrspace == SPACE["PushConstant"]


def _alignment(pointer: Value, layout: DataLayout) -> int:
    """What its offset in its region is seen to be a multiple of."""
    step = WIDEST
    while pointer.opcode in (op.GEP, op.ADDRSPACECAST):
        if isinstance(pointer, Gep):
            start, terms = layout.steps(pointer.source, pointer.operands[1:])
            step = math.gcd(step, linear(terms, start).granularity)
        pointer = pointer.operands[0]
    return step if isinstance(pointer, (Variable, Alloca)) else 1


def _pieces(type: Type, size: int, align: int) -> Iterator[tuple[int, Type]]:
    """Those of a number or a vector, with their offsets. They have its own scalars if they can."""
    scalar, at = type.scalar, 0
    while at < size:
        room = min(align_at(align, at), WIDEST, 1 << ((size - at).bit_length() - 1))
        lanes = 8 * room // scalar.width if scalar.width in (32, 64) else 0
        if lanes:
            piece = types.vector(scalar, lanes) if lanes > 1 else scalar
        else:
            piece = scalar if scalar.width == 8 * room == 16 else types.integer(8 * min(room, 4))
        yield at, piece
        at += piece.bits // 8


class Splitter:
    """Emits the pieces of one access."""

    def __init__(self, kernel: Kernel, model: Load | Store) -> None:
        self.kernel, self.b, self.layout, self.model = kernel, kernel.b, kernel.layout, model

    def _members(self, type: Type, address: Value, align: int) -> Iterator[tuple[Value, int]]:
        for index in constants.members(type):
            at = self.layout.offset(type, index)
            yield self.b.offset(address, at), align_at(align, at)

    def _as_integer(self, type: Type) -> Type:
        return type.like(types.integer(self.layout.bits(type.scalar)))

    def _is_whole(self, type: Type, align: int) -> bool:
        """Whether a pointer can be moved as one. Otherwise it is moved as a number."""
        return not type.lanes and align >= 4

    def load(self, type: Type, address: Value, align: int) -> Value:
        b, flags = self.b, self.model.flags
        if type.is_aggregate:
            places = enumerate(self._members(type, address, align))
            return b.compose(type, [self.load(type.member(at), *place) for at, place in places])
        if type.kind == "target":
            return constants.zero(type)
        if type.scalar.kind == "pointer":
            if self._is_whole(type, align):
                return b.load(type, address, 4, flags)
            return b.cast(op.INTTOPTR, self.load(self._as_integer(type), address, align), type)
        pieces = list(_pieces(type, self.layout.store_size(type), align))
        loaded = [b.load(piece, b.offset(address, at), 0, flags) for at, piece in pieces]
        lanes = [lane for each in loaded for lane in self.kernel.scalars(each)]
        if loaded[0].type is type:
            return loaded[0]
        if all(lane.type is type.scalar for lane in lanes):
            return b.compose(type, [lane.value for lane in lanes])
        unit = types.integer(min(lane.width for lane in lanes))
        parts = [
            Expr(b, part) for lane in lanes for part in repacked([lane], _lanes_of(lane, unit))
        ]
        return b.compose(type, repacked(parts, type))

    def store(self, value: Value, address: Value, align: int) -> None:
        b, type, flags = self.b, value.type, self.model.flags
        if type.is_aggregate:
            for part, place in zip(b.parts(value), self._members(type, address, align)):
                self.store(part, *place)
        elif type.scalar.kind == "pointer" and not self._is_whole(type, align):
            self.store(b.cast(op.PTRTOINT, value, self._as_integer(type)), address, align)
        elif type.kind == "pointer":
            b.store(value, address, 4, flags)
        elif type.kind != "target":
            for at, piece in _pieces(type, self.layout.store_size(type), align):
                b.store(self._part(value, at, piece), b.offset(address, at), 0, flags)

    def _part(self, value: Value, at: int, piece: Type) -> Value:
        """What lies so many bytes into a number or a vector."""
        if piece is value.type:
            return value
        lanes, width = self.kernel.scalars(value), value.type.scalar.width
        first, skipped = divmod(8 * at, width)
        if piece.scalar is value.type.scalar:
            return self.kernel.vector(lanes[first : first + (piece.lanes or 1)]).value
        total = self.kernel.number(piece, 0)
        for index, lane in enumerate(lanes[first : first - (-(skipped + piece.width) // width)]):
            shift = (index * width) - skipped
            total |= lane.bits.lshr(max(-shift, 0)).to(piece, False) << max(shift, 0)
        return total.value


def _lanes_of(lane: Expr, unit: Type) -> Type:
    return types.vector(unit, lane.width // unit.width)


def _expand_copy(kernel: Kernel, inst: Call) -> None:
    b, (target, source, size, volatile) = kernel.b, inst.operands
    ends = [each for each in (target, source) if each.type.kind == "pointer"]
    align = max(inst.align, min(_alignment(each, kernel.layout) for each in ends))
    step = math.gcd(4, align, linear([(size, 1)]).granularity)
    flags, may_overlap = VOLATILE if volatile.known else (), "memmove" in inst.callee.name
    copy = Copy(target, source, b.resize(size, I32), step, step, flags, may_overlap)
    if size.known is not None and size.known <= LONGEST_STRAIGHT_COPY * step:
        copy.unrolled(b, size.known)
    else:
        copy.in_loop(b)


def split(kernel: Kernel) -> None:
    def rule(inst: Inst) -> Value | None:
        if isinstance(inst, Call) and base_name(inst.callee.name).startswith(COPIES):
            _expand_copy(kernel, inst)
            return None
        if not isinstance(inst, (Load, Store)) or inst.ordering or is_lowered(inst.pointer):
            return inst
        type = inst.value.type if isinstance(inst, Store) else inst.type
        if type.kind == "target" and type.name != "spirv.Event":  # of which none is ever looked at
            raise UnsupportedError(f"a shader cannot keep a {type.name} in memory")
        stated = inst.align or kernel.layout.align(type)
        align = max(stated, _alignment(inst.pointer, kernel.layout))
        if isinstance(inst, Load):
            return Splitter(kernel, inst).load(type, inst.pointer, align)
        Splitter(kernel, inst).store(inst.value, inst.pointer, align)
        return None

    rewrite(kernel.function, kernel.b, rule)
