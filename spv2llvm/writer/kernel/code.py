"""Emits a kernel's memory accesses, and its operations on pointers."""

from __future__ import annotations

from itertools import chain

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.constants import Zero
from spv2llvm.ir.instructions import (
    Alloca,
    Call,
    Cast,
    Compare,
    Gep,
    IndirectCall,
    Load,
    Select,
    Store,
)
from spv2llvm.ir.types import HALF, I8
from spv2llvm.ir.values import Function, Inst, Value
from spv2llvm.mapping.calls import Builtin
from spv2llvm.mapping.declarations import Decl
from spv2llvm.spirv.grammar import STORAGE, table, version_word
from spv2llvm.writer.emit import arithmetic, atomics, calls, memory
from spv2llvm.writer.emit.code import Handlers
from spv2llvm.writer.instructions import COPY, PHYSICAL, CopyMemory
from spv2llvm.writer.kernel import call_operands
from spv2llvm.writer.kernel.pointers import CASTABLE, PointerCode

HANDLERS = Handlers(arithmetic.HANDLERS | atomics.HANDLERS | calls.HANDLERS)
EXTENSIONS = table("ImageOperands")["SignExtend"] | table("ImageOperands")["ZeroExtend"]


class KernelCode(PointerCode):
    """The instructions of one of a kernel module's functions."""

    handlers = HANDLERS

    def end(self, function: Function) -> None:
        values = chain(function.args, function.each())
        if HALF in self.out.decls and any(each.type.scalar is HALF for each in values):
            self.out.needs.capability("Float16")

    def call_operand(self, inst: Call, found: Builtin, at: int) -> int | None:
        if inst.operands[at].type.kind != "pointer":
            return None
        return call_operands.pointer_operand(self, inst, found, at)

    def call_literal(self, kind: str, value: int) -> int:
        """Before SPIR-V 1.4, an image's texels are extended as its own format says."""
        is_early = kind == "ImageOperands" and self.out.target.max_version < version_word("1.4")
        return value & ~EXTENSIONS if is_early else value

    def call_result(self, inst: Call, found: Builtin) -> Decl | None:
        is_pointer = inst.type.kind == "pointer"
        return call_operands.pointer_result(self, inst, found) if is_pointer else None

    def note_call(self, inst: Call, name: str) -> None:
        call_operands.note_image_levels(self, inst, name)


class KernelConstantCode(KernelCode):
    """For a kernel's initialisers, which may compute with addresses."""

    def op(self, name: str, type: int, *operands: int) -> int:
        return self.symbols.spec_operation(name, type, *operands)

    def expression(self, value: Value, inst: Inst) -> int:
        if isinstance(inst, Gep) and not self.symbols.type_rules.is_storable(inst.source):
            distance = self.out.layouts.data.steps(inst.source, inst.operands[1:])[0]
            inst = Gep(I8, inst.operands[0], [constants.i32(distance)])
        id = super().expression(value, inst)
        if inst in self.pointer_types:
            self.pointer_types[value] = self.pointer_types[inst]
        return id


@HANDLERS.add(op.ICMP)
def compare(c: KernelCode, inst: Compare) -> int:
    left = inst.operands[0]
    if left.type.kind != "pointer":
        return arithmetic.compare(c, inst)
    for each in inst.operands:  # any constants are declared before the type of an address is
        c.ids[each]
    word = c.out.type(types.integer(c.out.layouts.data.bits(left.type)))
    common = c.out.storage(left.type), c.type_of(left)[1]

    def address(pointer: Value) -> int:
        is_there = c.storage_of(pointer) == common[0]
        return c.op(
            "ConvertPtrToU", word, c.ids[pointer] if is_there else c.coerce(pointer, common)
        )

    addresses = [address(each) for each in inst.operands]
    return c.op(arithmetic.COMPARES[op.ICMP][inst.predicate], c.out.type(inst.type), *addresses)


