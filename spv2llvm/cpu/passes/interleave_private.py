"""Decides how each private array lies in memory."""

from __future__ import annotations

from spv2llvm.cpu.analysis.alignment import Alignment
from spv2llvm.cpu.forms.addressed import Atomic, RegionAccess
from spv2llvm.cpu.forms.unit import ADDRESSED, Unit
from spv2llvm.ir.passes import as_pass


def _grain(access: RegionAccess, alignment: Alignment) -> int:
    """The largest size of element that it moves only whole ones of. 0 if it cannot be split."""
    if len(access.positions) > 1 or isinstance(access, Atomic):
        return 0
    bytes = (
        access.size | access.positions[0] | (access.scale << alignment.zeros(access.operands[1]))
    )
    return bytes & -bytes


@as_pass("interleave-private", ADDRESSED)
def interleave_private(unit: Unit) -> None:
    """Lays private arrays out lane by lane, so that one element of all lanes is one vector.

    An element is as large as all the accesses allow. None may find the array through the table.
    """
    kernel, grains = unit.kernel, dict[int, int]()
    alignment = kernel.analysis(Alignment)
    for inst in kernel.function.each():
        if isinstance(inst, RegionAccess) and kernel.regions[inst.region].kind == "private":
            grains[inst.region] = min(grains.get(inst.region, inst.size), _grain(inst, alignment))
    exposed = kernel.facts.exposed
    kernel.facts.interleaved = {
        at: size for at, size in grains.items() if size and at not in exposed
    }
