"""Fragment and vertex shaders: their inputs and outputs, helper lanes, and derivatives.

A fragment shader's lanes come in 2x2 quads. Lanes past an odd edge, and demoted ones, are helpers:
they compute, so that their neighbours have derivatives, and write nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from spv2llvm.cpu.forms.scalar import ACROSS_LANES
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library import ids
from spv2llvm.cpu.library.registry import Call, lanewise, whole
from spv2llvm.cpu.program import Slot
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import FLOAT, I1, I8, I32, I64, Type
from spv2llvm.ir.values import Value
from spv2llvm.library.registry import Vector
from spv2llvm.mapping.declarations import has
from spv2llvm.mapping.storage import SPACE

OWN_SPACES = {SPACE[name] for name in ("Function", "Private", "Input", "Output")}
DISCARDS = ("Kill", "TerminateInvocation")
ALWAYS_ZERO = (
    "SampleId", "PrimitiveId", "Layer", "ViewportIndex", "ViewIndex", "BaseInstance", "DrawIndex",
)  # fmt: skip


def is_fragment(kernel: KernelBuilder) -> bool:
    return kernel.program.entry.stage == "Fragment"


def pixel(kernel: KernelBuilder) -> list[Expr]:
    return [kernel.position("x").to(I32), kernel.position("y").to(I32)]


def _outside(kernel: KernelBuilder) -> Expr:
    past_x, past_y = (
        kernel.position(name) >= kernel.grid("size", at) for at, name in enumerate("xy")
    )
    return past_x | past_y


def _row(kernel: KernelBuilder) -> Expr:
    """In the arrays of inputs and outputs. Past an edge, the nearest that there is."""
    x, y = (kernel.position(name) for name in "xy")
    if not is_fragment(kernel):
        return x
    width = kernel.grid("size", 0)
    return y.min(kernel.grid("size", 1) - 1) * width + x.min(width - 1)


def _places(
    kernel: KernelBuilder, slot: Slot, variables: dict[Value, list[Value]], row: Expr
) -> Iterator[tuple[Type, Value, Value]]:
    """For each scalar of an attribute: its type, its place in the variable, and in the array."""
    attribute = slot.attribute
    start = kernel.offset(kernel.region(slot.region), row.to(I64, False) * slot.dtype.itemsize)
    for own in variables.get(attribute._variable, ()):
        for at, type in kernel.layout.leaves(attribute._memory.type):
            yield type, kernel.offset(own, attribute._offset + at), kernel.offset(start, at)


def _is_interpolated(kernel: KernelBuilder, slot: Slot) -> bool:
    return slot.dtype.base.kind == "f" and not has(
        kernel.program.decorations(slot.attribute), "Flat"
    )


def _extrapolate(kernel: KernelBuilder, slot: Slot, variables: dict[Value, list[Value]]) -> None:
    """Past an edge an input keeps its slope, as it does past the edge of a triangle."""
    row, behind = _row(kernel), []
    for axis, name in enumerate("xy"):
        size, step = kernel.grid("size", axis), kernel.grid("size", 0) if axis else 1
        before = ((kernel.position(name) >= size) & (size > 1)).select(row - step, row)
        behind.append([given for _, _, given in _places(kernel, slot, variables, before)])
    for (type, own, _), *others in zip(_places(kernel, slot, variables, row), *behind):
        edge, left, above = (kernel.read(type, at) for at in (own, *others))
        kernel.store_scalar((edge + (edge - left) + (edge - above)).value, type, own)


def _end_invocation(kernel: KernelBuilder) -> None:
    """Returns without writing the outputs. What is emitted next cannot be reached."""
    kernel.b.ret()
    kernel.b.move(kernel.b.new_block())


def _become_helper(kernel: KernelBuilder) -> None:
    """Where no lane ever looks at another, a helper has nothing left to do."""
    if kernel.settings.uses_subgroups:
        kernel.store_scalar(constants.TRUE, I1, kernel.helper_flag)
    else:
        _end_invocation(kernel)


def enter(kernel: KernelBuilder, variables: dict[Value, list[Value]]) -> None:
    if is_fragment(kernel):
        kernel.store_scalar(constants.FALSE, I1, kernel.helper_flag)
        with kernel.b.when(_outside(kernel).value):
            _become_helper(kernel)
    for slot in kernel.program.slots.values():
        if slot.kind == "input":
            for type, own, given in _places(kernel, slot, variables, _row(kernel)):
                kernel.store_scalar(kernel.load_scalar(type, given), type, own)
            if is_fragment(kernel) and _is_interpolated(kernel, slot):
                with kernel.b.when(_outside(kernel).value):
                    _extrapolate(kernel, slot, variables)
        elif slot.kind == "output" and slot.about and not slot.attribute._variable.initializer:
            for type, own, _ in _places(kernel, slot, variables, _row(kernel)):
                kernel.store_scalar(constants.zero(type), type, own)


def leave(kernel: KernelBuilder, variables: dict[Value, list[Value]]) -> None:
    outputs = kernel.program.slots_of("output")
    with writing(kernel, None) if outputs else nullcontext():
        for slot in outputs:
            if not slot.about:  # the mask of discarded pixels starts full
                place = kernel.offset(kernel.region(slot.region), _row(kernel))
                kernel.store_scalar(constants.zero(I8), I8, place)
                continue
            for type, own, given in _places(kernel, slot, variables, _row(kernel)):
                kernel.store_scalar(kernel.load_scalar(type, own), type, given)


def is_helper(kernel: KernelBuilder) -> Expr:
    return kernel.read(I1, kernel.helper_flag)


def writing(kernel: KernelBuilder, space: int | None) -> AbstractContextManager[object]:
    """Around a write to this address space, or to anything that others see."""
    if not is_fragment(kernel) or space in OWN_SPACES:
        return nullcontext()
    return kernel.b.when((~is_helper(kernel)).value)


@whole(" ".join(DISCARDS))
def discard(call: Call) -> None:
    _end_invocation(call.kernel)


@whole("DemoteToHelperInvocation")
def demote(call: Call) -> None:
    _become_helper(call.kernel)


@whole("IsHelperInvocationEXT")
def helper(call: Call) -> Expr:
    return is_helper(call.kernel)


def derivative(kernel: KernelBuilder, x: Expr, axis: int, coarse: bool = False) -> Expr:
    lane, row = ids.lane(kernel), 2
    if kernel.variant.local and "DerivativeGroupQuadsKHR" in kernel.program.entry.modes:
        row = kernel.variant.local[0]
    if kernel.settings.subgroup_size % (2 * row):
        raise UnsupportedError(
            f"derivatives need two rows of {row} invocations to fit a subgroup evenly"
        )
    step = row if axis else 1
    start = lane & ~(row | 1 if coarse else step)
    ends = [
        kernel.pseudo("lanes.read", x.type, [x.value, at.value], ACROSS_LANES)
        for at in (start, start | step)
    ]
    return ends[1] - ends[0]


@lanewise(
    " ".join(name + kind for name in ("DPdx", "DPdy", "Fwidth") for kind in ("", "Fine", "Coarse"))
)
def derivatives(call: Call, x: Expr) -> Expr:
    dx, dy = (derivative(call.kernel, x, axis, "Coarse" in call.name) for axis in (0, 1))
    return dx if "DPdx" in call.name else dy if "DPdy" in call.name else abs(dx) + abs(dy)


@whole("glsl_ InterpolateAtCentroid InterpolateAtSample InterpolateAtOffset")
def interpolate(call: Call, address: Vector, where: Vector | None = None) -> Vector:
    """A pixel has one sample, at its centre. An offset follows the input's slope in the quad."""
    kernel = call.kernel
    moved = centres = [kernel.expr(each) for each in kernel.load(call.type, address[0].value)]
    for axis, offset in enumerate(where[:2] if where and "Offset" in call.name else ()):
        slopes = [derivative(kernel, centre, axis) for centre in centres]
        moved = [slope.fma(offset.to(slope.type), each) for slope, each in zip(slopes, moved)]
    return moved