@HANDLERS.add(op.INTTOPTR, op.PTRTOINT, op.BITCAST, op.ADDRSPACECAST)
def cast(c: KernelCode, inst: Cast) -> int:
    out, (value,) = c.out, inst.operands
    if PHYSICAL in (inst.type, value.type) or "pointer" not in (inst.type.kind, value.type.kind):
        return arithmetic.cast(c, inst)
    if inst.opcode is op.INTTOPTR:
        return c.op("ConvertUToPtr", c.result_type(inst), c.ids[value])
    storage, pointee = c.type_of(value)
    if inst.opcode is op.PTRTOINT:
        wanted = out.storage(value.type), pointee
        source = c.coerce(value, wanted) if storage in CASTABLE else c.ids[value]
        return c.op("ConvertPtrToU", out.type(inst.type), source)
    # A pointer that cannot be cast keeps its storage class. It can still be loaded from.
    if storage in CASTABLE or storage == "Generic" or isinstance(value, Zero):
        storage = out.storage(inst.type)
    c.pointer_types[inst] = storage, pointee
    return c.coerce(value, (storage, pointee))


@HANDLERS.add(op.SELECT)
def select(c: KernelCode, inst: Select) -> int:
    if inst.type.kind != "pointer":
        return arithmetic.select(c, inst)
    condition, *choices = inst.operands
    c.pointer_types[inst] = type = c.out.storage(inst.type), c.type_of(choices[0])[1]
    operands = (c.coerce(each, type) for each in choices)
    return c.op("Select", c.declare_pointer(type), c.ids[condition], *operands)


@HANDLERS.add(op.GEP)
def address(c: KernelCode, inst: Gep) -> int:
    base, *indices = inst.operands
    pointee = inst.source
    for index in indices[1:]:
        pointee = pointee.member(index.known or 0)
    c.pointer_types[inst] = own = c.type_of(base)[0], pointee
    name = "InBoundsPtrAccessChain" if "inbounds" in inst.flags else "PtrAccessChain"
    type, source = c.declare_pointer(own), c.pointing_at(base, inst.source)
    return c.op(name, type, source, *map(c.ids.__getitem__, indices))


@HANDLERS.add(op.LOAD)
def load(c: KernelCode, inst: Load) -> int | None:
    if inst.ordering:
        return atomics.atomic(c, inst)
    type, pointer = c.result_type(inst), c.pointing_at(inst.operands[0], inst.type)
    return c.op("Load", type, pointer, *memory.access_operands(inst))


@HANDLERS.add(op.STORE)
def store(c: KernelCode, inst: Store) -> int | None:
    if inst.ordering:
        return atomics.atomic(c, inst)
    value, pointer = inst.operands
    memory.check_writable(c, pointer)
    target = c.pointing_at(pointer, value.type)
    c.effect("Store", target, c.value(value), *memory.access_operands(inst))
    return None


@HANDLERS.add(COPY)
def copy(c: KernelCode, inst: CopyMemory) -> None:
    target, source, size = inst.operands
    memory.check_writable(c, target)
    pointers = c.pointing_at(target, I8), c.pointing_at(source, I8)
    c.effect("CopyMemorySized", *pointers, c.ids[size], *memory.access_operands(inst))


@HANDLERS.add(op.ALLOCA)
def variable(c: KernelCode, inst: Alloca) -> int:
    c.pointer_types[inst] = own = "Function", inst.allocated
    if inst.operands:
        return c.op("VariableLengthArrayINTEL", c.declare_pointer(own), c.ids[inst.operands[0]])
    id = c.op("Variable", c.declare_pointer(own), STORAGE["Function"])
    if inst.align:
        c.out.mark(id, "Alignment", inst.align)
    return id


@HANDLERS.add(op.INDIRECT_CALL)
def indirect_call(c: KernelCode, inst: IndirectCall) -> int:
    callee, *operands = inst.operands
    pointer = c.pointing_at(callee, types.function(inst.type, [each.type for each in operands]))
    return c.op("FunctionPointerCallINTEL", c.result_type(inst), pointer, *map(c.value, operands))
