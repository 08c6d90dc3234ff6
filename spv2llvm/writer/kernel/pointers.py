"""Gives each of a kernel's pointers a SPIR-V type, and casts it where a use needs another."""

from __future__ import annotations

from typing import Final

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.constants import Blank
from spv2llvm.ir.types import I8, Type
from spv2llvm.ir.values import Block, Function, Inst, Phi, Value
from spv2llvm.mapping.declarations import Decl
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.kernel.symbols import KernelSymbols, PointerType

CASTABLE: Final = ("Function", "Workgroup", "CrossWorkgroup")  # to and from Generic


class PointerCode(Code):
    """The instructions of a function in which pointers are addresses."""

    def __init__(self, symbols: KernelSymbols) -> None:
        super().__init__(symbols)
        self.declare_pointer = symbols.declare_pointer
        self.type_of_constant = symbols.type_of_constant
        self.parameter_types = symbols.parameter_types
        self.pointer_types: dict[Value, PointerType] = {}
        self.casts: dict[tuple[Value, PointerType], int] = {}  # in the current block
        # For the phis of pointers: what each block passes to them, and their operands so far.
        self.passed: dict[Block, list[tuple[Phi, Value]]] = {}
        self.incoming: dict[Phi, list[int]] = {}

    def type_of(self, pointer: Value) -> PointerType:
        return self.pointer_types.get(pointer) or self.type_of_constant(pointer)

    def storage_of(self, pointer: Value) -> str:
        return self.type_of(pointer)[0]

    def to_bytes(self, type: Type) -> PointerType:
        """The type of a pointer that is stored, or is part of an aggregate."""
        return self.out.storage(type), I8

    def result_type(self, inst: Inst) -> int:
        type = inst.type
        if type.kind == "pointer":
            self.pointer_types[inst] = self.to_bytes(type)
        return self.out.type(type)

    def value(self, value: Value) -> int:
        if value.type.kind == "pointer":
            return self.coerce(value, self.to_bytes(value.type))
        return self.ids[value]

    def pointing_at(self, pointer: Value, pointee: Type) -> int:
        storage, own = self.pointer_types.get(pointer) or self.type_of(pointer)
        return self.ids[pointer] if own is pointee else self.coerce(pointer, (storage, pointee))

    def coerce(self, pointer: Value, wanted: PointerType) -> int:
        if isinstance(pointer, Blank):
            return self.out.once("declarations", "ConstantNull", [], [self.declare_pointer(wanted)])
        own = self.type_of(pointer)
        if own == wanted:
            return self.ids[pointer]
        if (pointer, wanted) not in self.casts:
            self.casts[pointer, wanted] = self._cast(self.ids[pointer], own, wanted)
        return self.casts[pointer, wanted]

    def _cast(self, id: int, own: PointerType, wanted: PointerType) -> int:
        if own[1] is not wanted[1]:
            id = self.op("Bitcast", self.declare_pointer((own[0], wanted[1])), id)
        if own[0] == wanted[0]:
            return id
        if not {own[0], wanted[0]} <= {*CASTABLE, "Generic"}:
            if {own[0], wanted[0]} & {"UniformConstant", "Input"}:
                raise UnsupportedError(
                    f"a pointer to {own[0]} storage cannot become one to {wanted[0]} storage"
                )
            address = self.op(
                "ConvertPtrToU", self.out.type(types.integer(self.out.layouts.data.pointers[0])), id
            )
            return self.op("ConvertUToPtr", self.declare_pointer(wanted), address)
        if own[0] != "Generic":
            id = self.op("PtrCastToGeneric", self.declare_pointer(("Generic", wanted[1])), id)
        if wanted[0] != "Generic":
            id = self.op("GenericCastToPtr", self.declare_pointer(wanted), id)
        return id

    # Parameters and results

    def take_parameter(self, function: Function, at: int) -> None:
        if type := self.parameter_types[function][at]:
            self.pointer_types[function.args[at]] = type

    def argument(self, callee: Function, at: int, value: Value, decl: Decl) -> int:
        type = self.parameter_types[callee][at]
        return self.coerce(value, type) if type else self.as_declared(value, decl)

    # Phis

    def expect_phi(self, phi: Phi) -> None:
        if phi.type.kind == "pointer":
            for value, source in phi.incoming:
                self.passed.setdefault(source, []).append((phi, value))

    def leave(self, block: Block) -> None:
        """A phi's pointers have to be cast before the branch."""
        for phi, value in self.passed.get(block, ()):
            own = self.out.storage(phi.type), self.type_of(value)[1]
            type = self.pointer_types.setdefault(phi, own)
            self.incoming.setdefault(phi, []).extend((self.coerce(value, type), self.ids[block]))

    def enter(self, block: Block) -> None:
        self.casts = {}

    def phi_operands(self, phi: Phi) -> list[int]:
        if phi not in self.incoming:
            return super().phi_operands(phi)
        return [self.declare_pointer(self.pointer_types[phi]), self.ids[phi], *self.incoming[phi]]
