"""Declares each region as arrays of the shader, and emits the accesses to them.

A buffer has an array for each type in which it is accessed, all at the same binding. Other memory
cannot be seen in several ways, so it is an array of its only type, or else of words.
"""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.data import initial_bytes
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, AtomicOperation, AtomicRMW, CmpXchg, Load, Store
from spv2llvm.ir.types import I8, I16, I32, I64, Type
from spv2llvm.ir.values import Value, Variable
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.storage import SPACE
from spv2llvm.mapping.types import DECLARED
from spv2llvm.vulkan import addresses
from spv2llvm.vulkan.kernel import Kernel
from spv2llvm.vulkan.regions import Region
from spv2llvm.vulkan.shader import Shader, at_binding, decoration
from spv2llvm.writer.instructions import atomic_operation
from spv2llvm.writer.legalise.exchanges import UPDATES
from spv2llvm.writer.offsets import Offset, total

DATA_SET = 1  # the descriptor set of the program-scope variables that are written
CAPABILITIES = {I8: "StorageBuffer8BitAccess", I16: "StorageBuffer16BitAccess", I64: "Int64"}


class Array(NamedTuple):
    """A variable of the shader that holds a region."""

    variable: Value
    type: Type  # the variable's
    element: Type
    # Of written data: its first value. The buffer holds the exclusive or with that, so that a
    # buffer of zeros is where a program starts.
    initial: Array | None = None

    def place(self, kernel: Kernel, index: Expr) -> Value:
        if self.type.kind == "target":  # whose length is a spec constant
            return kernel.op(
                "AccessChain", self.variable.type, kernel.expr(self.variable), index
            ).value
        inside = [i32(0)] * (1 + (self.type.kind == "struct"))
        return kernel.b.gep(self.type, self.variable, [*inside, index.value])

    def mask(self, kernel: Kernel, index: Expr) -> Expr | None:
        return (
            kernel.read(self.element, self.initial.place(kernel, index)) if self.initial else None
        )


def _element(region: Region) -> Type:
    """Of a region that is one array. Narrow or long integers would need a device feature."""
    if 64 in region.atomic_widths:
        if 32 in region.atomic_widths:
            raise UnsupportedError(f"{region.name or 'a variable'} has atomics of two widths")
        return I64
    only, *others = region.types
    is_plain = only.scalar.kind == "float" or only.scalar is I32
    is_masked = region.kind == "data" and region.is_written
    return only if is_plain and not (others or is_masked) else I32


