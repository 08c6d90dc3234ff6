"""The words of a function as they are emitted, and the hooks in which the flavours differ."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from operator import itemgetter
from typing import ClassVar, Final, TypeVar

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, types
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Block, Function, Inst, Phi, Value
from spv2llvm.lazy import Lazy
from spv2llvm.mapping.calls import Builtin
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.storage import storage_class
from spv2llvm.spirv.grammar import OP
from spv2llvm.spirv.module import Instruction, instruction
from spv2llvm.writer.emit.symbols import Symbols, Used

ADDRESSES: Final = "SPV_KHR_physical_storage_buffer"
OPCODES: Final = {name: entry.number for name, entry in OP.by_name.items()}
Handler = TypeVar("Handler", bound=Callable[..., int | None])


class Handlers(dict[Opcode, Callable[..., int | None]]):
    """By opcode, the function that emits an instruction to a `Code` and gives its result's id."""

    def add(self, *opcodes: Opcode) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.update(dict.fromkeys(opcodes, handler))
            return handler

        return register


def _has_members_like(source: Decl, target: Decl) -> bool:
    if source.op == "TypeStruct":
        return target.op == "TypeStruct" and len(target.operands) == len(source.operands)
    return target.op in ("TypeArray", "TypeMatrix")


def _finished(value: Value) -> int:
    raise RuntimeError(f"{value} is used after its function has been finished")


class Code:
    """The instructions of one function, and the id of each of its values."""

    handlers: ClassVar[Handlers]

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.out, self.flavour = symbols.out, symbols.out.flavour
        self.words: list[Instruction] = []
        self.ids = Lazy(self._constant)
        self.used: Used = {}
        self.non_uniform: set[Value] = set()
        self.fuses = True  # whether LLVM lets every product be fused with its sum

    def _constant(self, value: Value) -> int:
        if not value.is_constant:
            raise UnsupportedError("a value is used where its definition does not reach")
        return self.symbols.numbers.get(value) or self.symbols.constant(value, self.used)

    def finish(self) -> array[int]:
        """All the words. They are wide and signed while ids are negative: see `shares`."""
        insts = self.words
        self.out.needs.heads.update(map(itemgetter(0), insts))
        self.ids = Lazy(_finished)  # the old one refers back here, and the collector is paused
        words: list[int] = []
        for inst in insts:
            words += inst
        return array("I" if self.out.bound > 0 else "q", words)

    def op(self, name: str, type: int, *operands: int) -> int:
        out = self.out
        id = out.bound
        out.bound = id + 1
        self.words.append((((len(operands) + 3) << 16) | OPCODES[name], type, id, *operands))
        return id

    def effect(self, name: str, *operands: int) -> None:
        self.words.append(instruction(OPCODES[name], operands))

    def expression(self, value: Value, inst: Inst) -> int:
        """Emits the instruction of a constant expression."""
        return self.handlers[inst.opcode](self, inst) or 0

    # Hooks for pointers. By default, a pointer is used as it is.

    def storage_of(self, pointer: Value) -> str:
        return storage_class(pointer.type.addrspace)

    def pointee(self, pointer: Value, type: Type) -> Decl:
        """The SPIR-V type in which an LLVM value is accessed through this pointer."""
        return self.out.decl(type)

    def pointing_at(self, pointer: Value, pointee: Type) -> int:
        """The pointer, for an access to this type."""
        return self.ids[pointer]

    def value(self, value: Value) -> int:
        """In the SPIR-V type that stands for its LLVM type."""
        return self.ids[value]

    def result_type(self, inst: Inst) -> int:
        """Of a value that comes out of memory, an aggregate or a call."""
        return self.out.type(inst.type)

    # Hooks for functions and blocks

    def take_parameter(self, function: Function, at: int) -> None:
        """Is told of each parameter, before the first instruction."""

    def argument(self, callee: Function, at: int, value: Value, decl: Decl) -> int:
        """What is passed for a parameter of the type `decl`."""
        return self.as_declared(value, decl)

    def returned(self, value: Value, decl: Decl) -> int:
        """What a function whose result has the type `decl` returns."""
        return self.value(value)

    def expect_phi(self, phi: Phi) -> None:
        """Is told of each phi, before any block is emitted."""

    def enter(self, block: Block) -> None:
        """Runs just after a block's label."""

    def leave(self, block: Block) -> None:
        """Runs just before a block's terminator."""

    def phi_operands(self, phi: Phi) -> list[int]:
        """Its type, its id and its pairs, once all blocks are emitted."""
        ids = self.ids
        words = [self.out.type(phi.type), ids[phi]]
        for value, source in zip(phi.operands, phi.sources):
            words += ids[value], ids[source]
        return words

    def end(self, function: Function) -> None:
        """Runs after the body of a function that has one."""

    # Hooks for `__spirv_` calls. None leaves it to the rules that both flavours share.

    def call_operand(self, inst: Call, found: Builtin, at: int) -> int | None:
        return None

    def call_literal(self, kind: str, value: int) -> int:
        return value

    def call_result(self, inst: Call, found: Builtin) -> Decl | None:
        return None

    def note_call(self, inst: Call, name: str) -> None:
        """Notes the capabilities that the call needs in this flavour only."""

    # Between the type that stands for an LLVM type, and one that metadata or an instruction wants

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
        if not _has_members_like(source, target):
            raise UnsupportedError(f"an Op{source.op} cannot be used as this Op{target.op}")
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
