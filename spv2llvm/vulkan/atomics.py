"""Turns OpenCL's atomic functions into LLVM's instructions, and its barriers into Vulkan's."""

from __future__ import annotations

from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, AtomicRMW, CmpXchg, Load, Ordering, Store
from spv2llvm.ir.types import I32, VOID
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.opcodes import (
    ATOMICS,
    ATOMICS_WITH_ONE,
    ORDERINGS,
    SCOPE,
    SEMANTICS,
    SYNC_SCOPES,
)
from spv2llvm.vulkan.kernel import Call, whole

ORDERED = sum(set(ORDERINGS.values()))
# Vulkan's bit for each of OpenCL's kinds of memory.
MEMORIES = {
    SEMANTICS["WorkgroupMemory"]: SEMANTICS["WorkgroupMemory"],
    SEMANTICS["CrossWorkgroupMemory"]: SEMANTICS["UniformMemory"],
    SEMANTICS["ImageMemory"]: SEMANTICS["ImageMemory"],
}
NARROW_SCOPES = (SCOPE["Workgroup"], SCOPE["Subgroup"])


def _scope(scope: Vector) -> int:
    """The whole device, unless a narrower scope that Vulkan has is named."""
    known = scope[0].value.known
    return known if known is not None and known in NARROW_SCOPES else SCOPE["Device"]


def _emit(call: Call, made: Access, scope: Vector, semantics: Vector) -> Expr:
    """Any ordering becomes the strongest one that the instruction can have."""
    known = semantics[0].value.known
    ordering: Ordering = "seq_cst" if known is None or known & ORDERED else "monotonic"
    made.ordering, made.syncscope = ordering, SYNC_SCOPES[_scope(scope)]
    if isinstance(made, CmpXchg):
        made.failure_ordering = ordering
    return call.kernel.expr(call.kernel.b.emit(made))


@whole(" ".join([*ATOMICS, *ATOMICS_WITH_ONE]))
def read_modify_write(
    call: Call, address: Vector, scope: Vector, semantics: Vector, value: Vector | None = None
) -> Expr:
    is_flag = "Flag" in call.name
    operand = call.kernel.vector(value or [call.kernel.number(I32 if is_flag else call.type, 1)])
    operation = ATOMICS.get(call.name) or ATOMICS_WITH_ONE[call.name]
    old = _emit(call, AtomicRMW(operation, address[0].value, operand.value), scope, semantics)
    return old.ne(0) if is_flag else old


@whole("AtomicCompareExchange AtomicCompareExchangeWeak")
def compare_exchange(
    call: Call, address: Vector, scope: Vector, equal: Vector, _: Vector, new: Vector, old: Vector
) -> Expr:
    pair = _emit(call, CmpXchg(address[0].value, old[0].value, new[0].value), scope, equal)
    return call.kernel.scalars(pair.value)[0]


@whole("AtomicLoad")
def load(call: Call, address: Vector, scope: Vector, semantics: Vector) -> Expr:
    made = Load(call.type, address[0].value, call.kernel.layout.size(call.type))
    return _emit(call, made, scope, semantics)


@whole("AtomicStore AtomicFlagClear")
def store(
    call: Call, address: Vector, scope: Vector, semantics: Vector, value: Vector | None = None
) -> None:
    (new,) = value or [call.kernel.number(I32, 0)]
    made = Store(new.value, address[0].value, call.kernel.layout.size(new.type))
    _emit(call, made, scope, semantics)


def _semantics(semantics: Vector) -> int:
    """Vulkan wants an ordering and some memory together, or neither."""
    known = semantics[0].value.known
    memories = sum(own for bit, own in MEMORIES.items() if known is None or known & bit)
    return memories and memories | SEMANTICS["AcquireRelease"]


@whole("MemoryBarrier")
def memory_barrier(call: Call, scope: Vector, semantics: Vector) -> None:
    if ordered := _semantics(semantics):
        call.kernel.op("MemoryBarrier", VOID, _scope(scope), ordered)


@whole("ControlBarrier")
def control_barrier(call: Call, who: Vector, scope: Vector, semantics: Vector) -> None:
    meeting = SCOPE["Workgroup" if call.is_work_group(who) else "Subgroup"]
    call.kernel.op("ControlBarrier", VOID, meeting, _scope(scope), _semantics(semantics))
