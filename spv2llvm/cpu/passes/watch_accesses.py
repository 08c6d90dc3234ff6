"""Has the checker's runtime see each access to memory that invocations share."""

from __future__ import annotations

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.analysis.pointers import ANYWHERE, TRUSTED, Pointers, only_region
from spv2llvm.cpu.check import marks, state
from spv2llvm.cpu.forms import locations
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.scalar import ACCESS, PURE, called, marked, pseudo
from spv2llvm.cpu.forms.unit import SCALAR, Unit
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.constants import i64
from spv2llvm.ir.instructions import Access, Call, Load, Store
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.types import I64, VOID
from spv2llvm.ir.values import Block, Value


def _peeled(pointer: Value) -> tuple[Value, int]:
    offset = 0
    while pointer.opcode is op.GEP and pointer.operands[1].known is not None:
        pointer, offset = pointer.operands[0], offset + constants.signed(pointer.operands[1])
    return pointer, offset


def _kind(inst: Access) -> str:
    if not isinstance(inst, (Load, Store)):
        return state.UPDATE
    if marked(inst, ACCESS) == marks.ATOMIC:
        return state.ATOMIC_READ if isinstance(inst, Load) else state.ATOMIC_WRITE
    return state.READ if isinstance(inst, Load) else state.WRITE


class Watcher:
    """Adds the calls. One call covers the adjacent scalars of a vector or a struct."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self.kernel, self.pointers = kernel, kernel.analysis(Pointers)
        self.sites: dict[Site, int] = {}
        writes = [
            i for i in kernel.function.each() if isinstance(i, Access) and type(i) is not Load
        ]
        self.written = {at for inst in writes for at in self.pointers.roots(inst.pointer)}

    def _may_change(self, region: int) -> bool:
        """The library's own local memory is in order, whatever the kernel's barriers say."""
        kernel = self.kernel
        if region in TRUSTED:
            return bool(kernel.facts.written_images)
        if region < 0:
            return True
        _, kind, _, size, _ = self.pointers.regions[region]
        if kind != "buffer":
            return kind == "local" and region in kernel.facts.declared
        is_aliased = size is None and kernel.description.may_overlap
        return bool(region) and (is_aliased or not self.written.isdisjoint({region, *ANYWHERE}))

    def _is_shared(self, pointer: Value) -> bool:
        is_table = _peeled(pointer)[0].is_constant
        return not is_table and any(map(self._may_change, self.pointers.roots(pointer)))

    def _site(self, inst: Access, kind: str) -> int:
        is_copy = marked(inst, ACCESS) == marks.ASYNCHRONOUS
        region = only_region(self.pointers.roots(inst.pointer))
        site = Site("race", locations.of(inst), region=region, words=(kind,))
        if site not in self.sites:
            self.sites[site] = self.kernel.add_site(site).known or 0
        if self.sites[site] >= state.MOST_SITES:
            raise UnsupportedError(
                f"a checked kernel is past the limit of {state.MOST_SITES} sites"
            )
        return self.sites[site] | (state.COPY * is_copy)

    def block(self, block: Block) -> None:
        original, block.instructions = block.instructions, []
        b, following = Builder(self.kernel.module, block), None
        calls: list[Call] = []
        for inst in original:
            if isinstance(inst, Access) and self._is_shared(inst.pointer):
                kind, (base, offset) = _kind(inst), _peeled(inst.pointer)
                moved = (
                    inst if isinstance(inst, Load) else inst.operands[not isinstance(inst, Store)]
                )
                site, size = self._site(inst, kind), self.pointers.layout.store_size(moved.type)
                if following != (site, base, offset) or kind not in (state.READ, state.WRITE):
                    where = pseudo(b, "jit.where", I64, [inst.pointer, i64(0)], PURE)
                    arguments = [i64(site), i64(0), where]
                    calls = [where, pseudo(b, f"jit.check.{kind}", VOID, arguments, marks.HOOK)]
                for call in calls:
                    call.operands[1] = i64((call.operands[1].known or 0) + size)
                following = site, base, offset + size
            elif called(inst).startswith("jit.check"):
                following = None
            b.out.append(inst)


@as_pass("watch-accesses", SCALAR)
def watch_accesses(unit: Unit) -> None:
    """In a checked kernel, tells the runtime where each access to shared memory goes."""
    kernel = unit.kernel
    checks = kernel.description.checks
    has_copies = any(
        marked(i, ACCESS) == marks.ASYNCHRONOUS for i in kernel.function.each() if checks
    )
    if "race" in checks or has_copies:
        watcher = Watcher(kernel)
        for block in kernel.graph().order:
            watcher.block(block)
        kernel.invalidate()
