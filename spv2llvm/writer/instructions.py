"""The instructions that only the writer's forms of the IR have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from spv2llvm.ir import op, types
from spv2llvm.ir.instructions import Access, AtomicRMW, CmpXchg, MemoryInst
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import VOID, Type
from spv2llvm.ir.values import Block, Flags, Inst, Value
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.storage import SPACE

PHYSICAL = types.pointer(SPACE["PhysicalStorageBuffer"])  # a shader's buffer address

CHAIN: Final = Opcode("chain")
FIRST_MEMBER: Final = Opcode("first member")
COPY: Final = Opcode("copy")
IN_ITERATION: Final = Opcode("in iteration")


FLOAT_CASTS = frozenset({op.FPTRUNC, op.FPEXT, op.FPTOUI, op.FPTOSI, op.UITOFP, op.SITOFP})


class CopyMemory(MemoryInst):
    """OpCopyMemorySized. The operands are the target, the source and the number of bytes."""

    opcode = COPY

    def __init__(self, operands: Sequence[Value], align: int, flags: Flags) -> None:
        self.type, self.operands, self.align, self.flags = VOID, list(operands), align, flags


class CompareExchange(CmpXchg):
    """OpAtomicCompareExchange: unlike `cmpxchg`, it gives only what was in memory."""

    def __init__(self, pointer: Value, expected: Value, new: Value) -> None:
        super().__init__(pointer, expected, new)
        self.type = expected.type


class Chain(Inst):
    """A shader's OpAccessChain. The operands are a variable or a buffer address, and indices."""

    opcode = CHAIN

    def __init__(
        self,
        root: Value,
        indices: Sequence[Value],
        pointee: Decl,
        is_non_uniform: bool = False,
        untyped: Decl | None = None,
    ) -> None:
        self.type, self.operands = root.type, [root, *indices]
        self.pointee, self.is_non_uniform = pointee, is_non_uniform
        self.untyped = untyped  # the type in which the indices of an untyped pointer count


class FirstMember(Chain):
    """The first member of the block that a chain from a buffer address points at."""

    opcode = FIRST_MEMBER


class InIteration(Inst):
    """Does nothing, but keeps the code before it in the loop iteration that its token names."""

    opcode = IN_ITERATION

    def __init__(self, token: Inst | None) -> None:
        self.type, self.operands, self.token = VOID, [], token


class Construct(NamedTuple):
    """A selection or a loop, as its header declares it. A merge that nothing reaches is None."""

    merge: Block | None
    latch: Block | None = None  # of a loop: its continue target


def is_logical(type: Type) -> bool:
    """Whether a shader's value of this type is a pointer that has no address."""
    return type.kind == "pointer" and type is not PHYSICAL


def pointee_of(pointer: Value) -> Decl:
    """What a shader's access reads or writes. In the form `chains`, its pointer is a chain."""
    assert isinstance(pointer, Chain)
    return pointer.pointee


def is_atomic(inst: Inst) -> bool:
    return isinstance(inst, MemoryInst) and bool(inst.ordering)


def atomic_operation(inst: Access) -> str:
    """The operation of an `atomicrmw`, or else `load`, `store` or `cmpxchg`."""
    return inst.operation if isinstance(inst, AtomicRMW) else inst.opcode.name


def written_values(inst: Access) -> list[Value]:
    """The operands of an access besides its pointer."""
    return inst.operands[:1] if inst.opcode is op.STORE else inst.operands[1:]


def accessed_type(inst: Access) -> Type:
    values = written_values(inst)
    return values[0].type if values else inst.type
