"""The scalar form of a kernel: one invocation's work, on scalars and byte offsets alone.

Its arguments stand for what the vectoriser will supply (see `inputs`), and calls of `jit.*` and
`lanes.*` for what only the vectoriser can do:

jit.fence                   memory accesses may not cross it
jit.barrier                 a fence at which all of a work-group meet
jit.subgroup_barrier        a fence at which the active lanes meet
jit.fault(site)             stops the launch
jit.require(holds, site, detail)    stops it unless this holds; a checked kernel goes on
jit.print(site, words...)   output for printf
jit.clock()                 the time
jit.libm.*(wanted, otherwise, arguments...)    the C library, lane by lane
jit.native.*                an instruction of this CPU
jit.peek(address)           a word of the launch's tables, which never change; valid on every path
jit.fetch(address)          the same, at an address that may be valid only where it stands
jit.buffer(number)          a buffer of the arrays of descriptors, counted from 1; 0 is empty
jit.size(pointer)           the bytes in such a buffer
jit.space(pointer)          0 in private memory, 1 in local memory, and else 2
jit.offset(pointer)         the bytes from the start of its region
jit.where(pointer, size)    the address under which the checker knows these bytes; or 0
jit.check.*(numbers..., own)        the checker's runtime, with an operand from each lane
jit.undefined(x, when, site)        x, which counts as undefined where the condition holds
lanes.ballot(bool)          a bit for each active lane in which it holds
lanes.first(x)              x in the first active lane
lanes.read(x, lane)         x in that lane
lanes.fold.STEP.SCAN.N(x)   a reduction or a scan over the active lanes of each N

Pointers in address space 1 were made by the library from checked numbers, and need no more checks.

Each alloca and each constant variable names the region that it is, with `!jit.region`. An alloca
that LLVM has made from a piece of another has `!jit.piece_of` instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from spv2llvm.cpu.forms.addressed import Update
from spv2llvm.ir import types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.instructions import Access, AtomicRMW, Call, CmpXchg, Load, Store
from spv2llvm.ir.intrinsics import base_name
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Flags, Inst, Module, Value

PURE = ("nounwind", "willreturn", "memory(none)")
REPORTS = ("nounwind", "memory(inaccessiblemem: readwrite)")
ACROSS_LANES = (*REPORTS, "willreturn", "convergent")
FENCES = ("jit.fence", "jit.barrier", "jit.subgroup_barrier")
HOST = types.pointer(1)

REGION, PIECE_OF = "jit.region", "jit.piece_of"
BATCH = "jit.batch"  # on loads or stores of one block that may move together: a number
ACCESS = "jit.access"  # on a load or a store that the checker must not take for a plain one
SHORT = "jit.short"  # on the back edge of a loop that is known to end soon

Operation = Opcode | str


def mark(value: Value, key: str, module: Module, number: int) -> None:
    value.set_metadata(key, module.node(number))


def marked(value: Value, key: str) -> int:
    """The number that `mark` has attached, or 0."""
    node = value.metadata.get(key)
    number = node.plain[0] if node and node.operands else 0
    return number if isinstance(number, int) else 0


def is_odd_access(inst: Inst) -> bool:
    """Whether it loads or stores an integer of a width that no CPU has."""
    type = inst.value.type if isinstance(inst, Store) else inst.type
    is_odd = type.kind == "int" and type.width not in (1, 8, 16, 32, 64)
    return is_odd and isinstance(inst, (Load, Store))


@lru_cache(maxsize=1024)
def _without_types(symbol: str) -> str:
    return base_name(symbol.replace(".void", ""))


def called(value: Value) -> str:
    """What a call calls, without its types: `llvm.smin`, `jit.peek`. Empty for any other value."""
    return _without_types(value.callee.name) if isinstance(value, Call) else ""


def operation(value: Value) -> Operation:
    """A key for tables that list both opcodes and functions."""
    return called(value) or value.opcode


def pseudo(
    b: Builder, name: str, type: Type, arguments: Sequence[Value], attributes: Sequence[str] = PURE
) -> Call:
    """A call of one of the functions that are listed above."""
    suffixes = [argument.type.intrinsic_name for argument in arguments]
    symbol = ".".join([name, type.intrinsic_name, *suffixes])
    return b.call(b.declare(symbol, type, arguments, attributes), arguments)


def atomic(
    b: Builder, update: Update, address: Value, values: Sequence[Value], flags: Flags = ()
) -> Value:
    """An `atomicrmw` operation, or `cmpxchg` of the expected and new values. Gives the old one."""
    inst: Access
    if update == "cmpxchg":
        inst = b.emit(CmpXchg(address, values[0], values[1], flags))
    else:
        inst = b.emit(AtomicRMW(update, address, values[0], flags))
    inst.align = values[0].type.width // 8
    return b.extract(inst, 0) if update == "cmpxchg" else inst
