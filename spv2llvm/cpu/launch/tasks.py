"""The parts of a launch that do not depend on its arguments, and so are worked out once."""

from __future__ import annotations

import math
import struct

from spv2llvm.cpu.launch import grids
from spv2llvm.cpu.launch.compiled import Compiled
from spv2llvm.cpu.launch.grids import Grid, Piece
from spv2llvm.cpu.launch.tiers import Tiers


def _packed(words: list[int]) -> bytes:
    return struct.pack(f"{len(words)}Q", *words)


class Step:
    """Code, and the piece of a grid that it runs."""

    def __init__(self, compiled: Compiled, piece: Piece) -> None:
        self.compiled, self.plan, self.piece = compiled, compiled.plan, piece
        self.header = _packed([compiled.run, *piece.words(self.plan)])  # from `run` to `units_y`
        self.units = math.prod(piece.units)
        is_worth_sharing = self.units * self.plan.cost >= grids.WORTH_SHARING
        self.most_threads = self.units if is_worth_sharing else 1


class Task:
    """A grid, or those of its work-groups that have one size, and the variant that runs it."""

    def __init__(self, tiers: Tiers, grid: Grid, groups: Piece | None) -> None:
        self.tiers, self._grid, self._groups = tiers, grid, groups
        self.shape = _packed(grid.words(groups.first if groups else grids.ZEROS))
        self.invocations = math.prod(
            [*groups.units, *(groups.local or ())] if groups else grid.size
        )
        self.latest: Step | None = None

    def step(self, compiled: Compiled) -> Step:
        step = self.latest
        if not step or step.compiled is not compiled:
            piece = self._groups or Piece.of_tiles(self._grid, compiled.plan)
            step = self.latest = Step(compiled, piece)
        return step