class Storage:
    """The arrays of all regions, each declared when it is first accessed."""

    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self._arrays: dict[tuple[Region, Type], Array] = {}
        written = [each for each in shader.regions.values() if each.source and each.is_written]
        places = {each: at for at, each in enumerate(shader.module.variables)}
        written.sort(key=lambda region: places[region.source] if region.source else 0)
        self._data_bindings = {region: at for at, region in enumerate(written)}
        for region in shader.regions.values():
            # So that the interface shows the type of a buffer that is only accessed in others.
            if region.declared and region.declared not in [each.scalar for each in region.types]:
                self._buffer(region, region.declared, region.binding, 0)

    def array(self, kernel: Kernel, region: Region, type: Type) -> Array:
        """The one through which this type is accessed."""
        element = type if region.kind == "buffer" else _element(region)
        if (region, element) not in self._arrays:
            if element.scalar in CAPABILITIES:
                self.shader.state(CAPABILITIES[element.scalar])
            self._arrays[region, element] = self._declare(kernel, region, element)
        return self._arrays[region, element]

    def _declare(self, kernel: Kernel, region: Region, element: Type) -> Array:
        shader, step = self.shader, element.bits // 8
        if region.kind == "buffer":
            return self._buffer(region, element, region.binding, 0)
        if isinstance(region.size, Decl):
            rounded = shader.computed("IAdd", region.size, shader.word(step - 1))
            length = shader.computed("UDiv", rounded, shader.word(step))
            index = shader.encoder.index(Decl("TypeArray", shader.decl(element), length))
            type = types.target(DECLARED, numbers=[index])
        else:
            type = types.array(element, max(-(-region.size // step), 1))
        if region.kind == "private":
            variable = kernel.b.alloca(type)
            variable.name = region.name
            return Array(variable, type, element)
        if not region.source:
            return self._global(region, "Workgroup", element, constants.Undef(type))
        data = self._initial_bytes(region.source).ljust(type.count * step, b"\0")
        if not region.is_written:
            return self._global(region, "Private", element, _constant(type, data))
        initial = (
            self._global(region, "Private", element, _constant(type, data)) if any(data) else None
        )
        return self._buffer(
            region, element, self._data_bindings[region], DATA_SET, type.count
        )._replace(initial=initial)

    def _initial_bytes(self, variable: Variable) -> bytes:
        layout = self.shader.layout
        data, pointers = initial_bytes(variable, layout)
        for at, target, offset in pointers:
            bits = layout.bits(target.type)
            number = addresses.as_number(self.shader.regions[target].number, offset, bits)
            data[at : at + (bits // 8)] = number.to_bytes(bits // 8, "little")
        return bytes(data)

    def _global(self, region: Region, storage: str, element: Type, value: Value) -> Array:
        made = Variable(self.shader.module, value.type, region.name, SPACE[storage])
        made.linkage, made.initializer, made.global_constant = (
            "internal",
            value,
            storage == "Private",
        )
        return Array(made, value.type, element)

    def _buffer(
        self, region: Region, element: Type, binding: int, set: int, count: int = 0
    ) -> Array:
        shader = self.shader
        is_aliased = region.is_aliased or (region.is_written and len(region.types) > 1 and not set)
        flags = {
            "NonWritable": not region.is_written,
            "Coherent": region.is_coherent,
            "Aliased": is_aliased,
        }
        notes = [*at_binding(binding, set), *(decoration(name) for name, on in flags.items() if on)]
        block = shader.block(region.name, [(region.name, 0, shader.laid_out_array(element, count))])
        type = types.struct([types.array(element, count)])
        return Array(shader.variable("", "StorageBuffer", type, block, notes), type, element)


def _constant(type: Type, data: bytes) -> Value:
    if not type.size:
        return constants.from_bits(type, int.from_bytes(data, "little"))
    step = len(data) // type.size
    parts = [_constant(type.element, data[at : at + step]) for at in range(0, len(data), step)]
    return constants.Aggregate(type, parts)


class Accessor:
    """Emits one of the kernel's accesses to one array."""

    def __init__(self, kernel: Kernel, model: Access, array: Array) -> None:
        self.kernel, self.b, self.model, self.array = kernel, kernel.b, model, array
        self.step = array.element.bits // 8

    def _index(self, offset: Offset) -> Expr:
        if all(stride % self.step == 0 for stride in offset.terms.values()):
            return total(self.b, offset, self.step)
        return total(self.b, offset).lshr(self.step.bit_length() - 1)

    def _shift(self, offset: Offset) -> Expr:
        """The bits before a narrow number in its element."""
        terms = {value: stride for value, stride in offset.terms.items() if stride % self.step}
        within = total(self.b, Offset(offset.constant, terms)) & (self.step - 1)
        return (within * 8).to(self.array.element, False)

    def _read(self, index: Expr) -> Expr:
        kernel, array = self.kernel, self.array
        value = kernel.expr(
            self.b.load(array.element, array.place(kernel, index), 0, self.model.flags)
        )
        return _masked(value, array.mask(kernel, index))

    def _write(self, value: Expr, index: Expr) -> None:
        held = _masked(value, self.array.mask(self.kernel, index))
        self.b.store(held.value, self.array.place(self.kernel, index), 0, self.model.flags)

    def load(self, type: Type, offset: Offset) -> Expr:
        kernel, element = self.kernel, self.array.element
        if type is element:
            return self._read(self._index(offset))
        if type.lanes:
            places = range(0, type.bits // 8, type.scalar.width // 8)
            return kernel.vector([self.load(type.scalar, offset.moved(at)) for at in places])
        if type.width > element.width:
            words = self.load(types.vector(I32, 2), offset)
            return kernel.expr(self.b.bitcast(words.value, type))
        word = self._read(self._index(offset))
        part = word.lshr(self._shift(offset)) if type.width < element.width else word
        return part.to(types.integer(type.width)).view(type)

    def store(self, value: Expr, offset: Offset) -> None:
        kernel, type, element = self.kernel, value.type, self.array.element
        if type is element or (not type.lanes and type.width == element.width):
            self._write(value.view(element.scalar), self._index(offset))
        elif type.lanes:
            for at, lane in enumerate(kernel.scalars(value.value)):
                self.store(lane, offset.moved(at * lane.width // 8))
        elif type.width > element.width:
            self.store(kernel.expr(self.b.bitcast(value.value, types.vector(I32, 2))), offset)
        else:
            self._store_part(value, offset)

    def _store_part(self, value: Expr, offset: Offset) -> None:
        """In shared memory, other invocations may be writing the rest of the element."""
        index, shift = self._index(offset), self._shift(offset)
        new = value.bits.to(self.array.element, False) << shift
        others = ~(new.lift((1 << value.width) - 1) << shift)
        space = self.array.variable.type.addrspace
        if space == SPACE["Function"]:
            self._write((self._read(index) & others) | new, index)
            return
        steps: list[tuple[AtomicOperation, Expr]] = [("and", others), ("or", new)]
        for operation, operand in steps:
            model = AtomicRMW(operation, self.model.pointer, operand.value)
            model.syncscope = "workgroup" if space == SPACE["Workgroup"] else "device"
            Accessor(self.kernel, model, self.array)._update(index, [operand])

    def _atomic(self, made: Access) -> Value:
        model = self.model
        made.ordering, made.syncscope, made.align = model.ordering, model.syncscope, self.step
        if isinstance(made, CmpXchg) and isinstance(model, CmpXchg):
            made.failure_ordering = model.failure_ordering
        return self.b.emit(made)

    def _update(self, index: Expr, values: list[Expr]) -> Expr:
        """An `atomicrmw`. One on floats, or on masked bits, repeats an exchange until it holds."""
        kernel, b, model, (operand,) = self.kernel, self.b, self.model, values
        assert isinstance(model, AtomicRMW)
        place, mask = self.array.place(kernel, index), self.array.mask(kernel, index)
        if not mask and (not operand.is_float or model.operation == "xchg"):
            made = self._atomic(AtomicRMW(model.operation, place, operand.bits.value))
            return kernel.expr(made).view(operand.type)
        before, loop, after = b.block, b.new_block(), b.new_block()
        b.jump(loop)
        b.move(loop)
        guess = b.phi(self.array.element, [(constants.zero(self.array.element), before)])
        old = _masked(kernel.expr(guess), mask).view(operand.type)
        new = _masked(UPDATES[model.operation](old, operand).bits, mask)
        seen, holds = b.parts(self._atomic(CmpXchg(place, guess, new.value)))
        guess.add(seen, loop)
        b.branch(holds, after, loop)
        b.move(after)
        return old

    def atomic(self, values: list[Expr], offset: Offset) -> Value | None:
        kernel, model, index = self.kernel, self.model, self._index(offset)
        if atomic_operation(model) not in ("load", "store", "cmpxchg"):
            return self._update(index, values).value
        place, mask = self.array.place(kernel, index), self.array.mask(kernel, index)
        bits = [_masked(each.bits, mask).value for each in values]
        if isinstance(model, Store):
            self._atomic(Store(bits[0], place))
            return None
        if isinstance(model, Load):
            found = kernel.expr(self._atomic(Load(self.array.element, place)))
            return _masked(found, mask).view(model.type).value
        seen, holds = self.b.parts(self._atomic(CmpXchg(place, bits[0], bits[1])))
        return self.b.compose(model.type, [_masked(kernel.expr(seen), mask).value, holds])


def _masked(value: Expr, mask: Expr | None) -> Expr:
    return value ^ mask if mask else value
