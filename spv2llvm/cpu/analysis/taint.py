"""Which values and which memory may hold something that was never defined."""

from __future__ import annotations

from spv2llvm.cpu.analysis.pointers import Pointers
from spv2llvm.cpu.forms.kernel import Analysis, ScalarKernel
from spv2llvm.cpu.forms.scalar import FENCES, REGION, called, marked
from spv2llvm.ir import op
from spv2llvm.ir.instructions import Access, Alloca, Store
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Inst, Value

PASSING = (op.GEP, op.PHI, op.SELECT)  # their result leads where an operand does
LOOKING = ("jit.where", "jit.offset", "jit.space", *FENCES)  # calls that keep no pointer


def _keeps(user: Inst, pointer: Value) -> bool:
    """Whether the pointer may come back by a way that cannot be followed."""
    if isinstance(user, Access):
        return user.operands.count(pointer) > (user.pointer is pointer)
    return user.opcode not in (*PASSING, op.ICMP) and called(user) not in LOOKING


class Taint(Analysis):
    """Regions are numbered as in `Pointers`.

    Private and local memory is followed, unless a write to it might go unseen: where its address is
    stored or made a number, or where a pointer may lead either into it or into other memory.
    """

    def __init__(self, kernel: ScalarKernel) -> None:
        super().__init__(kernel)
        self.pointers = pointers = kernel.analysis(Pointers)
        self.users = ssa.users(kernel.function)
        self.starts_undefined = {at: each for at, each in kernel.facts.declared.items() if each}
        for alloca in [each for each in kernel.function.each() if isinstance(each, Alloca)]:
            if declared := self.starts_undefined.pop(marked(alloca, REGION), None):
                self.starts_undefined[min(pointers.roots(alloca))] = declared
        self._families = self._followed_families()
        self.values: set[Value] = set()
        self.regions: set[int] = set()
        self._accesses: dict[int, list[Access]] = {}
        pending: list[Value] = []
        for inst in kernel.function.each():
            if isinstance(inst, Access):
                for region in pointers.roots(inst.pointer):
                    self._accesses.setdefault(region, []).append(inst)
            elif called(inst) == "jit.undefined":
                pending.append(inst)
        for region in self.starts_undefined:
            pending += self._reach(region)
        self._spread(pending)

    def _followed_families(self) -> dict[int, set[int]]:
        """For each region that is followed, those that share a pointer with it."""
        families: dict[int, set[int]] = {}
        lost: set[int] = set()
        for value, users in self.users.items():
            roots = (
                self.pointers.roots(value) - {0} if value.type.kind == "pointer" else frozenset()
            )
            family = set(roots).union(*(families.get(each, ()) for each in roots))
            families |= dict.fromkeys(family, family)
            if any(_keeps(user, value) for user in users if roots):
                lost |= roots
        for value in [each for each in self.users if each.opcode in PASSING]:
            if value.type.kind == "pointer" and min(self.pointers.roots(value), default=0) < 0:
                sources = [each for each in value.operands if each.type.kind == "pointer"]
                lost = lost.union(*map(self.pointers.roots, sources))
        kinds = [region.kind for region in self.pointers.regions]
        lost |= {at for at in families if at < 0 or kinds[at] not in ("private", "local")}
        return {at: family for at, family in families.items() if lost.isdisjoint(family)}

    def _reach(self, region: int) -> list[Value]:
        """Marks memory. Gives the instructions that newly read what is tainted."""
        fresh = self._families.get(region, set()) - self.regions
        self.regions |= fresh
        return [i for at in fresh for i in self._accesses.get(at, ()) if not isinstance(i, Store)]

    def _spread(self, pending: list[Value]) -> None:
        while pending:
            value = pending.pop()
            if value in self.values:
                continue
            self.values.add(value)
            for user in self.users.get(value, ()):
                if not isinstance(user, Access):
                    pending += [user] if user.type.kind != "void" else []
                elif value is not user.pointer:
                    pending += self._reach(max(self.pointers.roots(user.pointer), default=0))

    def is_followed(self, pointer: Value) -> bool:
        """Whether it leads into memory that may be tainted."""
        return not self.regions.isdisjoint(self.pointers.roots(pointer))