def _fragment_coordinate(kernel: KernelBuilder) -> list[Expr]:
    modes, (x, y) = kernel.program.entry.modes, pixel(kernel)
    y = kernel.grid("size", 1).to(I32) - 1 - y if "OriginLowerLeft" in modes else y
    centre = 0 if "PixelCenterInteger" in modes else 0.5
    return [x.to(FLOAT) + centre, y.to(FLOAT) + centre, *_constant(FLOAT, 0, 1)(kernel)]


def _constant(type: Type, *values: float) -> Callable[[KernelBuilder], list[Expr]]:
    return lambda kernel: [kernel.number(type, value) for value in values]


ids.BUILT_INS |= {
    "FragCoord": _fragment_coordinate,
    "HelperInvocation": _outside,
    "FrontFacing": _constant(I1, 1),
    "SamplePosition": _constant(FLOAT, 0.5, 0.5),
    "SampleMask": _constant(I32, 1),
    "VertexIndex": lambda kernel: ids.global_id(kernel, 0),
    "VertexId": lambda kernel: ids.global_id(kernel, 0),
    "BaseVertex": lambda kernel: kernel.grid("offset", 0),
    "InstanceIndex": lambda kernel: kernel.grid("offset", 1),
    "InstanceId": lambda kernel: kernel.grid("offset", 1),
    **dict.fromkeys(ALWAYS_ZERO, _constant(I32, 0)),
}
