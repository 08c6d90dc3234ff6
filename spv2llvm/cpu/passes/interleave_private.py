"""Decides how each private array lies in memory."""

from __future__ import annotations

from spv2llvm.cpu.forms.addressed import Atomic, RegionAccess
from spv2llvm.cpu.forms.unit import ADDRESSED, Unit
from spv2llvm.ir.passes import as_pass


def _element_size(access: RegionAccess) -> int:
    """0 unless it moves one whole element of an array of its scalars."""
    is_aligned = not (access.scale % access.size or access.positions[0] % access.size)
    is_plain = len(access.positions) == 1 and not isinstance(access, Atomic)
    return access.size if is_aligned and is_plain else 0


@as_pass("interleave-private", ADDRESSED)
def interleave_private(unit: Unit) -> None:
    """Lays private arrays out lane by lane, so that one element of all lanes is one vector.

    All accesses to such an array must have one size, and none may find it through the table.
    """
    kernel, sizes = unit.kernel, dict[int, set[int]]()
    for inst in kernel.function.each():
        if isinstance(inst, RegionAccess) and kernel.regions[inst.region].kind == "private":
            sizes.setdefault(inst.region, set()).add(_element_size(inst))
    regular = {region for region, found in sizes.items() if len(found) == 1 and 0 not in found}
    kernel.facts.interleaved = regular - kernel.facts.exposed
