"""Finds a block's accesses to neighbouring bytes, such as a float4's, that can move together."""

from __future__ import annotations

from spv2llvm.cpu.analysis.pointers import Place, Pointers, only_region
from spv2llvm.cpu.forms.scalar import BATCH, FENCES, mark
from spv2llvm.cpu.forms.unit import NORMAL, Unit
from spv2llvm.ir.instructions import Access, Load, Store, callee_name
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.values import Block

MOST_OPEN = 32  # batches that a further access is tried against
LARGEST_BATCH = 256


class Batch:
    """Loads that can all happen where the first one is, or stores where the last one is."""

    def __init__(self, first: Place) -> None:
        self.first, self.places = first, [first]
        self.passed: list[Place] = []  # the stores that a later load would move across

    def takes(self, place: Place) -> bool:
        first = self.first
        alike = (first.key, first.size, first.writes) == (place.key, place.size, place.writes)
        return alike and not any(place.overlaps(each) for each in self.passed)

    def stays_open_past(self, place: Place) -> bool:
        """A store cannot be put off past an access to its bytes."""
        if self.first.writes and any(place.overlaps(each) for each in self.places):
            return False
        return len(self.places) + len(self.passed) < LARGEST_BATCH


def _stays_alone(pointers: Pointers, place: Place) -> bool:
    """Private memory may be interleaved, and robust access drops each scalar on its own."""
    is_plain = isinstance(place.inst, (Load, Store)) and not place.inst.flags
    is_private = pointers.regions[only_region(pointers.roots(place.base))].kind == "private"
    return not is_plain or is_private or pointers.kernel.description.bounds == "robust"


def _batches(block: Block, pointers: Pointers) -> list[Batch]:
    found: list[Batch] = []
    pending: list[Batch] = []
    for inst in block.instructions:
        if callee_name(inst) in FENCES:
            pending = []
        if not isinstance(inst, Access):
            continue
        place = pointers.place(inst)
        pending = [batch for batch in pending[-MOST_OPEN:] if batch.stays_open_past(place)]
        is_alone = _stays_alone(pointers, place)
        batch = None if is_alone else next((each for each in pending if each.takes(place)), None)
        for other in pending if place.writes else ():
            if not other.first.writes:
                other.passed.append(place)
        if batch:
            batch.places.append(place)
        elif not is_alone:
            batch = Batch(place)
            for other in () if place.writes else pending:  # a store may yet be put off past it
                if other.first.writes and other.first.key == place.key:
                    batch.passed += other.places
            pending.append(batch)
            found.append(batch)
    return found


@as_pass("coalesce", NORMAL)
def coalesce(unit: Unit) -> None:
    """Marks the loads, and the stores, that `lower-memory` may merge."""
    kernel = unit.kernel
    for block in kernel.graph().order:
        batches = [each for each in _batches(block, kernel.analysis(Pointers)) if each.places[1:]]
        for number, batch in enumerate(batches, 1):
            for place in batch.places:
                mark(place.inst, BATCH, kernel.module, number)
