"""Loads and stores of a matrix through a tensor layout, and perhaps a view and a decoder."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from spv2llvm.cpu.matrices import tensors
from spv2llvm.cpu.matrices.expansion import Element, Expansion
from spv2llvm.cpu.matrices.tensors import Words
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, I64, VOID
from spv2llvm.ir.values import VOLATILE, Flags, Function, Value
from spv2llvm.spirv.grammar import table

CLAMP, ACCESS, LAYOUTS = map(table, ("TensorClampMode", "MemoryAccess", "CooperativeMatrixLayout"))
ADDRESSING = table("TensorAddressingOperands")
POINTER, OBJECT, LAYOUT, MASKS = range(4)  # the places of the operands


def _all(conditions: Sequence[Expr]) -> Expr:
    return reduce(Expr.__and__, conditions)


def _dot(left: Words, right: Words) -> Expr:
    return reduce(Expr.__add__, map(Expr.__mul__, left, right))


def _coordinates(index: Expr, sizes: Words, order: Sequence[int]) -> Words:
    """Takes an index apart. The last dimension in `order` is the one that changes fastest."""
    found = {}
    for dimension in reversed(order):
        found[dimension], index = index.urem(sizes[dimension]), index.udiv(sizes[dimension])
    return [found[dimension] for dimension in range(len(sizes))]


def _wrapped(x: Expr, period: Expr) -> Expr:
    rest = x % period
    return (rest < 0).select(rest + period, rest)


def _clamped(x: Expr, size: Expr, mode: str) -> Expr:
    """A coordinate that is outside its dimension, brought inside."""
    if mode == "ClampToEdge":
        return x.max(0).call("umin", size - 1)
    if mode == "Repeat":
        return _wrapped(x, size)
    period = 2 * size - 2
    x = period.eq(0).select(0, _wrapped(x, period))
    return x.below(size).select(x, period - x)


class TensorAccess:
    """One load or store. A plain rectangle moves whole, and anything else element by element."""

    def __init__(self, e: Expansion) -> None:
        self.e, self.b, operands = e, e.b, e.inst.operands
        self.pointer, self.object = operands[POINTER], operands[OBJECT]
        self.writes, self.type = "Store" in e.name, self.object.type
        e.require(self.pointer.type.kind == "pointer", "needs a pointer")
        e.require(e.inst.type is (VOID if self.writes else self.type), "has a wrong result type")
        self.shape, self.layout = e.shape(self.type), tensors.layout(e, LAYOUT)
        self.mode = CLAMP.name(tensors.stated_type(e, LAYOUT, tensors.LAYOUT).numbers[1])
        e.require(self.mode in CLAMP.by_name, f"cannot have the clamp mode {self.mode}")
        self.access = e.literal(operands[MASKS], "memory operands") & ACCESS["Volatile"]
        self.flags: Flags = VOLATILE if self.access else ()
        places = self._optional_operands()
        # A vector decoder is only an offer: the scalar one is always there, and gives the same.
        self.decoder = operands[places["DecodeFunc"]] if "DecodeFunc" in places else None
        e.require(not (self.writes and self.decoder), "cannot have a decoder")
        self.view, self.has_dimensions = None, False
        self.order = list(range(len(self.layout.span)))
        if "TensorView" in places:
            _, has_own, *order = tensors.stated_type(e, places["TensorView"], tensors.VIEW).numbers
            e.require(has_own or len(order) == len(self.order), "has a view of another rank")
            self.view = tensors.view(e, places["TensorView"])
            self.has_dimensions, self.order = bool(has_own), order
        self.result = self.pointer if self.writes else self.b.alloca(self.type)

    def _optional_operands(self) -> dict[str, int]:
        """The place of each tensor addressing operand, by its name."""
        e, operands, at, found = self.e, self.e.inst.operands, MASKS, {}
        for kind in (ACCESS, ADDRESSING):
            e.require(at < len(operands), "lacks an operand")
            mask, at = e.literal(operands[at], "mask"), at + 1
            for bit in (1 << k for k in range(mask.bit_length()) if (mask >> k) & 1):
                if bit not in kind.by_number:
                    raise UnsupportedError(f"Op{e.name} with the operand {bit:#x} cannot be run")
                found[kind.name(bit)], at = at, at + len(kind.by_number[bit].operands)
        e.require(at == len(operands), "has operands that its masks do not name")
        return found

    def emit(self) -> Value:
        b = self.b
        is_plain = len(self.order) == 2 and not (self.decoder or self.has_dimensions)
        fits = self._is_rectangle().value if is_plain else constants.FALSE
        if fits.known == 0:
            self._by_elements()
        else:
            ways = {b.new_block(): self._whole, b.new_block(): self._by_elements}
            after = b.new_block()
            b.branch(fits, *ways)
            for start, emit in ways.items():
                b.move(start)
                emit()
                b.jump(after)
            b.move(after)
        return self.object if self.writes else b.load(self.type, self.result)

    # As one rectangle

    def _is_rectangle(self) -> Expr:
        layout, sides = self.layout, (self.shape.rows, self.shape.columns)
        conditions = [layout.stride[1].eq(1), *(each.eq(1) for each in layout.block)]
        conditions += [layout.span[at].eq(side) for at, side in zip(self.order, sides)]
        if self.mode != "Undefined":
            for start, span, size in zip(layout.offset, layout.span, layout.dimension):
                conditions += [start >= 0, ~(start + span).above(size)]
        if self.view:
            clip = self.view.clip
            conditions += [clip[0].eq(0), clip[2].eq(0)]
            conditions += [~clip[1].below(sides[0]), ~clip[3].below(sides[1])]
        return _all(conditions)

    def _address(self, index: Expr, size: int) -> Value:
        return self.b.offset(self.pointer, (index.to(I64, False) * size).value)

    def _whole(self) -> None:
        e, layout, component = self.e, self.layout, self.shape.component
        start = self._address(_dot(layout.offset, layout.stride), self.shape.size)
        major = LAYOUTS["ColumnMajorKHR" if self.order[0] else "RowMajorKHR"]
        rest = [i32(major), layout.stride[0].value, i32(self.access)]
        if self.writes:
            operands = [start, self.object, *rest]
            e.instruction("CooperativeMatrixStoreKHR", VOID, operands, pointee=component)
        else:
            operands = [start, *rest]
            made = e.instruction("CooperativeMatrixLoadKHR", self.type, operands, pointee=component)
            self.b.store(made, self.result)

    # Element by element

    def _index_in_span(self, element: Element) -> tuple[Expr, Expr]:
        """Also whether the element is within the view's clip."""
        row, column, columns = element.row, element.column, self.shape.columns
        if not self.view:
            return row * columns + column, self.e.expr(constants.TRUE)
        top, height, left, width = self.view.clip
        is_kept = ~row.below(top) & (row - top).below(height)
        is_kept &= ~column.below(left) & (column - left).below(width)
        index = (row - top) * width.call("umin", columns) + (column - left)
        sizes, strides = self.view.dimension, self.view.stride
        if not self.has_dimensions:
            sizes, strides = self.layout.span, tensors.packed_strides(self.layout.span)
        return _dot(_coordinates(index, sizes, self.order), strides), is_kept

    def _in_tensor(self, index: Expr) -> tuple[Words, Expr]:
        """An element's coordinates, and whether there is such a place."""
        layout = self.layout
        in_span = _coordinates(index, layout.span, range(len(layout.span)))
        place = [x + start for x, start in zip(in_span, layout.offset)]
        inside = [(x >= 0) & x.below(size) for x, size in zip(place, layout.dimension)]
        if self.mode != "Undefined" and (self.writes or self.mode == "Constant"):
            return place, _all(inside)
        if self.mode != "Undefined":
            rows = zip(place, inside, layout.dimension)
            place = [fits.select(x, _clamped(x, size, self.mode)) for x, fits, size in rows]
        return place, self.e.expr(constants.TRUE)

    def _decoded(self, index: Expr, blocks: Words, within: Words) -> Value:
        e, b, reflection = self.e, self.b, self.e.source.reflection
        stated = isinstance(self.decoder, Function) and reflection.decoder.type_of(self.decoder)
        parameters = stated.operands[1:] if stated and stated.op == "TypeFunction" else []
        if not (self.decoder and parameters and parameters[0].op == "TypePointer"):
            raise UnsupportedError(f"the decoder of {e.name} does not say what it points at")
        block = reflection.layouts.stored(parameters[0].element, parameters[0].storage)
        wanted = reflection.layouts.values.of(parameters[0])
        pointer = b.cast(op.ADDRSPACECAST, self._address(index, block.size), wanted)
        words = types.array(I32, len(blocks))
        places = [b.compose(words, [x.value for x in each]) for each in (blocks, within)]
        return e.call_back(self.decoder, self.shape.component, [pointer, *places])

    def _move(self, element: Element, place: Words) -> None:
        e, b, layout, shape = self.e, self.b, self.layout, self.shape
        blocks = [x.udiv(size) for x, size in zip(place, layout.block)]
        index = _dot(blocks, layout.stride)
        if self.decoder:
            within = [x.urem(size) for x, size in zip(place, layout.block)]
            e.put(self.result, element, self._decoded(index, blocks, within))
        elif self.writes:
            b.store(e.get(self.object, element), self._address(index, shape.size), 1, self.flags)
        else:
            value = b.load(shape.component, self._address(index, shape.size), 1, self.flags)
            e.put(self.result, element, value)

    def _by_elements(self) -> None:
        e, b, component = self.e, self.b, self.shape.component
        with e.each_element(self.type) as element:
            index, is_kept = self._index_in_span(element)
            place, exists = self._in_tensor(index)
            is_moved = is_kept & exists
            with b.when(is_moved.value):
                self._move(element, place)
            if self.writes or is_moved.value.known:
                return
            with b.when((~is_moved).value):
                (word,) = self.layout.clamp_value
                value = word.to(types.integer(component.width), False).view(component)
                if self.view:
                    value = is_kept.select(value, e.expr(e.get(self.object, element)))
                e.put(self.result, element, value.value)


def access(e: Expansion) -> Value:
    return TensorAccess(e).emit()
