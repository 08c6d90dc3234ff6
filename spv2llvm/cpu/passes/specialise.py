"""Compiles a hot kernel for the sizes and the integer arguments that its launches all had."""

from __future__ import annotations

from spv2llvm.cpu.forms.inputs import Input, LaunchValue, Position, RegionStart
from spv2llvm.cpu.forms.kernel import ScalarKernel
from spv2llvm.cpu.forms.unit import SCALAR, Unit
from spv2llvm.ir import constants, op
from spv2llvm.ir.instructions import Load
from spv2llvm.ir.layout import round_up
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Value

# The word of the header that each position stays below.
LIMITS = {axis: f"size_{axis}" for axis in "xyz"} | {f"group_{a}": f"groups_{a}" for a in "xyz"}


def _loaded(kernel: ScalarKernel, load: Load) -> Value | None:
    """The value of a push constant, or of an argument that is passed by value."""
    address, offset = load.pointer, 0
    while address.opcode is op.GEP and address.operands[1].known is not None:
        address, offset = address.operands[0], offset + constants.signed(address.operands[1])
    given = kernel.inputs.get(address)
    if not given or not isinstance(given.source, RegionStart):
        return None
    region = kernel.regions[given.source.region]
    is_inside = 0 <= offset <= (region.size or 0) - (load.type.width // 8)
    if region.kind != "launch" or not is_inside:
        return None
    return kernel.assume(load.type, (8 * region.word) + offset)


def _count(kernel: ScalarKernel, position: str) -> int | None:
    count = kernel.assume_header(LIMITS[position]) if position in LIMITS else None
    return round_up(count, 2) if count and kernel.description.quads else count


@as_pass("specialise", SCALAR)
def specialise(unit: Unit) -> None:
    """Puts the known integers of the launch into the code, and bounds the positions by them."""
    kernel, changes = unit.kernel, dict[Value, Value]()
    if not kernel.description.known:
        return
    used = {operand for inst in kernel.function.each() for operand in inst.operands}
    for argument in [each for each in kernel.function.args if each in used]:
        source = kernel.inputs[argument].source
        if isinstance(source, LaunchValue) and (value := kernel.assume(argument.type, source.byte)):
            changes[argument] = value
        elif isinstance(source, Position) and (count := _count(kernel, source.name)):
            kernel.inputs[argument] = Input(source, count - 1)
            argument.attributes = ["noundef", f"range({argument.type} 0, {count})"]
    for inst in kernel.function.each():
        if isinstance(inst, Load) and (value := _loaded(kernel, inst)):
            changes[inst] = value
    ssa.replace(kernel.function, changes)
    kernel.invalidate()
