"""The layout of a worker's scratch memory: local and private regions, then saved values."""

from __future__ import annotations

from spv2llvm import limits
from spv2llvm.cpu.abi import UNPLACED, Region
from spv2llvm.cpu.forms.addressed import Saved
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.layout import round_up
from spv2llvm.ir.types import Type

ALIGNMENT = 64


def _bytes(type: Type) -> int:
    """No less than it takes on any CPU."""
    if type.kind == "struct":
        return 2 * len(type.fields) * max(map(_bytes, type.fields))
    return (round_up(type.scalar.width or 64, 8) // 8) * (type.lanes or 1)


class Scratch:
    """Gives out the bytes. `regions` are the kernel's, with their starts."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self.size, self._vectors = 0, kernel.vectors
        self._saved: dict[Saved, int] = {}
        # Without stages, a vector has finished with its private memory when the next one starts.
        copies = kernel.facts.tile.width * (kernel.vectors if kernel.stages[1:] else 1)
        self.regions = [self._placed(region, copies) for region in kernel.regions]

    def _reserve(self, size: int) -> int:
        start, self.size = self.size, self.size + round_up(size, ALIGNMENT)
        if self.size > limits.SCRATCH_BYTES:
            raise UnsupportedError(
                "a work-group needs more local and private memory "
                f"than the limit of {limits.SCRATCH_BYTES} bytes"
            )
        return start

    def _placed(self, region: Region, copies: int) -> Region:
        if region.kind == "local" and region.size is not None:
            return region._replace(start=self._reserve(region.size))
        if region.kind == "private" and region.start != UNPLACED:
            return region._replace(start=self._reserve(region.lane_stride * copies))
        return region

    def saved(self, saved: Saved, type: Type) -> tuple[int, int]:
        """Where the first vector keeps it as this type, and the distance to the next one's."""
        size = round_up(_bytes(type), 8)
        if saved not in self._saved:
            self._saved[saved] = self._reserve(size * self._vectors)
        return self._saved[saved], size
