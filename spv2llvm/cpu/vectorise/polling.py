"""Lets a timeout or Ctrl-C stop a kernel.

Code counts down an estimate of the work that it has done, and asks the runtime whether to stop
when the count runs out. So a costly loop asks after fewer iterations than a cheap one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.analysis.divergence import Divergence
from spv2llvm.cpu.analysis.ranges import Ranges
from spv2llvm.cpu.forms import locations
from spv2llvm.cpu.forms.scalar import SHORT, called
from spv2llvm.cpu.vectorise.context import Context
from spv2llvm.ir.analysis.cfg import Loop
from spv2llvm.ir.constants import i32
from spv2llvm.ir.types import I32
from spv2llvm.ir.values import Block, Inst, Value

BUDGET = 1 << 20  # roughly in cycles, between two questions
WORTH_COUNTING = 1000  # less work than this, outside any loop, is left to the thread pool's count
SHORT_LOOP = 64  # the iterations that a loop marked `SHORT` is taken to make


def _cost(ctx: Context, flow: Divergence, inst: Inst) -> int:
    lanes = ctx.width if inst in flow.varying else 1
    per_lane = ctx.target.lane_costs.get(".".join(called(inst).split(".")[:2]) or inst.opcode.name)
    return lanes * per_lane if per_lane else max(lanes // ctx.target.lanes, 1)


def costs(ctx: Context, flow: Divergence) -> tuple[Counter[Loop | None], set[Loop]]:
    """Of one iteration of each loop, and under None of the whole function.

    With them come the loops that end too soon to need a count of their own.
    """
    found: Counter[Loop | None] = Counter()
    short, ranges = set(), ctx.kernel.analysis(Ranges)
    for block in flow.order:
        found[flow.graph.loop_of.get(block)] += sum(_cost(ctx, flow, i) for i in block.instructions)
    for loop in reversed(flow.graph.loops):
        repeats = ranges.repeats(loop)
        if SHORT in loop.latches[0].terminator.metadata:
            repeats = SHORT_LOOP
        elif repeats is None or repeats * found[loop] > BUDGET:
            found[loop.parent] += found[loop]
            continue
        short.add(loop)
        found[loop.parent] += found[loop] * (repeats + 1)
    return found, short


def poll(ctx: Context, cost: int, blocks: Sequence[Block]) -> None:
    """Counts this much work as done. A timeout names the last line of the blocks."""
    b = ctx.b
    left = b.sub(b.load(I32, ctx.run.countdown), min(cost, BUDGET))

    def ask() -> list[Value]:
        where = next(filter(None, map(locations.near_end, reversed(blocks))), "")
        site = ctx.kernel.add_site(Site("timeout", where, finding="timeout"))
        goes_on = b.compare("eq", b.call_runtime("spv2llvm_poll", I32, [ctx.run.worker]), 0)
        ctx.require(goes_on, lambda: ctx.run.fault(b, site, ctx.bits()))
        return [i32(BUDGET)]

    b.store(ctx.choose(b.compare("sge", left, 0), lambda: [left], ask)[0], ctx.run.countdown)
