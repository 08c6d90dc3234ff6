"""The SPIR-V for variables, addresses, loads and stores."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.instructions import Alloca, Gep, Load, MemoryInst, Store
from spv2llvm.ir.types import I8
from spv2llvm.ir.values import Value, Variable
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.storage import storage_class
from spv2llvm.spirv.grammar import DECORATION, STORAGE, table
from spv2llvm.writer.capabilities import type_needs
from spv2llvm.writer.emit.atomics import atomic, check_writable
from spv2llvm.writer.emit.code import Code, writes
from spv2llvm.writer.emit.output import PHYSICAL
from spv2llvm.writer.instructions import CHAIN, COPY, Chain, CopyMemory, pointee_of

ACCESS = table("MemoryAccess")
ALIGNED = ACCESS["Aligned"]
NON_UNIFORM = {"Uniform": "UniformBuffer", "StorageBuffer": "StorageBuffer"}


@writes(op.GEP)
def address(c: Code, inst: Gep) -> int:
    base, *indices = inst.operands
    storage, pointee = c.place(base)[0], inst.source
    for index in indices[1:]:
        pointee = pointee.member(index.known or 0)
    c.places[inst] = place = storage, pointee
    name = "InBoundsPtrAccessChain" if "inbounds" in inst.flags else "PtrAccessChain"
    type, source = c.pointer_type(place), c.pointing_at(base, inst.source)
    return c.op(name, type, source, *map(c.ids.__getitem__, indices))


def _note_non_uniform(c: Code, root: Value) -> None:
    memory, storage = c.symbols.pointee(root), storage_class(root.type.addrspace)
    decl = memory.decl.innermost if memory else None
    if not decl or (storage not in NON_UNIFORM and storage != "UniformConstant"):
        return
    if decl.op == "TypeAccelerationStructureKHR":  # which needs no capability of its own
        return
    kind = NON_UNIFORM.get(storage, "SampledImage")
    if (DECORATION["BufferBlock"],) in decl.decorations:
        kind = "StorageBuffer"
    if decl.op in ("TypeImage", "TypeSampledImage"):
        _, dim, *_, sampled, _ = (decl if decl.op == "TypeImage" else decl.operands[0]).operands[:7]
        by_dim = {
            "Buffer": ("UniformTexelBuffer", "StorageTexelBuffer"),
            "SubpassData": ("InputAttachment",) * 2,
        }
        kind = by_dim.get(table("Dim").name(dim), ("SampledImage", "StorageImage"))[sampled == 2]
    c.out.needs.capability(f"{kind}ArrayNonUniformIndexing")


@writes(CHAIN)
def chain(c: Code, inst: Chain) -> int:
    out, (root, *indices), storage = c.out, inst.operands, storage_class(inst.type.addrspace)
    if inst.type is PHYSICAL:
        type_needs.in_storage(inst.pointee, storage, out.needs)
        return c.as_declared(root, Decl("TypePointer", STORAGE[storage], inst.pointee))
    if isinstance(root, Variable):  # in address space 0, it cannot be in Function storage
        storage = c.symbols.storage(root)
    if root in c.non_uniform:
        c.non_uniform.add(inst)
    if not indices:
        return c.ids[root]
    operands = [c.ids[root], *(c.ids[index] for index in indices)]
    if inst.untyped:
        type = out.once("declarations", "TypeUntypedPointerKHR", [STORAGE[storage]])
        id = c.op("UntypedAccessChainKHR", type, out.declare(inst.untyped), *operands)
    else:
        id = c.op("AccessChain", out.pointer(storage, out.declare(inst.pointee)), *operands)
    if inst.is_non_uniform:
        _note_non_uniform(c, root)
        c.non_uniform.add(inst)
        out.mark(id, "NonUniform")
    return id


def _memory_operands(c: Code, inst: MemoryInst) -> tuple[int, ...]:
    mask = ACCESS["Volatile"] if inst.flags else 0
    if inst.metadata and "nontemporal" in inst.metadata:
        mask |= ACCESS["Nontemporal"]
    if inst.align:
        return mask | ALIGNED, inst.align
    return (mask,) if mask else ()


@writes(op.LOAD)
def load(c: Code, inst: Load) -> int | None:
    if inst.ordering:
        return atomic(c, inst)
    (pointer,) = inst.operands
    if not c.out.is_shader:
        return c.op(
            "Load",
            c.result_type(inst),
            c.pointing_at(pointer, inst.type),
            *_memory_operands(c, inst),
        )
    decl = pointee_of(pointer)
    id = c.op("Load", c.out.declare(decl), c.ids[pointer], *_memory_operands(c, inst))
    if pointer in c.non_uniform:
        c.non_uniform.add(inst)
        c.out.mark(id, "NonUniform")
    return c.from_declared(id, decl, inst.type)


@writes(op.STORE)
def store(c: Code, inst: Store) -> int | None:
    if inst.ordering:
        return atomic(c, inst)
    value, pointer = inst.operands
    check_writable(c, pointer)
    if c.out.is_shader:
        operands = c.ids[pointer], c.as_declared(value, pointee_of(pointer))
    else:
        operands = c.pointing_at(pointer, value.type), c.value(value)
    c.effect("Store", *operands, *_memory_operands(c, inst))
    return None


@writes(COPY)
def copy(c: Code, inst: CopyMemory) -> None:
    target, source, size = inst.operands
    check_writable(c, target)
    c.effect(
        "CopyMemorySized",
        c.pointing_at(target, I8),
        c.pointing_at(source, I8),
        c.ids[size],
        *_memory_operands(c, inst),
    )


@writes(op.ALLOCA)
def variable(c: Code, inst: Alloca) -> int:
    out = c.out
    type = out.pointer("Function", out.type(inst.allocated))
    c.places[inst] = "Function", inst.allocated
    if inst.operands and out.is_shader:
        raise UnsupportedError("a shader cannot have an array whose length is found as it runs")
    if inst.operands:
        return c.op("VariableLengthArrayINTEL", type, c.ids[inst.operands[0]])
    id = c.op("Variable", type, STORAGE["Function"])
    if inst.align and not out.is_shader:
        out.mark(id, "Alignment", inst.align)
    return id
