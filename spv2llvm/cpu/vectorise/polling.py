"""Lets a timeout or Ctrl-C stop a kernel.

Code counts down an estimate of the work that it has done, and asks the runtime whether to stop
when the count runs out. So a costly loop asks after fewer iterations than a cheap one.
"""

from __future__ import annotations

from collections import Counter

from spv2llvm.cpu.analysis.divergence import Divergence
from spv2llvm.cpu.forms.addressed import ATOMIC, READ, WRITE
from spv2llvm.cpu.forms.scalar import Operation, called
from spv2llvm.cpu.vectorise.lanes import Lanes
from spv2llvm.ir.analysis.cfg import Loop
from spv2llvm.ir.constants import i32
from spv2llvm.ir.types import I32
from spv2llvm.ir.values import Inst, Value

BUDGET = 1 << 20  # roughly in cycles, between two questions
WORTH_COUNTING = 1000  # less work than this, outside any loop, is left to the thread pool's count
NEEDS_NO_POLL = "jit.short"  # on the back edge of a loop that is known to end soon
SHORT_LOOP = 64  # the iterations that such a loop is taken to make
# Cycles for each lane, of what is done lane by lane.
LANE_COSTS: dict[Operation, int] = {
    "jit.libm": 100, "jit.print": 100, "jit.clock": 30, ATOMIC: 20, READ: 1, WRITE: 1,
}  # fmt: skip


def _cost(x: Lanes, flow: Divergence, inst: Inst) -> int:
    lanes = x.width if inst in flow.varying else 1
    per_lane = LANE_COSTS.get(".".join(called(inst).split(".")[:2]) or inst.opcode)
    return lanes * per_lane if per_lane else max(lanes // x.machine.lanes, 1)


def costs(x: Lanes, flow: Divergence) -> Counter[Loop | None]:
    """Of running each block once: for each loop, and under None for the whole function."""
    found: Counter[Loop | None] = Counter()
    for block in flow.order:
        found[flow.graph.loop_of.get(block)] += sum(_cost(x, flow, i) for i in block.instructions)
    for loop in reversed(flow.graph.loops):
        is_short = NEEDS_NO_POLL in loop.latches[0].instructions[-1].metadata
        found[loop.parent] += found[loop] * (SHORT_LOOP if is_short else 1)
    return found


def poll(x: Lanes, cost: int) -> None:
    b = x.b
    left = b.sub(b.load(I32, x.countdown), min(cost, BUDGET))

    def ask() -> list[Value]:
        go_on = b.new_block()
        x.branch(b.compare("eq", x.call("spv2llvm_poll", I32, [x.worker]), 0), go_on, x.stop_block)
        b.move(go_on)
        return [i32(BUDGET)]

    b.store(x.choose(b.compare("sge", left, 0), lambda: [left], ask)[0], x.countdown)
