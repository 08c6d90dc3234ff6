"""The part of `scalarise` that moves matrices: between values, variables and phis."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spv2llvm.cpu import abi
from spv2llvm.cpu.kernel_builder import KernelBuilder, scalar_type
from spv2llvm.cpu.matrices import instructions
from spv2llvm.cpu.matrices.memory import MatrixMemory
from spv2llvm.cpu.matrices.shapes import Shape, Shapes
from spv2llvm.cpu.matrices.slots import Slots, variable_type
from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import constants
from spv2llvm.ir.constants import Expression, Undefined
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Call, Gep, Load, Store
from spv2llvm.ir.types import I64, PTR, TOKEN, VOID, Type
from spv2llvm.ir.values import Block, Inst, Phi, Value
from spv2llvm.lazy import Lazy
from spv2llvm.mapping.calls import name_of


def _uses_matrices(kernel: KernelBuilder, shapes: Shapes) -> bool:
    program = kernel.program
    found = {inst.type for inst in program.function.each()}
    found.update(type for callee in program.callees for type in callee.ftype.fields)
    found.update(each.value_type for each in program.variables)
    found.update(filter(None, map(variable_type, program.function.each())))
    return any(map(shapes.inside, found))


class MatrixValues:
    """Gives each matrix in a value its handle, and copies it where it has to change its slot."""

    def __init__(
        self, kernel: KernelBuilder, shapes: Shapes, parts: Callable[[Value], list[Value]]
    ) -> None:
        """`parts` gives the scalars of a value of the program."""
        self.kernel, self.shapes, self.parts = kernel, shapes, parts
        self.memory = MatrixMemory(kernel, shapes)
        # A routine must never get the handle that robust access has for a missing matrix.
        self.slots = Slots(
            kernel.program.function, shapes, kernel.settings.bounds not in abi.DROPPING
        )
        self._handles: dict[tuple[Value, int], Value] = {}  # by slot, and by scalar
        self._variables: dict[Value, int] = {}  # the offset of each one's first slot
        self._undefined: Lazy[Shape, Value] = Lazy(lambda shape: self.memory.new_slot(shape).value)
        self._due: list[tuple[Expr, Expr, Shape]] = []  # copies for the current block's phis

    @staticmethod
    def of(kernel: KernelBuilder, parts: Callable[[Value], list[Value]]) -> MatrixValues | None:
        """None if the program has no matrix."""
        shapes = Shapes(kernel.program.reflection)
        return MatrixValues(kernel, shapes, parts) if _uses_matrices(kernel, shapes) else None

    def _leaves(self, type: Type) -> list[tuple[int, Type, Shape | None]]:
        """Of each scalar and each matrix in the type: its offset, its type, and any shape."""
        return [(at, leaf, self.shapes.of(leaf)) for at, leaf in self.kernel.layout.leaves(type)]

    def _own(self, value: Value, leaf: int, shape: Shape) -> Expr:
        """The handle of the slot in which the value keeps one of its matrices."""
        key = self.slots.slot(value), leaf
        if key not in self._handles:
            self._handles[key] = self.memory.new_slot(shape).value
        return self.kernel.expr(self._handles[key])

    def _settled(self, value: Value, scalars: Sequence[Value]) -> list[Value]:
        """The same scalars, with each matrix copied to the value's own slot."""
        found = list(scalars)
        for leaf, (_, _, shape) in enumerate(self._leaves(value.type)):
            if shape:
                own = self._own(value, leaf, shape)
                self.memory.copy(own, self.kernel.expr(found[leaf]), shape)
                found[leaf] = own.value
        return found

    # Constants and phis

    def blank(self, value: Value) -> list[Value]:
        """The scalars of a constant that is zero or undefined."""
        found = []
        for _, type, shape in self._leaves(value.type):
            if shape and isinstance(value, Undefined):
                found.append(self._undefined[shape])
            elif shape:
                handle = self.memory.new_slot(shape)
                self.memory.fill(handle, shape, self.kernel.number(shape.component, 0))
                found.append(handle.value)
            else:
                found += self.parts(constants.zero(type))
        return found

    def _leave(self, block: Block) -> None:
        """Copies what the phis of the block's successors take from it."""
        for successor in dict.fromkeys(block.successors):
            for phi in successor.phis:
                if phi in self.slots.incoming and not isinstance(phi.value_from(block), Undefined):
                    self._send(phi, phi.value_from(block))

    def _send(self, phi: Phi, value: Value) -> None:
        incoming, shape = self.slots.incoming[phi], self.shapes.of(phi.type)
        if shape and value.is_constant:
            zero = self.kernel.number(shape.component, 0)
            self.memory.fill(self._own(incoming, 0, shape), shape, zero)
        else:
            self._settled(incoming, self.parts(value))

    def others(self, value: Value) -> list[Value]:
        """The scalars that an edge gives a phi. The matrices among them have gone ahead."""
        if not value.is_constant:
            return self.parts(value)
        if value.type.is_aggregate:
            return [each for part in constants.parts(value) for each in self.others(part)]
        return [constants.zero(I64)] if self.shapes.of(value.type) else self.parts(value)

    def _enter(self, phi: Phi, scalars: list[Value]) -> list[Value]:
        """A phi's scalars. Its matrices are copied once the block has its phis and its token."""
        incoming = self.slots.incoming[phi]
        for leaf, (_, _, shape) in enumerate(self._leaves(phi.type)):
            if shape:
                own = self._own(phi, leaf, shape)
                self._due.append((own, self._own(incoming, leaf, shape), shape))
                scalars[leaf] = own.value
        return scalars

    # Variables

    def _in_variable(self, pointer: Value, offset: int, shape: Shape) -> Expr:
        """The handle of the matrix at an address. A variable has a slot for each of its words."""
        kernel, memory, variable = self.kernel, self.memory, self.slots.variable(pointer)
        (address,), type = self.parts(pointer), variable_type(variable or pointer)
        if not (variable and type and address in kernel.origins):
            raise UnsupportedError(
                "a cooperative matrix can only be run in a private variable that is known "
                "when compiling"
            )
        word = kernel.layout.size(PTR)
        count = kernel.layout.size(type) // word
        slot_size = max(map(memory.slot_size, self.shapes.inside(type)))
        if variable not in self._variables:
            self._variables[variable] = memory.reserve(count * slot_size)
        region, start = kernel.origins[address]
        index = (kernel.expr(start) + offset) >> (word.bit_length() - 1)
        first = memory.handle(self._variables[variable], shape)
        first, index = memory.checked(first, index, count, kernel.regions[region].name)
        return first + index * slot_size

    def _load(self, inst: Load) -> list[Value]:
        kernel, (address,) = self.kernel, self.parts(inst.pointer)
        found = [
            self._in_variable(inst.pointer, at, shape).value
            if shape
            else kernel.load_scalar(type, kernel.offset(address, at))
            for at, type, shape in self._leaves(inst.type)
        ]
        return found if inst in self.slots.left_in_variable else self._settled(inst, found)

    def store(self, value: Value, pointer: Value) -> None:
        if value in self.slots.stored_by:
            return
        kernel, (address,) = self.kernel, self.parts(pointer)
        for (at, type, shape), part in zip(self._leaves(value.type), self.parts(value)):
            if shape:
                self.memory.copy(self._in_variable(pointer, at, shape), kernel.expr(part), shape)
            else:
                kernel.store_scalar(part, type, kernel.offset(address, at))

    def _pointee(self, pointer: Value, variable: Value) -> Shape:
        """The matrix that a pointer leads to. A variable index moves it among those of one type."""
        layout, offset, type = self.kernel.layout, 0, variable_type(variable)
        assert type
        shapes = self.shapes.inside(type)
        while pointer is not variable and len(shapes) > 1:
            inst = pointer.inst if isinstance(pointer, Expression) else pointer
            if isinstance(inst, Gep):
                offset += layout.steps(inst.source, inst.operands[1:])[0]
            pointer = pointer.operands[0]
        if len(shapes) > 1:
            shapes = frozenset(s for at, _, s in self._leaves(type) if s and at == offset)
        if not shapes:
            raise InvalidModuleError("an access chain leads to no cooperative matrix")
        return min(shapes)

    def _element(self, inst: Call, variable: Value) -> list[Value]:
        """The address of one of the invocation's own elements."""
        pointer, index = inst.operands
        shape, memory = self._pointee(pointer, variable), self.memory
        place = self.kernel.expr(self.parts(index)[0])
        return [
            instructions.own_element(memory, self._in_variable(pointer, 0, shape), shape, place)
        ]

    # Instructions

    def _destination(self, inst: Call, shape: Shape) -> Expr:
        store = self.slots.stored_by.get(inst)
        return self._in_variable(store.pointer, 0, shape) if store else self._own(inst, 0, shape)

    def _scalar_types(self, type: Type) -> list[Type]:
        return [scalar_type(leaf) for _, leaf, _ in self._leaves(type) if leaf is not VOID]

    def _call(self, inst: Call) -> list[Value]:
        kernel, operands, result = self.kernel, inst.operands, None
        arguments = [[kernel.expr(each) for each in self.parts(v)] for v in inst.operands]
        if name_of(inst) == "CompositeInsert" and operands[1:] and operands[1].type is inst.type:
            arguments[1] = list(map(kernel.expr, self._settled(inst, self.parts(operands[1]))))
        elif shape := self.shapes.of(inst.type):
            result = self._destination(inst, shape)
        scalars = [each.value for each in instructions.call(self.memory, inst, arguments, result)]
        if [each.type for each in scalars] != self._scalar_types(inst.type):
            raise InvalidModuleError(f"{inst.callee.ref} has a result type that does not fit it")
        return scalars

    def emit(self, inst: Inst, block: Block, usual: Callable[[], list[Value]]) -> list[Value]:
        """The scalars of any instruction. `usual` emits it as if a matrix were just a number."""
        inside, operands = self.shapes.inside, inst.operands
        if isinstance(inst, Phi):
            return self._enter(inst, usual()) if inside(inst.type) else usual()
        while self._due and inst.type is not TOKEN:
            self.memory.copy(*self._due.pop(0))
        if inst is block.terminator:
            self._leave(block)
        if isinstance(inst, Load) and inside(inst.type):
            return self._load(inst)
        if isinstance(inst, Store) and inside(inst.value.type):
            self.store(inst.value, inst.pointer)
            return []
        if isinstance(inst, Call):
            is_chain = name_of(inst) == "AccessChain" and len(operands) == 2
            if is_chain and (variable := self.slots.variable(operands[0])):
                return self._element(inst, variable)
            if any(inside(each.type) for each in (inst, *operands)):
                return self._call(inst)
        return self._settled(inst, usual()) if inside(inst.type) else usual()
