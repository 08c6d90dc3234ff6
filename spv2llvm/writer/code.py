"""What emitting any instruction needs: ids, constants, and the types of pointers."""

from __future__ import annotations

from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING

from spv2llvm.errors import UnsupportedError
from spv2llvm.lazy import Lazy
from spv2llvm.llvm import constants, types
from spv2llvm.llvm.types import I1, I8, Type
from spv2llvm.llvm.values import Inst, Value
from spv2llvm.mapping.declarations import Decl
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction, instruction, split_words
from spv2llvm.writer.output import Output

if TYPE_CHECKING:
    from spv2llvm.writer.symbols import Symbols

Place = tuple[str, Type]  # a kernel's pointer: its storage class, and what it is taken to point at
CASTABLE = ("Function", "Workgroup", "CrossWorkgroup")
OPCODES = {name: entry.number for name, entry in OP.by_name.items()}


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
        insts, self.words = self.words, []
        self.ids.clear()
        self.out.needs.heads.update(map(itemgetter(0), insts))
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

    def pointing_at(self, pointer: Value, pointee: Type) -> int:
        storage, own = self.place(pointer)
        return self.ids[pointer] if own is pointee else self.coerce(pointer, (storage, pointee))

    def coerce(self, pointer: Value, wanted: Place) -> int:
        if pointer.opname in ("zero", "undef", "poison"):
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
        return (
            id
            if wanted[0] == "Generic"
            else self.op("GenericCastToPtr", self.pointer_type(wanted), id)
        )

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
        if (source.op == "TypePointer") != (target.op == "TypePointer"):
            return self.op(
                "ConvertPtrToU" if source.op == "TypePointer" else "ConvertUToPtr", type, id
            )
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


class ConstantCode(Code):
    """Emits each instruction as an OpSpecConstantOp, for an initialiser."""

    def op(self, name: str, type: int, *operands: int) -> int:
        id = self.out.once("declarations", "SpecConstantOp", [OPCODES[name], *operands], [type])
        self.symbols.spec_constants.add(id)
        self.out.needs.need(OP.by_name[name], f"Op{name}")
        return id

    def _evaluate(self, value: Value) -> None:
        from spv2llvm.writer.instructions import HANDLERS

        if value.opname == "expression" and value not in self.ids:
            inst = value.detail
            for operand in inst.operands:
                self._evaluate(operand)
            if inst.opname == "getelementptr" and not self.symbols.kinds.is_storable(inst.detail):
                distance = self.out.layouts.data.steps(inst.detail, inst.operands[1:])[0]
                inst = Inst(inst.opname, inst.type, [inst.operands[0], constants.i32(distance)], I8)
            self.ids[value] = HANDLERS[inst.opname](self, inst) or 0
            if inst in self.places:
                self.places[value] = self.places[inst]

    def stored(self, value: Value, used: dict[Value, None]) -> int:
        """A composite that holds an operation is itself a spec constant."""
        self.used = used
        if value.opname not in ("aggregate", "bytes"):
            self._evaluate(value)
            return self.value(value)
        parts = [self.stored(constants.part(value, at), used) for at in range(value.type.size)]
        is_spec = not self.symbols.spec_constants.isdisjoint(parts) or any(
            each.opname == "variable" for each in value.operands
        )
        id = self.out.composite(
            "SpecConstantComposite" if is_spec else "ConstantComposite",
            self.out.type(value.type),
            parts,
        )
        self.symbols.spec_constants.update([id] * is_spec)
        return id


def literal(out: Output, value: Value) -> int:
    """A number, or what fills a whole type."""
    type = out.type(value.type)
    if value.type is I1 and value.known is not None:
        return out.once(
            "declarations", "ConstantTrue" if value.known else "ConstantFalse", [], [type]
        )
    if value.opname in ("int", "float"):
        return out.once(
            "declarations", "Constant", split_words(value.detail, value.type.width), [type]
        )
    has_null = value.type.kind != "target" or not any(
        word in value.type.name for word in ("Image", "Sampler", "Pipe")
    )
    return out.once(
        "declarations",
        "ConstantNull" if value.opname == "zero" and has_null else "Undef",
        [],
        [type],
    )
