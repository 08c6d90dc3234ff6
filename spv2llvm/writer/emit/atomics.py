"""The SPIR-V for LLVM's atomic instructions and fences."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.instructions import Access, CmpXchg, Fence, MemoryInst, Ordering
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import Type
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.opcodes import ORDERINGS, SCOPE
from spv2llvm.writer.capabilities.requirements import CAPABILITY
from spv2llvm.writer.emit.code import Code, Handlers
from spv2llvm.writer.emit.memory import check_writable
from spv2llvm.writer.instructions import accessed_type, atomic_operation, written_values

ATOMICS: dict[str, str] = {
    **{operation: name for name, operation in opcodes.ATOMICS.items()},
    "load": "AtomicLoad", "store": "AtomicStore", "cmpxchg": "AtomicCompareExchange",
}  # fmt: skip
SCOPES = {name: number for number, name in opcodes.SYNC_SCOPES.items()}
SCOPES |= {
    "work_item": SCOPES["singlethread"],
    "sub_group": SCOPES["subgroup"],
    "work_group": SCOPES["workgroup"],
}
ONE_WAY: dict[Opcode, Ordering] = {op.LOAD: "acquire", op.STORE: "release"}
HANDLERS = Handlers()


def note_atomic(c: Code, name: str, type: Type) -> None:
    needs, width = c.out.needs, type.scalar.width
    is_narrow = type.scalar is types.BFLOAT or (type.kind == "int" and width < 32)
    if is_narrow and not c.flavour.has_narrow_atomics:
        raise UnsupportedError(f"Op{name} on {type} has no form in the SPIR-V grammar")
    if type.lanes and (type.element is not types.HALF or type.lanes not in (2, 4)):
        raise UnsupportedError(f"Op{name} on {type} has no SPIR-V form")
    if type.lanes:
        needs.capability("AtomicFloat16VectorNV")
    elif name.startswith("AtomicF") and "Flag" not in name:
        needs.capability(f"AtomicFloat{width}{'Add' if 'Add' in name else 'MinMax'}EXT")
    elif width == 64 and type.kind == "int":
        needs.capability("Int64Atomics")


def _orderings(inst: MemoryInst) -> list[Ordering]:
    return [inst.ordering, inst.failure_ordering] if isinstance(inst, CmpXchg) else [inst.ordering]


def _scope(c: Code, inst: MemoryInst) -> int:
    """Where the environment lacks LLVM's scope, a wider one serves."""
    needs, name = c.out.needs, SCOPE.name(SCOPES.get(inst.syncscope, SCOPE["CrossDevice"]))
    has_queues = CAPABILITY.name(CAPABILITY["VulkanMemoryModel"]) in needs.stated
    is_ordered = any(ORDERINGS[each] for each in _orderings(inst))
    if name == "Invocation" and is_ordered:
        name = c.flavour.narrowest_ordered_scope
    if name == "CrossDevice":
        name = c.flavour.widest_scope
    if name.startswith("Queue") and not has_queues:
        name = "Device"
    if has_queues and name == "Device":
        needs.capability("VulkanMemoryModelDeviceScope")
    return c.out.word(SCOPE[name])


def _semantics(c: Code, ordering: Ordering, one_way: Ordering = "acq_rel") -> int:
    """LLVM orders every kind of memory. Vulkan has no sequential consistency."""
    is_weakened = ordering == "seq_cst" and not c.flavour.has_sequential_consistency
    order = ORDERINGS[one_way if is_weakened else ordering]
    return c.out.word((order | c.flavour.memories) if order else 0)


@HANDLERS.add(op.ATOMICRMW, op.CMPXCHG)
def atomic(c: Code, inst: Access) -> int | None:
    pointer, values, type = inst.pointer, written_values(inst)[::-1], accessed_type(inst)
    name = ATOMICS[atomic_operation(inst)]
    note_atomic(c, name, type)
    check_writable(c, pointer)
    orderings, one_way = _orderings(inst), ONE_WAY.get(inst.opcode, "acq_rel")
    if orderings[1:] and ORDERINGS[orderings[1]]:  # success may not be weaker than failure
        orderings = ["seq_cst" if "seq_cst" in orderings else "acq_rel", "acquire"]
    decl = c.pointee(pointer, type)
    operands = [
        c.pointing_at(pointer, type),
        _scope(c, inst),
        *(_semantics(c, ordering, one_way) for ordering in orderings),
        *(c.as_declared(value, decl) for value in values),
    ]
    if inst.opcode is op.STORE:
        c.effect(name, *operands)
        return None
    return c.from_declared(c.op(name, c.out.declare(decl), *operands), decl, type)


@HANDLERS.add(op.FENCE)
def fence(c: Code, inst: Fence) -> None:
    c.effect("MemoryBarrier", _scope(c, inst), _semantics(c, inst.ordering))
