"""Replaces a kernel's pointers with addresses, and its accesses with those of arrays."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.constants import Blank, i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, Alloca, Compare, Gep, Select, Store
from spv2llvm.ir.transforms.rewriting import rewrite
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import Inst, Phi, Value
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.opcodes import SEMANTICS
from spv2llvm.spirv.grammar import STORAGE
from spv2llvm.vulkan import addresses
from spv2llvm.vulkan.accesses import is_lowered
from spv2llvm.vulkan.addresses import NULL, Address
from spv2llvm.vulkan.kernel import Kernel
from spv2llvm.vulkan.origins import Origins, held_as
from spv2llvm.vulkan.regions import KINDS, Region
from spv2llvm.vulkan.storage import Accessor, Storage
from spv2llvm.writer.instructions import written_values
from spv2llvm.writer.offsets import Offset, linear, total

# Of each storage class that a generic pointer can be cast to: the first of its kinds, and the last.
CASTS = {"Function": (0, 0), "Workgroup": (1, 1), "CrossWorkgroup": (2, 3)}


def _is_kernels(value: Value) -> bool:
    return value.type.scalar.kind == "pointer" and not is_lowered(value)


class Pointers:
    """Rewrites one kernel. An instruction that gives a pointer is dropped for its `Address`."""

    def __init__(self, kernel: Kernel, origins: Origins, storage: Storage) -> None:
        self.kernel, self.b, self.origins, self.storage = kernel, kernel.b, origins, storage
        self.addresses: dict[Value, Address] = {}
        self.phis: dict[Phi, tuple[Phi, Phi]] = {}

    def run(self) -> None:
        rewrite(self.kernel.function, self.b, self._rule)
        for phi, (region, offset) in self.phis.items():
            for pointer, source in zip(phi.operands, region.sources):
                last = source.instructions.pop()
                self.b.move(source)
                region.operands.append(self._address(pointer).region)
                offset.operands.append(total(self.b, self._address(pointer).offset).value)
                source.instructions.append(last)

    def _address(self, pointer: Value) -> Address:
        if pointer in self.addresses:
            return self.addresses[pointer]
        if isinstance(pointer, Blank):
            return NULL
        if pointer not in self.kernel.shader.regions:
            raise UnsupportedError(f"a shader has no pointer to {pointer.ref}")
        return Address(i32(self.kernel.shader.regions[pointer].number), Offset())

    def _word(self, pointer: Type) -> Type:
        return types.integer(self.kernel.layout.bits(pointer))

    def _integer(self, pointer: Value) -> Expr:
        return self._address(pointer).as_integer(self.b, self._word(pointer.type))

    def _from_integer(self, number: Expr, pointer: Inst) -> Address:
        regions, word = self.origins.of(pointer), self._word(pointer.type)
        if word is I32 and len(regions) > 1 and any(each.kind == "buffer" for each in regions):
            raise UnsupportedError("a 32-bit number cannot tell which of several buffers is meant")
        only = regions[0].number if len(regions) == 1 else None
        return addresses.from_integer(number.to(word, False), only)

    def _rule(self, inst: Inst) -> Value | None:
        if isinstance(inst, Access) and not is_lowered(inst.pointer):
            result = self._access(inst)
            if not (result and _is_kernels(inst)):
                return result
            self.addresses[inst] = self._from_integer(self.kernel.expr(result), inst)
            return None
        if inst.type.lanes and any(map(_is_kernels, [inst, *inst.operands])):
            raise UnsupportedError("a vector of pointers has no form in a compute shader")
        if _is_kernels(inst):
            self.addresses[inst] = self._pointer(inst)
            return None
        return self._user(inst) if any(map(_is_kernels, inst.operands)) else inst

    def _pointer(self, inst: Inst) -> Address:
        b, operands = self.b, inst.operands
        if isinstance(inst, Alloca):
            return self._address(inst)
        if isinstance(inst, Gep):
            region, offset = self._address(operands[0])
            start, terms = self.kernel.layout.steps(inst.source, operands[1:])
            step = linear(terms, start)
            return Address(region, offset.plus(step.constant, step.terms.items()))
        if inst.opcode in (op.ADDRSPACECAST, op.BITCAST, op.FREEZE):
            return self._address(operands[0])
        if inst.opcode is op.INTTOPTR:
            return self._from_integer(Expr(b, operands[0]), inst)
        if isinstance(inst, Phi):
            self.phis[inst] = region_phi, offset_phi = b.phi(I32), b.phi(I32)
            region_phi.sources, offset_phi.sources = list(inst.sources), list(inst.sources)
            return Address(region_phi, Offset(0, {offset_phi: 1}))
        if isinstance(inst, Select):
            return self._choice(operands[0], *map(self._address, operands[1:]))
        if name_of(inst) == "GenericCastToPtrExplicit":
            first, last = CASTS[STORAGE.name(operands[1].known or 0)]
            kind = self._kind(operands[0])
            return self._choice(
                ((kind >= first) & (kind <= last)).value, self._address(operands[0]), NULL
            )
        raise UnsupportedError("a pointer that is made in this way has no form in a compute shader")

    def _kind(self, pointer: Value) -> Expr:
        return Expr(self.b, self._address(pointer).region) & (len(KINDS) - 1)

    def _choice(self, condition: Value, yes: Address, no: Address) -> Address:
        b = self.b
        offset = b.select(condition, total(b, yes.offset).value, total(b, no.offset).value)
        return Address(b.select(condition, yes.region, no.region), Offset(0, {offset: 1}))

    def _user(self, inst: Inst) -> Value:
        """An instruction that takes pointers, and gives something else."""
        b, operands = self.b, inst.operands
        if inst.opcode in (op.PTRTOINT, op.PTRTOADDR):
            return self._integer(operands[0]).to(inst.type, False).value
        if isinstance(inst, Compare):
            left, right = map(self._address, operands)
            places = [total(b, each.offset.moved(addresses.MARGIN)).value for each in (left, right)]
            by_region = b.compare(inst.predicate, left.region, right.region)
            is_same = b.compare("eq", left.region, right.region)
            return b.select(is_same, b.compare(inst.predicate, *places), by_region)
        if name_of(inst) == "GenericPtrMemSemantics":
            is_local = self._kind(operands[0]).eq(KINDS.index("local"))
            other = self.kernel.number(inst.type, SEMANTICS["CrossWorkgroupMemory"])
            return is_local.select(SEMANTICS["WorkgroupMemory"], other).value
        raise UnsupportedError("a pointer that is used in this way has no form in a compute shader")

    def _access(self, inst: Access) -> Value | None:
        """Where the pointer may lead into several regions, each has a branch."""
        b, (number, offset) = self.b, self._address(inst.pointer)
        *others, last = self.origins.of(inst.pointer)
        if not others:
            return self._in_region(inst, last, offset)
        after, arms = b.new_block(), [b.new_block() for _ in range(len(others) + 1)]
        b.switch(number, arms[-1], [(i32(each.number), arm) for each, arm in zip(others, arms)])
        results = []
        for region, arm in zip([*others, last], arms):
            b.move(arm)
            if result := self._in_region(inst, region, offset):
                results.append((result, b.block))
            b.jump(after)
        b.move(after)
        return b.phi(results[0][0].type, results) if results else None

    def _in_region(self, inst: Access, region: Region, offset: Offset) -> Value | None:
        kernel = self.kernel
        accessor = Accessor(kernel, inst, self.storage.array(kernel, region, held_as(inst)))
        values = [
            self._integer(each) if _is_kernels(each) else kernel.expr(each)
            for each in written_values(inst)
        ]
        if inst.ordering:
            return accessor.atomic(values, offset)
        if isinstance(inst, Store):
            accessor.store(values[0], offset)
            return None
        return accessor.load(
            self._word(inst.type) if _is_kernels(inst) else inst.type, offset
        ).value
