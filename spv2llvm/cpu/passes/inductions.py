"""Lets the lanes of a loop share its counter."""

from __future__ import annotations

from spv2llvm.cpu.analysis.counters import counter_step
from spv2llvm.cpu.analysis.divergence import Flows
from spv2llvm.cpu.forms.unit import SIZED, Unit
from spv2llvm.ir import constants, op
from spv2llvm.ir.instructions import Binary
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Block, Phi, Value


def _split(phi: Phi, step: Value, header: Block, latch: Block) -> Value:
    """Gives the sum that takes the place of the phi."""
    inner = phi.sources.index(latch)
    shared = Phi(phi.type, [(constants.zero(phi.type), source) for source in phi.sources])
    shared.operands[inner] = following = Binary(op.ADD, shared, step)
    latch.instructions.insert(-1, following)
    header.instructions.remove(phi)
    header.instructions.insert(0, shared)
    total = Binary(op.ADD, phi.operands[1 - inner], shared)
    header.instructions.insert(len(header.phis), total)
    return total


@as_pass("split-inductions", SIZED)
def split_inductions(unit: Unit) -> None:
    """Turns `for (i = id; ; i += n)` into `id + k`, in which all lanes share k."""
    kernel = unit.kernel
    (flow,) = kernel.analysis(Flows).stages
    sums: dict[Value, Value] = {}
    for loop in flow.graph.loops:
        (latch,) = loop.latches
        for phi in [each for each in loop.header.phis if each in flow.varying]:
            step = counter_step(phi, latch)
            if step and step not in flow.varying:
                sums[phi] = _split(phi, step, loop.header, latch)
    if sums:
        ssa.replace(kernel.function, sums)
        kernel.invalidate()
