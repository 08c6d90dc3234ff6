"""Estimates what a kernel spends its time on, and which of its accesses are regular."""

from __future__ import annotations

from collections import Counter

from spv2llvm.cpu import tiles
from spv2llvm.cpu.analysis.divergence import analyse
from spv2llvm.cpu.analysis.strides import guess_per_lane
from spv2llvm.cpu.forms.addressed import Part, RegionAccess
from spv2llvm.cpu.forms.kernel import Analysis, ScalarKernel
from spv2llvm.ir.analysis.cfg import Loop
from spv2llvm.ir.values import Branch, Inst, Phi, Value

DEEPEST_WEIGHED = 4  # loops


class Profile(Analysis):
    """Counts of instructions, with each loop's body weighed by its depth.

    It is made before the width is chosen, so it takes a vector to be one subgroup.
    """

    def __init__(self, kernel: ScalarKernel) -> None:
        super().__init__(kernel)
        group, width = kernel.description.group, kernel.description.subgroup_size
        positions = tiles.varying_in_group(group, width) if group else {"x", "lane", "copy"}
        self.flow = flow = analyse(kernel, kernel.graph(), width, positions)
        self.strides = guess_per_lane(kernel, flow)
        # By kind: uniform, arithmetic, scattered, rows (of several scalars a lane) or uneven.
        self.work: Counter[str] = Counter()
        self.size = self.accesses = 0  # of varying instructions, not weighed
        self.most_carried = 0  # varying values, from one iteration of a loop to the next
        self.has_loops = bool(flow.graph.loops)
        self.scattered: set[Value] = set()  # accesses to shared memory, with a place for each lane
        self.streams: dict[int, list[RegionAccess]] = {}  # by region, those that sweep through it
        for block in flow.order:
            loop = flow.graph.loop_of.get(block)
            if loop and loop.header is block:
                carried = sum(phi in flow.varying for phi in block.phis)
                self.most_carried = max(self.most_carried, carried)
            weight = kernel.target.assumed_iterations ** min(
                loop.depth if loop else 0, DEEPEST_WEIGHED
            )
            for inst in block.instructions:
                self._count(inst, loop, weight)

    def _is_uneven(self, loop: Loop) -> bool:
        """Whether its lanes leave at different times."""
        flow, graph = self.flow, self.flow.graph
        return any(
            flow.is_waiting(block, loop.header)
            for block in flow.joins
            if not graph.inside(block, loop) and graph.inside(graph.predecessors[block][0], loop)
        )

    def _count(self, inst: Inst, loop: Loop | None, weight: int) -> None:
        if inst not in self.flow.varying:
            self.work["uniform"] += weight
            return
        self.size += 1
        if isinstance(inst, RegionAccess):
            self._count_access(inst, loop, weight)
        elif not isinstance(inst, (Phi, Part, Branch)):
            self.work["arithmetic"] += weight

    def _count_access(self, access: RegionAccess, loop: Loop | None, weight: int) -> None:
        kernel, (start, index, *_), varying = self.kernel, access.operands, self.flow.varying
        self.accesses += 1
        stride = self.strides.get(index) if index in varying else 0
        step, kind = (stride or 0) * access.scale, kernel.regions[access.region].kind
        is_dense = stride is not None and access.is_dense(step, kernel.target.longest_stride)
        if start in varying or not is_dense:
            self.work["scattered" if len(access.positions) == 1 else "rows"] += weight
            if loop and self._is_uneven(loop):
                self.work["uneven"] += weight
            if kind != "private":
                self.scattered.add(access)
            return
        if step > access.size:
            self.work["rows"] += (weight * len(access.positions)) // 2
        # In a loop, work-groups tend to share a sweep, and lone invocations to go down a column.
        is_sweep = not loop or (loop.depth == 1 and kernel.description.group)
        if stride and kind == "buffer" and is_sweep:
            self.streams.setdefault(access.region, []).append(access)
