"""A class for each shape of instruction. Phis and terminators are in `values`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Literal

from spv2llvm.ir import op, types
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import I1, PTR, VOID, Type
from spv2llvm.ir.values import Flags, Function, Inst, Node, Value

Predicate = Literal[
    "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
    "oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "uno", "true", "false",
]  # fmt: skip
Ordering = Literal["", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"]
AtomicOperation = Literal[
    "xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin",
    "fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum",
    "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat",
]  # fmt: skip


class Unary(Inst):
    """An operation on one operand of the result's type: `fneg` or `freeze`."""

    def __init__(self, opcode: Opcode, value: Value, flags: Flags = ()) -> None:
        self.opcode, self.type, self.operands, self.flags = opcode, value.type, [value], flags


class Binary(Inst):
    """Arithmetic on two operands of the result's type."""

    def __init__(self, opcode: Opcode, left: Value, right: Value, flags: Flags = ()) -> None:
        self.opcode, self.type, self.operands, self.flags = opcode, left.type, [left, right], flags


class Compare(Inst):
    """A comparison, `icmp` or `fcmp`, which gives a bool for each lane."""

    def __init__(
        self, opcode: Opcode, predicate: Predicate, left: Value, right: Value, flags: Flags = ()
    ) -> None:
        self.opcode, self.type, self.operands = opcode, left.type.like(I1), [left, right]
        self.flags, self.predicate = flags, predicate

    @property
    def immediate(self) -> Hashable:
        return self.predicate


class Cast(Inst):
    """Converts a value to another type. Its opcode is one of `op.CASTS`."""

    def __init__(self, opcode: Opcode, value: Value, type: Type, flags: Flags = ()) -> None:
        self.opcode, self.type, self.operands, self.flags = opcode, type, [value], flags


class Select(Inst):
    """Gives the second operand where the first is true, and else the third."""

    opcode = op.SELECT

    def __init__(self, condition: Value, yes: Value, no: Value, flags: Flags = ()) -> None:
        self.type, self.operands, self.flags = yes.type, [condition, yes, no], flags


class ExtractElement(Inst):
    """Gives one lane of a vector."""

    opcode = op.EXTRACTELEMENT

    def __init__(self, vector: Value, index: Value) -> None:
        self.type, self.operands = vector.type.scalar, [vector, index]


class InsertElement(Inst):
    """Gives a vector with one lane replaced."""

    opcode = op.INSERTELEMENT

    def __init__(self, vector: Value, lane: Value, index: Value) -> None:
        self.type, self.operands = vector.type, [vector, lane, index]


class Shuffle(Inst):
    """Picks lanes from two vectors that are laid end to end. In the mask, -1 gives poison."""

    opcode = op.SHUFFLEVECTOR

    def __init__(self, left: Value, right: Value, mask: Sequence[int]) -> None:
        self.type, self.operands = types.vector(left.type.scalar, len(mask)), [left, right]
        self.mask = tuple(mask)

    @property
    def immediate(self) -> Hashable:
        return self.mask


class MemberAccess(Inst):
    """An instruction on the member of an aggregate that its indices lead to."""

    indices: tuple[int, ...]

    @property
    def immediate(self) -> Hashable:
        return self.indices


class ExtractValue(MemberAccess):
    """Gives one member of an aggregate."""

    opcode = op.EXTRACTVALUE

    def __init__(self, aggregate: Value, indices: tuple[int, ...]) -> None:
        type = aggregate.type
        for index in indices:
            type = type.member(index)
        self.type, self.operands, self.indices = type, [aggregate], indices


class InsertValue(MemberAccess):
    """Gives an aggregate with one member replaced."""

    opcode = op.INSERTVALUE

    def __init__(self, aggregate: Value, member: Value, indices: tuple[int, ...]) -> None:
        self.type, self.operands, self.indices = aggregate.type, [aggregate, member], indices


class Gep(Inst):
    """`getelementptr`: moves an address by indices into an array of the type `source`."""

    opcode = op.GEP

    def __init__(
        self, source: Type, address: Value, indices: Sequence[Value], flags: Flags = ()
    ) -> None:
        type = address.type
        for index in indices:
            if index.type.lanes:
                type = index.type.like(type.scalar)
        self.type, self.operands, self.flags, self.source = type, [address, *indices], flags, source

    @property
    def immediate(self) -> Hashable:
        return self.source


