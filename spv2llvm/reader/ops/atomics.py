"""Relaxed atomics become LLVM's. Others stay calls, as LLVM's orderings name no storage classes."""

from __future__ import annotations

from spv2llvm.ir.instructions import Access, AtomicRMW, CmpXchg
from spv2llvm.ir.values import Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.opcodes import SEMANTICS
from spv2llvm.reader.checks import require
from spv2llvm.reader.context import Body, name_of, reads
from spv2llvm.reader.ops import generic
from spv2llvm.spirv.module import Instruction

STORAGE_BITS = sum(
    entry.number for entry in SEMANTICS.by_number.values() if entry.name.endswith("Memory")
)


@reads(*opcodes.ATOMICS, "AtomicLoad", "AtomicStore", "AtomicCompareExchange")
def atomic(r: Body, inst: Instruction) -> Value:
    b, name = r.b, name_of(inst)
    operands = inst[1:] if name == "AtomicStore" else inst[3:]  # a store has no type and result
    address, scope, *rest = [r.values[id] for id in operands]
    count = 2 if name == "AtomicCompareExchange" else 1
    semantics, values = rest[:count], rest[count:]
    type = values[0].type if values else r.types[inst[1]]
    relaxed = all(each.known is not None and not (each.known & ~STORAGE_BITS) for each in semantics)
    if (
        r.context.options.atomics_as_calls
        or not relaxed
        or scope.known not in opcodes.SYNC_SCOPES
        or type.lanes
    ):
        return generic.read(r, inst)
    require(address.type.kind == "pointer", "its first operand is not a pointer")
    require(all(each.type is type for each in values), "its two values differ in type")
    access: Access
    if name == "AtomicLoad":
        access = b.load(type, address)
    elif name == "AtomicStore":
        access = b.store(values[0], address)
    elif name == "AtomicCompareExchange":
        new, expected = values
        access = b.emit(CmpXchg(address, expected, new))
    else:
        access = b.emit(AtomicRMW(opcodes.ATOMICS[name], address, values[0]))
    access.ordering = "monotonic"
    access.syncscope = opcodes.SYNC_SCOPES[scope.known]
    access.align = r.context.layouts.data.size(type)
    return b.extract(access, 0) if count == 2 else access
