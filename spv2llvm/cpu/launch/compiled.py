"""One variant of a kernel, ready to launch."""

from __future__ import annotations

import math
import struct
from typing import Any

from spv2llvm.cpu import abi
from spv2llvm.cpu.abi import Plan, Region, Site
from spv2llvm.cpu.launch import grids
from spv2llvm.cpu.launch.grids import Piece
from spv2llvm.cpu.runtime import cache
from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.cpu.runtime.pool import runtime


def _plan_from_json(fields: list[Any]) -> Plan:
    plan = Plan(*fields)
    return plan._replace(
        regions=[Region(*each) for each in plan.regions], sites=[Site(*each) for each in plan.sites]
    )


class Compiled:
    def __init__(self, entry: cache.Entry, target: Machine) -> None:
        self.plan = _plan_from_json(entry[1])
        self.library = runtime().link(entry[0], target)
        self.run: int = self.library["run"]


class Step:
    """A variant and the piece of a grid that it runs: all that does not depend on the arguments."""

    def __init__(self, variant: abi.Variant, compiled: Compiled, piece: Piece) -> None:
        self.variant, self.compiled, self.plan, self.piece = variant, compiled, compiled.plan, piece
        words = piece.words(self.plan)
        self.header = struct.pack(f"{len(words) + 1}Q", compiled.run, *words)
        units = math.prod(piece.units)
        self.most_threads = units if units * self.plan.cost >= grids.WORTH_SHARING else 1
