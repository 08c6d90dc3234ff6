"""Appends instructions to a block, exactly as asked. `fold.Folder` simplifies as it goes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from spv2llvm.ir import constants, types
from spv2llvm.ir.constants import i32, i64, number
from spv2llvm.ir.types import I1, I8, PTR, VOID, Type
from spv2llvm.ir.values import Block, Function, Inst, Module, Node, Value

Operand = Value | float  # a Python number takes the type of the operand beside it


def as_value(operand: Operand, type: Type) -> Value:
    return operand if isinstance(operand, Value) else number(type, operand)


class Builder:
    def __init__(self, module: Module, block: Block | None = None) -> None:
        self.module = module
        self.location: dict[str, Node] = {}  # metadata for each new instruction
        self.out: list[Inst] = []
        if block:
            self.move(block)

    def move(self, block: Block) -> None:
        self.block, self.function, self.out = block, block.parent, block.instructions

    def emit(
        self, opname: str, type: Type, operands: list[Value], detail: Any = None, flags: str = ""
    ) -> Inst:
        inst = Inst(opname, type, operands, detail, flags)
        if self.location:
            inst.metadata = self.location
        self.out.append(inst)
        return inst

    def pure(
        self, opname: str, type: Type, operands: list[Value], detail: Any = None, flags: str = ""
    ) -> Value:
        """An instruction without effects, which a subclass may fold or share."""
        return self.emit(opname, type, operands, detail, flags)

    # Arithmetic

    def binary(self, opname: str, left: Value, right: Operand, flags: str = "") -> Value:
        return self.pure(opname, left.type, [left, as_value(right, left.type)], None, flags)

    def add(self, left: Value, right: Operand) -> Value:
        return self.binary("add", left, right)

    def sub(self, left: Value, right: Operand) -> Value:
        return self.binary("sub", left, right)

    def mul(self, left: Value, right: Operand) -> Value:
        return self.binary("mul", left, right)

    def and_(self, left: Value, right: Operand) -> Value:
        return self.binary("and", left, right)

    def or_(self, left: Value, right: Operand) -> Value:
        return self.binary("or", left, right)

    def not_(self, value: Value) -> Value:
        return self.binary("xor", value, -1)

    def compare(self, predicate: str, left: Value, right: Operand) -> Value:
        opname = "fcmp" if left.type.scalar.kind == "float" else "icmp"
        return self.pure(opname, left.type.like(I1), [left, as_value(right, left.type)], predicate)

    def select(self, condition: Value, yes: Value, no: Operand) -> Value:
        return self.pure("select", yes.type, [condition, yes, as_value(no, yes.type)])

    def cast(self, opname: str, value: Value, type: Type, flags: str = "") -> Value:
        return value if value.type is type else self.pure(opname, type, [value], None, flags)

    def resize(self, value: Value, scalar: Type, signed: bool = False) -> Value:
        """An integer or a float, lane by lane, at another width."""
        wider = scalar.width > value.type.scalar.width
        if scalar.kind == "float":
            opname = "fpext" if wider else "fptrunc"
        else:
            opname = ("sext" if signed else "zext") if wider else "trunc"
        return self.cast(opname, value, value.type.like(scalar))

    def bitcast(self, value: Value, type: Type) -> Value:
        return self.cast("bitcast", value, type)

    # Vectors and aggregates

    def extract(self, value: Value, index: int) -> Value:
        if value.type.lanes:
            return self.pure("extractelement", value.type.element, [value, i32(index)])
        return self.pure("extractvalue", value.type.member(index), [value], (index,))

    def insert(self, value: Value, part: Value, index: int) -> Value:
        if value.type.lanes:
            return self.pure("insertelement", value.type, [value, part, i64(index)])
        return self.pure("insertvalue", value.type, [value, part], (index,))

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
            return constants.aggregate(type, parts)
        value: Value = constants.poison(type)
        for index, part in enumerate(parts):
            value = self.insert(value, part, index)
        return value

    def shuffle(self, left: Value, right: Value | None, mask: Sequence[int]) -> Value:
        type = types.vector(left.type.element, len(mask))
        operands = [left, right or constants.poison(left.type)]
        return self.pure("shufflevector", type, operands, tuple(mask))

    def splat(self, value: Value, lanes: int) -> Value:
        """With no lanes, the value itself."""
        if not lanes:
            return value
        type = types.vector(value.type, lanes)
        if value.is_constant:
            return constants.aggregate(type, [value] * lanes)
        return self.shuffle(self.insert(constants.poison(type), value, 0), None, [0] * lanes)

    # Memory

    def alloca(self, type: Type, align: int = 0) -> Inst:
        """At the top of the function."""
        inst = Inst("alloca", PTR, [], type)
        inst.align = align
        self.function.blocks[0].instructions.insert(0, inst)
        return inst

    def load(self, type: Type, address: Value, align: int = 0, flags: str = "") -> Inst:
        inst = self.emit("load", type, [address], None, flags)
        inst.align = align
        return inst

    def store(self, value: Value, address: Value, align: int = 0, flags: str = "") -> Inst:
        inst = self.emit("store", VOID, [value, address], None, flags)
        inst.align = align
        return inst

    def gep(self, type: Type, address: Value, indices: Sequence[Value], flags: str = "") -> Value:
        lanes = max([value.type.lanes for value in indices], default=0)
        result = types.vector(address.type.scalar, lanes) if lanes else address.type
        return self.pure("getelementptr", result, [address, *indices], type, flags)

    def offset(self, address: Value, distance: Operand) -> Value:
        """The address so many bytes on."""
        return self.gep(I8, address, [as_value(distance, types.I64)])

    # Calls

    def call(self, callee: Function, arguments: Sequence[Value], flags: str = "") -> Inst:
        return self.emit("call", callee.ftype.return_type, list(arguments), callee, flags)

    def declare(
        self, name: str, type: Type, arguments: Sequence[Value], attributes: Sequence[str] = ()
    ) -> Function:
        found: Function | None = self.module.globals.get(name)
        if found:
            return found
        signature = types.function(type, [argument.type for argument in arguments])
        return self.module.declare(name, signature, attributes)

    def intrinsic(
        self, name: str, arguments: Sequence[Value], type: Type | None = None, *overloads: Type
    ) -> Value:
        """A pure `llvm.<name>`. By default it has, and is named for, its first argument's type."""
        suffix = "".join(f".{t.intrinsic_name}" for t in overloads or [arguments[0].type])
        type = type or arguments[0].type
        callee = self.declare(f"llvm.{name}{suffix}", type, arguments)
        return self.pure("call", type, list(arguments), callee)

    def copy_memory(
        self, target: Value, source: Value, size: Value, volatile: bool = False
    ) -> Inst:
        arguments = [target, source, size, number(I1, volatile)]
        name = ".".join(["llvm.memcpy", *(value.type.intrinsic_name for value in arguments[:3])])
        return self.call(self.declare(name, VOID, arguments), arguments)

    # Control flow

    def new_block(self, name: str = "") -> Block:
        return self.function.append_basic_block(name)

    def jump(self, target: Block) -> Inst:
        return self.emit("br", VOID, [], [target])

    def branch(self, condition: Value, yes: Block, no: Block) -> Inst:
        return self.emit("br", VOID, [condition], [yes, no])

    def ret(self, value: Value | None = None) -> Inst:
        return self.emit("ret", VOID, [value] if value else [])

    def phi(self, type: Type, incoming: Sequence[tuple[Value, Block]] = ()) -> Inst:
        return self.emit("phi", type, [v for v, _ in incoming], [block for _, block in incoming])

    @contextmanager
    def when(self, condition: Value) -> Iterator[Inst]:
        """The body runs if the condition holds. Yields the branch."""
        body, after = self.new_block(), self.new_block()
        branch = self.branch(condition, body, after)
        self.move(body)
        yield branch
        if not self.block.terminator:
            self.jump(after)
        self.move(after)

    @contextmanager
    def count(self, start: Value, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """The body runs for each unsigned index below `stop`."""
        before, head = self.block, self.new_block()
        self.jump(head)
        self.move(head)
        index = self.phi(start.type, [(start, before)])
        with self.when(self.compare("ult", index, stop)):
            yield index
            index.operands.append(self.add(index, step))
            index.detail.append(self.block)
            self.jump(head)