class Alloca(Inst):
    """A variable of a function. An operand, if there is one, is the number of elements."""

    opcode = op.ALLOCA

    def __init__(self, allocated: Type, count: Value | None = None, align: int = 0) -> None:
        self.type, self.operands = PTR, [count] if count else []
        self.allocated, self.align = allocated, align


class MemoryInst(Inst):
    """An access or a fence. It is atomic if it has an ordering."""

    align = 0  # 0 stands for the type's own
    ordering: Ordering = ""
    syncscope = ""


class Access(MemoryInst):
    """An instruction that reads or writes through one pointer."""

    @property
    def pointer(self) -> Value:
        return self.operands[0]


class Load(Access):
    """Reads a value."""

    opcode = op.LOAD

    def __init__(self, type: Type, pointer: Value, align: int = 0, flags: Flags = ()) -> None:
        self.type, self.operands, self.flags, self.align = type, [pointer], flags, align


class Store(Access):
    """Writes a value."""

    opcode = op.STORE

    def __init__(self, value: Value, pointer: Value, align: int = 0, flags: Flags = ()) -> None:
        self.type, self.operands, self.flags, self.align = VOID, [value, pointer], flags, align

    @property
    def value(self) -> Value:
        return self.operands[0]

    @property
    def pointer(self) -> Value:
        return self.operands[1]


class AtomicRMW(Access):
    """Combines a value with memory, and gives what was there."""

    opcode = op.ATOMICRMW

    def __init__(
        self, operation: AtomicOperation, pointer: Value, value: Value, flags: Flags = ()
    ) -> None:
        self.type, self.operands, self.flags = value.type, [pointer, value], flags
        self.operation, self.ordering = operation, "monotonic"


class CmpXchg(Access):
    """Writes `new` if memory holds `expected`. Gives what was there, and whether it wrote."""

    opcode = op.CMPXCHG
    failure_ordering: Ordering = "monotonic"

    def __init__(self, pointer: Value, expected: Value, new: Value, flags: Flags = ()) -> None:
        self.type, self.operands = types.struct([expected.type, I1]), [pointer, expected, new]
        self.flags, self.ordering = flags, "monotonic"


class Fence(MemoryInst):
    """Orders the accesses around it."""

    opcode = op.FENCE

    def __init__(self, ordering: Ordering) -> None:
        self.type, self.operands, self.ordering = VOID, [], ordering


class Call(Inst):
    """A call of a known function. The operands are its arguments."""

    opcode = op.CALL
    align = 0  # of `llvm.memcpy` and its kin: the alignment that all its pointers have
    max_error: float | None = None  # of `llvm.fpbuiltin.*`: in units in the last place

    def __init__(self, callee: Function, arguments: Sequence[Value], flags: Flags = ()) -> None:
        self.type, self.operands = callee.ftype.return_type, list(arguments)
        self.flags, self.callee = flags, callee

    @property
    def immediate(self) -> Hashable:
        return self.callee


class IndirectCall(Inst):
    """A call through the first operand. The others are its arguments."""

    opcode = op.INDIRECT_CALL
    calling_convention = ""

    def __init__(
        self, signature: Type, pointer: Value, arguments: Sequence[Value], flags: Flags = ()
    ) -> None:
        self.type, self.operands = signature.return_type, [pointer, *arguments]
        self.flags, self.signature = flags, signature


class DebugRecord(Inst):
    """Says that from here on a variable of the source has a value, or is at an address.

    The value is not an operand, so that a record keeps nothing alive and changes no code. It is
    None, or is no longer in the function, if the variable has been optimised away.
    """

    opcode = op.DEBUG_RECORD
    value: Value | None = None

    def __init__(self, is_address: bool, variable: Node, expression: str) -> None:
        self.type, self.operands = VOID, []
        self.is_address, self.variable, self.expression = is_address, variable, expression


def callee_name(value: Value) -> str:
    """The name of the function that a `Call` calls, or "" for any other value."""
    return value.callee.name if isinstance(value, Call) else ""


def is_sum(value: Value) -> bool:
    """Whether it adds its operands. LLVM writes a sum that has no carries as an `or`."""
    return value.opcode is op.ADD or (value.opcode is op.OR and "disjoint" in value.flags)
