"""Finds the regions that each of a kernel's pointers may lead into, and how each is used."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.constants import Undefined
from spv2llvm.ir.data import initial_bytes
from spv2llvm.ir.instructions import Access, Alloca, Fence, Load, Store
from spv2llvm.ir.text.printer import describe
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import Inst, Value, Variable, source_name
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.opcodes import SEMANTICS
from spv2llvm.mapping.storage import SPACE
from spv2llvm.vulkan.accesses import is_lowered
from spv2llvm.vulkan.kernel import Kernel
from spv2llvm.vulkan.regions import Region
from spv2llvm.writer.instructions import accessed_type

Regions = frozenset[Region]
NOWHERE: Regions = frozenset()
HOST = Region(0, "buffer", "")  # where an address leads that the kernel has not made itself
# The kinds of region in each address space that has only some.
IN_SPACE = {
    SPACE["CrossWorkgroup"]: ("buffer", "data"),
    SPACE["UniformConstant"]: ("buffer", "data"),
    SPACE["Workgroup"]: ("local",),
}


def held_as(access: Access) -> Type:
    """The type in which memory is accessed. An atomic is on an integer, and a pointer is words."""
    type = accessed_type(access)
    if type.kind == "pointer" and not access.ordering:
        return I32
    if access.ordering and (type.lanes or type.width not in (32, 64)):
        raise UnsupportedError(f"a shader has no atomic operation on {type}")
    return types.integer(type.width) if access.ordering else type


class Origins:
    """Follows addresses through one kernel: also as numbers, and through memory."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.shader = kernel, kernel.shader
        self.found: dict[Value, Regions] = {}
        self.held: dict[Region, Regions] = {}  # where the addresses that each holds may lead
        insts = list(kernel.function.each())
        for value in [*insts, *(operand for inst in insts for operand in inst.operands)]:
            if isinstance(value, (Alloca, Variable)) and not is_lowered(value):
                self._add_root(value)
        self._settle(insts)
        if foreign := [inst for inst in insts if self._is_foreign(inst)]:
            self.found |= {inst: self.found.get(inst, NOWHERE) | {HOST} for inst in foreign}
            self._settle(insts)
        self._note_uses(insts)

    def _add_root(self, root: Alloca | Variable) -> None:
        if root in self.found:
            return
        region = self.shader.regions.get(root) or self._new_region(root)
        self.found[root] = frozenset([region])
        if region.source:
            for _, target, _ in initial_bytes(region.source, self.shader.layout)[1]:
                self._add_root(target)
                self.held[region] = self.held.get(region, NOWHERE) | self.found[target]

    def _new_region(self, root: Alloca | Variable) -> Region:
        shader, layout = self.shader, self.shader.layout
        if isinstance(root, Alloca):
            count = root.operands[0].known if root.operands else 1
            if count is None:
                raise UnsupportedError(
                    "a shader cannot have an array whose length is found as it runs"
                )
            return shader.add_region(
                root, "private", root.name, count * layout.size(root.allocated)
            )
        if root.value_type.name == "spirv.Declared" or "spirv.Initializer" in root.metadata:
            raise UnsupportedError(f"{root.ref} depends on a spec constant")
        name, size = source_name(root), layout.size(root.value_type)
        if root.addrspace == SPACE["Workgroup"]:
            if not isinstance(root.initializer, Undefined | None):
                raise UnsupportedError(f"{root.ref} is in local memory, and has an initialiser")
            return shader.add_region(root, "local", name, size)
        if not root.initializer:
            raise UnsupportedError(f"{root.ref} is declared, and defined nowhere")
        region = shader.add_region(root, "data", name, size)
        region.source = root
        return region

    def of(self, pointer: Value) -> list[Region]:
        kinds = IN_SPACE.get(pointer.type.addrspace)
        found = self.found.get(pointer, NOWHERE)
        fitting = [each for each in found if not kinds or each.kind in kinds or each is HOST]
        return sorted(fitting, key=lambda region: region.number)

    def _sources(self, inst: Inst) -> list[Regions]:
        if isinstance(inst, Access):
            return [self.held.get(each, NOWHERE) for each in self.of(inst.pointer)]
        if inst.opcode in (op.ICMP, op.FCMP) or inst.type.scalar.kind == "float":
            return []
        operands = inst.operands[:1] if inst.opcode is op.GEP else inst.operands
        return [self.found[each] for each in operands if each in self.found]

    def _settle(self, insts: list[Inst]) -> None:
        changed = True
        while changed:
            changed = False
            for inst in insts:
                if isinstance(inst, Store) and (stored := self.found.get(inst.value)):
                    for region in self.of(inst.pointer):
                        changed |= not stored <= self.held.get(region, NOWHERE)
                        self.held[region] = self.held.get(region, NOWHERE) | stored
                before = self.found.get(inst, NOWHERE)
                if (after := before.union(*self._sources(inst))) != before:
                    self.found[inst], changed = after, True

    def _is_foreign(self, inst: Inst) -> bool:
        """Whether it makes a pointer from what the host has given."""
        if inst.opcode is op.INTTOPTR:
            return inst not in self.found and not inst.operands[0].is_constant
        if not (isinstance(inst, Load) and inst.type.kind == "pointer"):
            return False
        return inst not in self.found or any(
            each.kind == "buffer" for each in self.of(inst.pointer)
        )

    def _note_uses(self, insts: list[Inst]) -> None:
        used: dict[Region, None] = {}
        for inst in insts:
            if not isinstance(inst, Access) or is_lowered(inst.pointer):
                continue
            where = f"in {self.kernel.function.ref}: `{describe(inst)}`"
            regions = self.of(inst.pointer)
            if HOST in regions or not regions:
                raise UnsupportedError(
                    f"{where}: its pointer comes from no argument or variable of the kernel, and a "
                    "shader cannot follow an address that the host has given"
                )
            for region in regions:
                is_address = accessed_type(inst).kind == "pointer"
                if is_address and not isinstance(inst, Load) and region.kind in ("buffer", "data"):
                    raise UnsupportedError(f"{where}: a shader cannot keep a pointer in a buffer")
                used[region] = region.types[held_as(inst)] = None
                region.is_written |= not isinstance(inst, Load)
                region.is_coherent |= "volatile" in inst.flags
                region.atomic_widths |= {held_as(inst).width} if inst.ordering else set()
        buffers = [each for each in used if each.kind == "buffer" and not each.is_restrict]
        is_ordered = any(map(_orders_buffers, insts))
        for region in buffers:
            region.is_aliased = len(buffers) > 1 and any(each.is_written for each in buffers)
        for region in used:
            region.is_coherent |= is_ordered and region.is_written


def _orders_buffers(inst: Inst) -> bool:
    """Whether it may let an invocation see what another has written to a buffer."""
    if name_of(inst) in ("ControlBarrier", "MemoryBarrier"):
        return bool((inst.operands[-1].known or 0) & SEMANTICS["UniformMemory"])
    return isinstance(inst, (Access, Fence)) and inst.ordering not in ("", "unordered", "monotonic")
