"""Appends instructions to a block, exactly as asked. `fold` has a builder that simplifies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from spv2llvm.compiled import mypyc_attr
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import i32, i64, number
from spv2llvm.ir.instructions import (
    Alloca,
    Binary,
    Call,
    Cast,
    Compare,
    ExtractElement,
    ExtractValue,
    Gep,
    InsertElement,
    InsertValue,
    Load,
    Predicate,
    Select,
    Shuffle,
    Store,
    Unary,
)
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import I1, I8, VOID, Type
from spv2llvm.ir.values import (
    Block,
    Branch,
    Flags,
    Function,
    Inst,
    Module,
    Node,
    Phi,
    Return,
    Switch,
    Unreachable,
    Value,
)

AnyInst = TypeVar("AnyInst", bound=Inst)
Operand = Value | int | float  # a Python number takes the type of the operand beside it


def as_value(operand: Operand, type: Type) -> Value:
    return operand if isinstance(operand, Value) else number(type, operand)


@mypyc_attr(allow_interpreted_subclasses=True)
class Builder:
    """Makes instructions, and adds them to the list `out`."""

    def __init__(self, module: Module, block: Block | None = None) -> None:
        self.module = module
        self.location: dict[str, Node] = {}  # metadata for each new instruction
        self.out: list[Inst] = []
        if block:
            self.move(block)

    def move(self, block: Block) -> None:
        self.block, self.function, self.out = block, block.parent, block.instructions

    def emit(self, inst: AnyInst) -> AnyInst:
        if self.location:
            inst.metadata = self.location
        self.out.append(inst)
        return inst

    def pure(self, inst: Inst) -> Value:
        """Adds an instruction without effects. A subclass may give an equal value in its place."""
        if self.location:
            inst.metadata = self.location
        self.out.append(inst)
        return inst

    # Arithmetic

    def binary(self, opcode: Opcode, left: Value, right: Operand, flags: Flags = ()) -> Value:
        return self.pure(Binary(opcode, left, as_value(right, left.type), flags))

    def add(self, left: Value, right: Operand) -> Value:
        return self.binary(op.ADD, left, right)

    def sub(self, left: Value, right: Operand) -> Value:
        return self.binary(op.SUB, left, right)

    def mul(self, left: Value, right: Operand) -> Value:
        return self.binary(op.MUL, left, right)

    def and_(self, left: Value, right: Operand) -> Value:
        return self.binary(op.AND, left, right)

    def or_(self, left: Value, right: Operand) -> Value:
        return self.binary(op.OR, left, right)

    def not_(self, value: Value) -> Value:
        return self.binary(op.XOR, value, -1)

    def fneg(self, value: Value, flags: Flags = ()) -> Value:
        return self.pure(Unary(op.FNEG, value, flags))

    def freeze(self, value: Value) -> Value:
        return self.pure(Unary(op.FREEZE, value))

    def compare(self, predicate: Predicate, left: Value, right: Operand) -> Value:
        opcode = op.FCMP if left.type.scalar.kind == "float" else op.ICMP
        return self.pure(Compare(opcode, predicate, left, as_value(right, left.type)))

    def select(self, condition: Value, yes: Value, no: Operand) -> Value:
        return self.pure(Select(condition, yes, as_value(no, yes.type)))

    def cast(self, opcode: Opcode, value: Value, type: Type, flags: Flags = ()) -> Value:
        return value if value.type is type else self.pure(Cast(opcode, value, type, flags))

    def resize(self, value: Value, scalar: Type, signed: bool = False) -> Value:
        """Extends or truncates each lane of an integer or a float to the type `scalar`."""
        wider = scalar.width > value.type.scalar.width
        if scalar.kind == "float":
            opcode = op.FPEXT if wider else op.FPTRUNC
        else:
            opcode = (op.SEXT if signed else op.ZEXT) if wider else op.TRUNC
        return self.cast(opcode, value, value.type.like(scalar))

    def bitcast(self, value: Value, type: Type) -> Value:
        return self.cast(op.BITCAST, value, type)

    # Vectors and aggregates

    def extract(self, value: Value, index: int) -> Value:
        if value.type.lanes:
            return self.pure(ExtractElement(value, i32(index)))
        return self.pure(ExtractValue(value, (index,)))

    def insert(self, value: Value, part: Value, index: int) -> Value:
        if value.type.lanes:
            return self.pure(InsertElement(value, part, i64(index)))
        return self.pure(InsertValue(value, part, (index,)))

    def parts(self, value: Value) -> list[Value]:
        """The members of a vector or an aggregate. A scalar is its only part."""
        if not (value.type.lanes or value.type.is_aggregate):
            return [value]
        return [self.extract(value, index) for index in constants.members(value.type)]

    def compose(self, type: Type, parts: Sequence[Value]) -> Value:
        if not (type.lanes or type.is_aggregate):
            return parts[0]
        if len(parts) != type.size:
            raise ValueError(f"{len(parts)} parts for {type}")
        if all(part.is_constant for part in parts):
            return constants.Aggregate(type, parts)
        value: Value = constants.Poison(type)
        for index, part in enumerate(parts):
            value = self.insert(value, part, index)
        return value

    def shuffle(self, left: Value, right: Value | None, mask: Sequence[int]) -> Value:
        return self.pure(Shuffle(left, right or constants.Poison(left.type), mask))

    def splat(self, value: Value, lanes: int) -> Value:
        """A vector with the value in every lane, or the value itself if `lanes` is 0."""
        if not lanes:
            return value
        type = types.vector(value.type, lanes)
        if value.is_constant:
            return constants.Aggregate(type, [value] * lanes)
        return self.shuffle(self.insert(constants.Poison(type), value, 0), None, [0] * lanes)

    # Memory

    def alloca(self, type: Type, align: int = 0) -> Alloca:
        """Adds a variable at the top of the function, wherever the builder is."""
        inst = Alloca(type, align=align)
        self.function.blocks[0].instructions.insert(0, inst)
        return inst

    def load(self, type: Type, address: Value, align: int = 0, flags: Flags = ()) -> Load:
        return self.emit(Load(type, address, align, flags))

    def store(self, value: Value, address: Value, align: int = 0, flags: Flags = ()) -> Store:
        return self.emit(Store(value, address, align, flags))

    def gep(self, type: Type, address: Value, indices: Sequence[Value], flags: Flags = ()) -> Value:
        return self.pure(Gep(type, address, indices, flags))

    def offset(self, address: Value, distance: Operand) -> Value:
        """The address that lies `distance` bytes after this one."""
        return self.gep(I8, address, [as_value(distance, types.I64)])

    # Calls

    def call(self, callee: Function, arguments: Sequence[Value], flags: Flags = ()) -> Call:
        return self.emit(Call(callee, arguments, flags))

    def declare(
        self, name: str, type: Type, arguments: Sequence[Value], attributes: Sequence[str] = ()
    ) -> Function:
        """The function of this name. If it is new, it takes the types of these arguments."""
        found = self.module.globals.get(name)
        if isinstance(found, Function):
            return found
        signature = types.function(type, [argument.type for argument in arguments])
        return self.module.declare(name, signature, attributes)

    def intrinsic(
        self, name: str, arguments: Sequence[Value], type: Type | None = None, *overloads: Type
    ) -> Value:
        """Calls `llvm.<name>`, which must have no effects.

        `overloads` are the types in its name. They and the result default to the first argument's.
        """
        suffix = "".join(f".{t.intrinsic_name}" for t in overloads or [arguments[0].type])
        type = type or arguments[0].type
        callee = self.declare(f"llvm.{name}{suffix}", type, arguments)
        return self.pure(Call(callee, arguments))

    def copy_memory(
        self, target: Value, source: Value, size: Value, volatile: bool = False
    ) -> Call:
        arguments = [target, source, size, number(I1, volatile)]
        name = ".".join(["llvm.memcpy", *(value.type.intrinsic_name for value in arguments[:3])])
        return self.call(self.declare(name, VOID, arguments), arguments)

    # Control flow

    def new_block(self, name: str = "") -> Block:
        return self.function.append_basic_block(name)

    def jump(self, target: Block) -> Branch:
        return self.emit(Branch([target]))

    def branch(self, condition: Value, yes: Block, no: Block) -> Branch:
        return self.emit(Branch([yes, no], condition))

    def switch(
        self, selector: Value, default: Block, cases: Sequence[tuple[Value, Block]]
    ) -> Switch:
        return self.emit(Switch(selector, default, cases))

    def ret(self, value: Value | None = None) -> Return:
        return self.emit(Return(value))

    def unreachable(self) -> Unreachable:
        return self.emit(Unreachable())

    def phi(self, type: Type, incoming: Sequence[tuple[Value, Block]] = ()) -> Phi:
        return self.emit(Phi(type, incoming))

    @contextmanager
    def when(self, condition: Value) -> Iterator[Branch]:
        """An `if`: what is built inside runs only if the condition holds. Yields the branch."""
        body, after = self.new_block(), self.new_block()
        branch = self.branch(condition, body, after)
        self.move(body)
        yield branch
        if not self.block.is_terminated:
            self.jump(after)
        self.move(after)

    @contextmanager
    def count(self, start: Value, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """A loop: what is built inside runs for each unsigned index below `stop`. Yields that."""
        before, head = self.block, self.new_block()
        self.jump(head)
        self.move(head)
        index = self.phi(start.type, [(start, before)])
        with self.when(self.compare("ult", index, stop)):
            yield index
            index.add(self.add(index, step), self.block)
            self.jump(head)
