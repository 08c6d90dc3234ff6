"""Chooses how many lanes a vector has, and how they lie over the invocations."""

from __future__ import annotations

import math
from collections import Counter

from spv2llvm.jit.addresses import Lowering
from spv2llvm.jit.divergence import Divergence
from spv2llvm.jit.ranges import operation
from spv2llvm.llvm.layout import power_of_two
from spv2llvm.llvm.values import Value

MOST_ROWS = 4
WIDEST = 64
TURNS = 16  # that a loop is taken to make
# A vector of these steps with its lanes, or usually does.
STEADY = {
    "add", "sub", "or", "xor", "and", "zext", "sext", "trunc", "freeze", "select", "udiv", "sdiv",
    "urem", "srem", "lshr", "ashr", "llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax",
}  # fmt: skip


class Profile:
    """What a kernel spends its time on, with each loop's body weighed by its depth."""

    def __init__(self, lowering: Lowering, flow: Divergence) -> None:
        self.work: Counter[str] = Counter()
        self.size = self.accesses = self.most_carried = 0
        self.has_loops = bool(flow.graph.loops)
        self.waits_for_others = False
        strides: dict[Value, int] = {
            value: 1 for value, given in lowering.inputs.items() if given.kind == "position"
        }
        for block in flow.order:
            loop = flow.graph.loop_of.get(block)
            weight = TURNS ** min(loop.depth, 4) if loop else 1
            is_uneven = bool(
                loop
                and any(
                    flow.is_waiting(e, loop.header)
                    for e in flow.joins
                    if not flow.graph.inside(e, loop)
                    and flow.graph.inside(flow.graph.predecessors[e][0], loop)
                )
            )
            if loop and loop.header is block:
                self.most_carried = max(
                    self.most_carried, sum(phi in flow.varying for phi in block.phis)
                )
            for inst in block.instructions:
                if inst not in flow.varying:
                    self.work["uniform"] += weight
                    continue
                self.size += 1
                name, parts = (
                    operation(inst),
                    [
                        strides.get(v)
                        for v in inst.operands[inst.opname == "select" :]
                        if v in flow.varying
                    ],
                )
                factor = inst.operands[-1].known if inst.operands else None
                if all(parts) and name in STEADY:
                    strides[inst] = max(filter(None, parts), default=1)
                elif all(parts) and name in ("mul", "shl"):
                    strides[inst] = (parts[0] or 1) * (
                        1 if factor is None else factor if name == "mul" else 1 << min(factor, 30)
                    )
                if name in ("read", "write", "atomic"):
                    self._note_access(lowering, flow, inst, strides, weight, is_uneven)
                    self.waits_for_others |= bool(loop) and (
                        inst.detail.operation in ("cmpxchg", "xchg")
                        or (name == "read" and bool(inst.detail.flags))
                    )
                elif name not in ("phi", "part", "br"):
                    self.work["arithmetic"] += weight

    def _note_access(
        self,
        lowering: Lowering,
        flow: Divergence,
        inst: Value,
        strides: dict[Value, int],
        weight: int,
        is_uneven: bool,
    ) -> None:
        access, index = inst.detail, inst.operands[1]
        self.accesses += 1
        stride = strides.get(index) if index in flow.varying else 0
        if stride is None or inst.operands[0] in flow.varying:
            self.work["scattered" if len(access.positions) == 1 else "rows"] += weight
            self.work["uneven"] += weight * is_uneven
        elif stride * access.scale > access.size:
            self.work["rows"] += weight * len(access.positions) // 2

    @property
    def cost(self) -> int:
        return self.work.total()


def _width(lowering: Lowering, profile: Profile) -> int:
    flat, work, lanes = lowering.flat, profile.work, lowering.flat.machine.lanes
    if flat.settings.uses_subgroups or flat.program.entry.stage == "Fragment":
        return flat.settings.subgroup_size
    if profile.waits_for_others:  # a lock that one lane holds would stop its whole vector
        return 1
    if work["uneven"] and work["arithmetic"] < 3 * work["uneven"]:
        return 1
    if profile.size > 600 or 40 * (work["scattered"] + work["rows"]) > work["arithmetic"]:
        return lanes
    if profile.has_loops:  # further registers hide the latency of what a loop carries
        return lanes * (4 if profile.most_carried <= 4 and profile.size <= 200 else 2)
    return lanes * (4 if profile.size <= 60 else 2)


def choose(lowering: Lowering, profile: Profile) -> tuple[int, int]:
    """The lanes of a vector, and those of each of its rows."""
    flat = lowering.flat
    width, variant = min(_width(lowering, profile), WIDEST), flat.variant
    is_fixed = flat.settings.uses_subgroups or flat.program.entry.stage == "Fragment"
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
    return (
        (min(width, variant.row * MOST_ROWS), variant.row)
        if variant.row >= 4
        else (min(width, flat.machine.lanes), 1)
    )
