"""Chooses how many lanes a vector has, and how they lie over the invocations."""

from __future__ import annotations

import math
from collections import Counter

from spv2llvm.cpu.analysis.divergence import Divergence
from spv2llvm.cpu.forms.addressed import Atomic, Part, Read, RegionAccess
from spv2llvm.cpu.forms.inputs import Position
from spv2llvm.cpu.forms.scalar import Operation, operation
from spv2llvm.cpu.passes.lower_memory import Lowering
from spv2llvm.cpu.vectorise.memory import is_dense
from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Loop
from spv2llvm.ir.layout import power_of_two
from spv2llvm.ir.values import Branch, Inst, Phi, Value

MOST_ROWS = MOST_STREAMS = 4
WIDEST = 64
TURNS = 16  # that a loop is taken to make
# A vector of these steps with its lanes, or usually does.
STEADY = {
    op.ADD, op.SUB, *op.BITWISE, *op.DIVISIONS, op.LSHR, op.ASHR, op.ZEXT, op.SEXT, op.TRUNC,
    op.FREEZE, op.SELECT, op.PHI, "llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax",
    "llvm.usub.sat",
}  # fmt: skip


class Profile:
    """What a kernel spends its time on, with each loop's body weighed by its depth."""

    def __init__(self, lowering: Lowering, flow: Divergence) -> None:
        self.lowering, self.flow = lowering, flow
        self.work: Counter[str] = Counter()
        self.size = self.accesses = self.most_carried = 0
        self.has_loops = bool(flow.graph.loops)
        self.scattered: set[Value] = set()  # accesses to shared memory, with a place for each lane
        self.streams: dict[
            int, list[RegionAccess]
        ] = {}  # by region, the accesses that sweep through it
        # From one lane of a row to the next, as far as that can be guessed.
        self.strides: dict[Value, int] = {
            value: int(not given.source.name.endswith(("_y", "_z")))
            for value, given in lowering.inputs.items()
            if isinstance(given.source, Position)
        }
        for block in flow.order:
            loop = flow.graph.loop_of.get(block)
            if loop and loop.header is block:
                carried = sum(phi in flow.varying for phi in block.phis)
                self.most_carried = max(self.most_carried, carried)
            for inst in block.instructions:
                self._note(inst, loop)

    def _is_uneven(self, loop: Loop) -> bool:
        """Whether its lanes leave at different times."""
        flow, graph = self.flow, self.flow.graph
        return any(
            flow.is_waiting(block, loop.header)
            for block in flow.joins
            if not graph.inside(block, loop) and graph.inside(graph.predecessors[block][0], loop)
        )

    def _stride(self, inst: Inst, name: Operation) -> int | None:
        operands = inst.operands[1:] if name is op.SELECT else inst.operands
        if isinstance(inst, Phi):  # a counter keeps the stride that it starts with
            index = self.flow.graph.index
            operands = [min(inst.incoming, key=lambda pair: index[pair[1]])[0]]
        parts = [self.strides.get(each) for each in operands if each in self.flow.varying]
        if None in parts or (name is op.PHI and not parts):
            return None
        stride = max(filter(None, parts), default=0)
        if name in STEADY or (not stride and not isinstance(inst, (Part, Read, Atomic))):
            return stride
        factor = operands[-1].known
        if name not in (op.MUL, op.SHL) or factor is None:
            return None
        return stride * (factor if name is op.MUL else 1 << min(factor, 30))

    def _note(self, inst: Inst, loop: Loop | None) -> None:
        weight = TURNS ** min(loop.depth, 4) if loop else 1
        if inst not in self.flow.varying:
            self.work["uniform"] += weight
            return
        self.size += 1
        name = operation(inst)
        if (stride := self._stride(inst, name)) is not None:
            self.strides[inst] = stride
        if isinstance(inst, RegionAccess):
            self._note_access(inst, loop, weight)
        elif not isinstance(inst, (Phi, Part, Branch)):
            self.work["arithmetic"] += weight

    def _note_access(self, access: RegionAccess, loop: Loop | None, weight: int) -> None:
        (start, index, *_), varying = access.operands, self.flow.varying
        self.accesses += 1
        stride = self.strides.get(index) if index in varying else 0
        kind = self.lowering.regions[access.region].kind
        if stride is None or start in varying or not is_dense(access, stride * access.scale):
            self.work["scattered" if len(access.positions) == 1 else "rows"] += weight
            if loop and self._is_uneven(loop):
                self.work["uneven"] += weight
            if kind != "private":
                self.scattered.add(access)
            return
        if stride * access.scale > access.size:
            self.work["rows"] += weight * len(access.positions) // 2
        # In a loop, work-groups tend to share a sweep, and lone invocations to go down a column.
        is_sweep = not loop or (loop.depth == 1 and self.lowering.flat.settings.cooperates)
        if stride and kind == "buffer" and is_sweep:
            self.streams.setdefault(access.region, []).append(access)

    @property
    def cost(self) -> int:
        return self.work.total()


def mark_streams(profile: Profile) -> None:
    """Of a stencil's many reads, only the last is likely to reach memory that is not cached."""
    for accesses in profile.streams.values():
        for inst in accesses[-1:] if len(accesses) > MOST_STREAMS else accesses:
            inst.streams = True


def _width(lowering: Lowering, profile: Profile) -> int:
    flat, work, lanes = lowering.flat, profile.work, lowering.flat.machine.lanes
    if flat.settings.uses_subgroups:
        return flat.settings.subgroup_size
    if flat.program.waits:  # a lock that one lane holds would stop its whole vector
        return 1
    if work["uneven"] and work["arithmetic"] < 3 * work["uneven"]:
        return 1
    if profile.size > 600:
        return lanes
    if 40 * (work["scattered"] + work["rows"]) > work["arithmetic"]:
        # In a small loop, a gather is mostly waited for. Rows need all the registers.
        return lanes * (4 if profile.has_loops and profile.size <= 40 and not work["rows"] else 1)
    if profile.has_loops:  # further registers hide the latency of what a loop carries
        return lanes * (4 if profile.most_carried <= 4 and profile.size <= 200 else 2)
    return lanes * (4 if profile.size <= 200 and profile.accesses <= 8 else 2)


def choose(lowering: Lowering, profile: Profile) -> tuple[int, int]:
    """The lanes of a vector, and those of each of its rows."""
    flat = lowering.flat
    width, variant = min(_width(lowering, profile), WIDEST), flat.variant
    is_fixed = flat.settings.uses_subgroups
    if flat.settings.cooperates and variant.local:
        total = math.prod(variant.local)
        across = next((size for size in variant.local if size > 1), 1)
        width = width if is_fixed else min(width, power_of_two(total))
        row = width if across == total else min(across & -across, width)
        if row * MOST_ROWS < width and not is_fixed and row * MOST_ROWS >= flat.machine.lanes:
            width = row * MOST_ROWS
        return width, row if row * MOST_ROWS >= width else width
    if is_fixed or variant.row >= width:
        return width, width
    if variant.row >= 4:
        return min(width, variant.row * MOST_ROWS), variant.row
    return min(width, flat.machine.lanes), 1
