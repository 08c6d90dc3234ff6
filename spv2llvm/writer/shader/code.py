"""Emits a shader's access chains and memory accesses."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.instructions import Alloca, Call, IndirectCall, Load, Store
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Value, Variable
from spv2llvm.mapping.calls import Builtin
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.storage import storage_class
from spv2llvm.spirv.grammar import DECORATION, STORAGE, table
from spv2llvm.writer.capabilities import type_needs
from spv2llvm.writer.emit import arithmetic, atomics, calls, memory
from spv2llvm.writer.emit.code import Code, Handlers
from spv2llvm.writer.instructions import (
    CHAIN,
    FIRST_MEMBER,
    IN_ITERATION,
    PHYSICAL,
    Chain,
    FirstMember,
    InIteration,
    pointee_of,
)
from spv2llvm.writer.shader import call_operands

HANDLERS = Handlers(arithmetic.HANDLERS | atomics.HANDLERS | calls.HANDLERS)
NON_UNIFORM = {"Uniform": "UniformBuffer", "StorageBuffer": "StorageBuffer"}


class ShaderCode(Code):
    """The instructions of one of a shader's functions."""

    handlers = HANDLERS

    def pointee(self, pointer: Value, type: Type) -> Decl:
        return pointee_of(pointer)

    def returned(self, value: Value, decl: Decl) -> int:
        return self.as_declared(value, decl)

    def argument(self, callee: Function, at: int, value: Value, decl: Decl) -> int:
        if not isinstance(value, Chain):
            return self.as_declared(value, decl)
        declare = self.out.declare
        is_whole = len(value.operands) == 1 and decl.op == "TypePointer"
        if not is_whole or declare(value.pointee) != declare(decl.element):
            raise UnsupportedError(
                "a shader can only pass a whole variable of the parameter's own type"
            )
        return self.ids[value]

    def call_operand(self, inst: Call, found: Builtin, at: int) -> int | None:
        wanted = call_operands.operand(self, inst, found.name, at)
        return self.as_declared(inst.operands[at], wanted) if wanted else None

    def call_result(self, inst: Call, found: Builtin) -> Decl | None:
        return call_operands.result(self, inst, found.name)

    def note_call(self, inst: Call, name: str) -> None:
        call_operands.note_image_format(self, inst, name)


def _note_non_uniform(c: Code, root: Value) -> None:
    held, storage = c.symbols.pointee(root), storage_class(root.type.addrspace)
    decl = held.decl.innermost if held else None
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


@HANDLERS.add(CHAIN)
def access_chain(c: Code, inst: Chain) -> int:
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


@HANDLERS.add(FIRST_MEMBER)
def first_member(c: Code, inst: FirstMember) -> int:
    type = c.out.pointer("PhysicalStorageBuffer", c.out.declare(inst.pointee))
    return c.op("AccessChain", type, c.ids[inst.operands[0]], c.out.word(0))


@HANDLERS.add(op.LOAD)
def load(c: Code, inst: Load) -> int | None:
    if inst.ordering:
        return atomics.atomic(c, inst)
    (pointer,) = inst.operands
    decl = pointee_of(pointer)
    id = c.op("Load", c.out.declare(decl), c.ids[pointer], *memory.access_operands(inst))
    if pointer in c.non_uniform:
        c.non_uniform.add(inst)
        c.out.mark(id, "NonUniform")
    return c.from_declared(id, decl, inst.type)


@HANDLERS.add(op.STORE)
def store(c: Code, inst: Store) -> int | None:
    if inst.ordering:
        return atomics.atomic(c, inst)
    value, pointer = inst.operands
    memory.check_writable(c, pointer)
    operands = c.ids[pointer], c.as_declared(value, pointee_of(pointer))
    c.effect("Store", *operands, *memory.access_operands(inst))
    return None


@HANDLERS.add(op.ALLOCA)
def variable(c: Code, inst: Alloca) -> int:
    if inst.operands:
        raise UnsupportedError("a shader cannot have an array whose length is found as it runs")
    type = c.out.pointer("Function", c.out.type(inst.allocated))
    return c.op("Variable", type, STORAGE["Function"])


@HANDLERS.add(op.INDIRECT_CALL)
def indirect_call(c: Code, inst: IndirectCall) -> None:
    raise UnsupportedError("a shader cannot call through a pointer")


@HANDLERS.add(IN_ITERATION)
def in_iteration(c: Code, inst: InIteration) -> None:
    """It only carries a token, which the structurer has used by now."""
