"""What emitting any instruction needs: ids, constants, and the types of pointers."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import Blank
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import I8, Type
from spv2llvm.ir.values import Block, Inst, Value
from spv2llvm.lazy import Lazy
from spv2llvm.mapping.declarations import Decl
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction, instruction
from spv2llvm.writer.emit.output import Output

if TYPE_CHECKING:
    from spv2llvm.writer.emit.symbols import Symbols

Place = tuple[str, Type]  # a kernel's pointer: its storage class, and what it is taken to point at
CASTABLE = ("Function", "Workgroup", "CrossWorkgroup")
ADDRESSES = "SPV_KHR_physical_storage_buffer"
OPCODES = {name: entry.number for name, entry in OP.by_name.items()}


class Construct(NamedTuple):
    """What a header declares. A merge that nothing reaches is None."""

    merge: Block | None
    latch: Block | None = None


class Code:
    """The instructions of one function."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.out: Output = symbols.out
        self.pointer_type = symbols.pointer_type
        self.words: list[Instruction] = []
        self.ids = Lazy(self._constant)
        self.used: dict[Value, None] = {}  # variables and functions
        self.places: dict[Value, Place] = {}
        self.casts: dict[tuple[Value, Place], int] = {}  # in the current block
        self.non_uniform: set[Value] = set()
        self.fuses = True  # whether LLVM lets every product be fused with its sum

    def _constant(self, value: Value) -> int:
        if not value.is_constant:
            raise UnsupportedError("a value is used where its definition does not reach")
        return self.symbols.numbers.get(value) or self.symbols.constant(value, self.used)

    def finish(self) -> list[int]:
        """All the words."""
        insts = self.words
        self.out.needs.heads.update(map(itemgetter(0), insts))
        del self.ids  # it refers back here, and the collector is paused
        return [*chain.from_iterable(insts)]

    def op(self, name: str, type: int, *operands: int) -> int:
        out = self.out
        id = out.bound
        out.bound = id + 1
        self.words.append((len(operands) + 3 << 16 | OPCODES[name], type, id, *operands))
        return id

    def effect(self, name: str, *operands: int) -> None:
        self.words.append(instruction(OPCODES[name], operands))

    # A kernel's pointers

    def place(self, pointer: Value) -> Place:
        return self.places.get(pointer) or self.symbols.place(pointer)

    def nominal(self, type: Type) -> Place:
        """Of a pointer that is stored, or is part of an aggregate."""
        return self.out.storage(type), I8

    def result_type(self, inst: Inst) -> int:
        """Of a value that comes out of memory, an aggregate or a call."""
        if inst.type.kind == "pointer" and not self.out.is_shader:
            self.places[inst] = self.nominal(inst.type)
        return self.out.type(inst.type)

    def pointing_at(self, pointer: Value, pointee: Type) -> int:
        storage, own = self.place(pointer)
        return self.ids[pointer] if own is pointee else self.coerce(pointer, (storage, pointee))

    def coerce(self, pointer: Value, wanted: Place) -> int:
        if isinstance(pointer, Blank):
            return self.out.once("declarations", "ConstantNull", [], [self.pointer_type(wanted)])
        own = self.place(pointer)
        if own == wanted:
            return self.ids[pointer]
        if (pointer, wanted) not in self.casts:
            self.casts[pointer, wanted] = self._cast(self.ids[pointer], own, wanted)
        return self.casts[pointer, wanted]

    def _cast(self, id: int, own: Place, wanted: Place) -> int:
        if own[1] is not wanted[1]:
            id = self.op("Bitcast", self.pointer_type((own[0], wanted[1])), id)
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
            return self.op("ConvertUToPtr", self.pointer_type(wanted), address)
        if own[0] != "Generic":
            id = self.op("PtrCastToGeneric", self.pointer_type(("Generic", wanted[1])), id)
        if wanted[0] != "Generic":
            id = self.op("GenericCastToPtr", self.pointer_type(wanted), id)
        return id

    def value(self, value: Value) -> int:
        """In the SPIR-V type that stands for its LLVM type."""
        if value.type.kind == "pointer" and not self.out.is_shader:
            return self.coerce(value, self.nominal(value.type))
        return self.ids[value]

    # A shader's declared types

    def converted(self, id: int, source: Decl, target: Decl) -> int:
        """The same value with another signedness or layout, or as an address or its number."""
        out = self.out
        type = out.declare(target)
        if out.declare(source) == type:
            return id
        if "TypePointer" in (source.op, target.op) and "TypeVector" in (source.op, target.op):
            if out.target.allows(ADDRESSES):
                out.needs.extension(ADDRESSES, "an address as a pair of words")
            else:
                out.needs.version("1.5", "an address as a pair of words")
        elif (source.op == "TypePointer") != (target.op == "TypePointer"):
            return self.op(
                "ConvertPtrToU" if source.op == "TypePointer" else "ConvertUToPtr", type, id
            )
        if source.scalar.op == target.scalar.op == "TypeInt" and (
            f"Int{source.scalar.operands[0]}" in out.needs.only_stored
        ):  # such a number can be converted, but not cast
            wide = out.type(out.value_types.of(source).like(types.I32))
            id = self.op("UConvert", wide, id)
            return self.op("SConvert" if target.is_signed else "UConvert", type, id)
        if source.op not in ("TypeStruct", "TypeArray", "TypeMatrix"):
            return self.op("Bitcast", type, id)
        if source.is_open:
            return self.op("CopyLogical", type, id)
        parts = []
        for at in constants.members(out.value_types.of(source)):
            member = self.op("CompositeExtract", out.declare(source.member(at)), id, at)
            parts.append(self.converted(member, source.member(at), target.member(at)))
        return self.op("CompositeConstruct", type, *parts)

    def as_declared(self, value: Value, decl: Decl) -> int:
        return self.converted(self.ids[value], self.out.decl(value.type), decl)

    def from_declared(self, id: int, decl: Decl, type: Type) -> int:
        return self.converted(id, decl, self.out.decl(type))


Handler = TypeVar("Handler", bound=Callable[..., int | None])
HANDLERS: dict[Opcode, Callable[[Code, Inst], int | None]] = {}


def writes(*opcodes: Opcode) -> Callable[[Handler], Handler]:
    """Registers the function that emits these instructions, and gives the id of any result."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(opcodes, handler))
        return handler

    return register
