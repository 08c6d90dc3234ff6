"""Fragment and vertex shaders: their inputs and outputs, helper lanes, and derivatives.

A fragment shader's lanes come in 2x2 quads. Lanes past an odd edge, and demoted ones, are helpers:
they compute, so that their neighbours have derivatives, and write nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from spv2llvm.cpu.flat import Flat
from spv2llvm.cpu.forms.scalar import ACROSS_LANES
from spv2llvm.cpu.library import ids
from spv2llvm.cpu.library.registry import Call, Vector, lanewise, whole
from spv2llvm.cpu.program import Slot
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import FLOAT, I1, I8, I32, I64, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping.declarations import has
from spv2llvm.mapping.storage import SPACE

OWN_SPACES = {SPACE[name] for name in ("Function", "Private", "Input", "Output")}
ALWAYS_ZERO = (
    "SampleId", "PrimitiveId", "Layer", "ViewportIndex", "ViewIndex", "BaseInstance", "DrawIndex",
)  # fmt: skip


def is_fragment(flat: Flat) -> bool:
    return flat.program.entry.stage == "Fragment"


def pixel(flat: Flat) -> list[Expr]:
    return [flat.position("x").to(I32), flat.position("y").to(I32)]


def _outside(flat: Flat) -> Expr:
    past_x, past_y = (flat.position(name) >= flat.grid("size", at) for at, name in enumerate("xy"))
    return past_x | past_y


def _row(flat: Flat) -> Expr:
    """In the arrays of inputs and outputs. Past an edge, the nearest that there is."""
    x, y = (flat.position(name) for name in "xy")
    if not is_fragment(flat):
        return x
    width = flat.grid("size", 0)
    return y.min(flat.grid("size", 1) - 1) * width + x.min(width - 1)


def _places(
    flat: Flat, slot: Slot, variables: dict[Value, list[Value]], row: Expr
) -> Iterator[tuple[Type, Value, Value]]:
    """For each scalar of an attribute: its type, its place in the variable, and in the array."""
    attribute = slot.attribute
    start = flat.offset(flat.region(slot.region), row.to(I64, False) * slot.dtype.itemsize)
    for own in variables.get(attribute._variable, ()):
        for at, type in flat.layout.leaves(attribute._memory.type):
            yield type, flat.offset(own, attribute._offset + at), flat.offset(start, at)


def _is_interpolated(flat: Flat, slot: Slot) -> bool:
    return slot.dtype.base.kind == "f" and not has(flat.program.decorations(slot.attribute), "Flat")


def _extrapolate(flat: Flat, slot: Slot, variables: dict[Value, list[Value]]) -> None:
    """Past an edge an input keeps its slope, as it does past the edge of a triangle."""
    row, behind = _row(flat), []
    for axis, name in enumerate("xy"):
        size, step = flat.grid("size", axis), flat.grid("size", 0) if axis else 1
        before = ((flat.position(name) >= size) & (size > 1)).select(row - step, row)
        behind.append([given for _, _, given in _places(flat, slot, variables, before)])
    for (type, own, _), *others in zip(_places(flat, slot, variables, row), *behind):
        edge, left, above = (flat.read(type, at) for at in (own, *others))
        flat.store_scalar((edge + (edge - left) + (edge - above)).value, type, own)


def _become_helper(flat: Flat) -> None:
    """Where no lane ever looks at another, a helper has nothing left to do."""
    b = flat.b
    if flat.settings.uses_subgroups:
        flat.store_scalar(constants.TRUE, I1, flat.notes.helper)
    else:
        b.ret()
        b.move(b.new_block())


def enter(flat: Flat, variables: dict[Value, list[Value]]) -> None:
    if is_fragment(flat):
        flat.notes.helper = flat.private("the helper flag", 1)
        flat.store_scalar(constants.FALSE, I1, flat.notes.helper)
        with flat.b.when(_outside(flat).value):
            _become_helper(flat)
    for slot in flat.program.slots.values():
        if slot.kind == "input":
            for type, own, given in _places(flat, slot, variables, _row(flat)):
                flat.store_scalar(flat.load_scalar(type, given), type, own)
            if is_fragment(flat) and _is_interpolated(flat, slot):
                with flat.b.when(_outside(flat).value):
                    _extrapolate(flat, slot, variables)
        elif slot.kind == "output" and slot.about and not slot.attribute._variable.initializer:
            for type, own, _ in _places(flat, slot, variables, _row(flat)):
                flat.store_scalar(constants.zero(type), type, own)


def leave(flat: Flat, variables: dict[Value, list[Value]]) -> None:
    outputs = flat.program.slots_of("output")
    with writing(flat, None) if outputs else nullcontext():
        for slot in outputs:
            if not slot.about:  # the mask of discarded pixels starts full
                place = flat.offset(flat.region(slot.region), _row(flat))
                flat.store_scalar(constants.zero(I8), I8, place)
                continue
            for type, own, given in _places(flat, slot, variables, _row(flat)):
                flat.store_scalar(flat.load_scalar(type, own), type, given)


def is_helper(flat: Flat) -> Expr:
    return flat.read(I1, flat.notes.helper)


def writing(flat: Flat, space: int | None) -> AbstractContextManager[object]:
    """Around a write to this address space, or to anything that others see."""
    if not is_fragment(flat) or space in OWN_SPACES:
        return nullcontext()
    return flat.b.when((~is_helper(flat)).value)


@whole("Kill TerminateInvocation")
def discard(call: Call) -> None:
    call.flat.notes.is_discarded = True


@whole("DemoteToHelperInvocation")
def demote(call: Call) -> None:
    _become_helper(call.flat)


@whole("IsHelperInvocationEXT")
def helper(call: Call) -> Expr:
    return is_helper(call.flat)


def derivative(flat: Flat, x: Expr, axis: int, coarse: bool = False) -> Expr:
    lane, row = ids.lane(flat), 2
    if flat.variant.local and "DerivativeGroupQuadsKHR" in flat.program.entry.modes:
        row = flat.variant.local[0]
    if flat.settings.subgroup_size % (2 * row):
        raise UnsupportedError(
            f"derivatives need two rows of {row} invocations to fit a subgroup evenly"
        )
    step = row if axis else 1
    start = lane & ~(row | 1 if coarse else step)
    ends = [
        flat.pseudo("lanes.read", x.type, [x.value, at.value], ACROSS_LANES)
        for at in (start, start | step)
    ]
    return ends[1] - ends[0]


@lanewise(
    " ".join(name + kind for name in ("DPdx", "DPdy", "Fwidth") for kind in ("", "Fine", "Coarse"))
)
def derivatives(call: Call, x: Expr) -> Expr:
    dx, dy = (derivative(call.flat, x, axis, "Coarse" in call.name) for axis in (0, 1))
    return dx if "DPdx" in call.name else dy if "DPdy" in call.name else abs(dx) + abs(dy)


@whole("glsl_ InterpolateAtCentroid InterpolateAtSample InterpolateAtOffset")
def interpolate(call: Call, address: Vector, where: Vector | None = None) -> Vector:
    """A pixel has one sample, at its centre. An offset follows the input's slope in the quad."""
    flat = call.flat
    moved = centres = [flat.expr(each) for each in flat.load(call.type, address[0].value)]
    for axis, offset in enumerate(where if where and "Offset" in call.name else ()):
        slopes = [derivative(flat, centre, axis) for centre in centres]
        moved = [slope.fma(offset.to(slope.type), each) for slope, each in zip(slopes, moved)]
    return moved


def _fragment_coordinate(flat: Flat) -> list[Expr]:
    modes, (x, y) = flat.program.entry.modes, pixel(flat)
    y = flat.grid("size", 1).to(I32) - 1 - y if "OriginLowerLeft" in modes else y
    centre = 0 if "PixelCenterInteger" in modes else 0.5
    return [x.to(FLOAT) + centre, y.to(FLOAT) + centre, *_constant(FLOAT, 0, 1)(flat)]


def _constant(type: Type, *values: float) -> Callable[[Flat], list[Expr]]:
    return lambda flat: [flat.number(type, value) for value in values]


ids.BUILT_INS |= {
    "FragCoord": _fragment_coordinate,
    "HelperInvocation": _outside,
    "FrontFacing": _constant(I1, 1),
    "SamplePosition": _constant(FLOAT, 0.5, 0.5),
    "SampleMask": _constant(I32, 1),
    "VertexIndex": lambda flat: ids.global_id(flat, 0),
    "VertexId": lambda flat: ids.global_id(flat, 0),
    "BaseVertex": lambda flat: flat.grid("offset", 0),
    "InstanceIndex": lambda flat: flat.grid("offset", 1),
    "InstanceId": lambda flat: flat.grid("offset", 1),
    **dict.fromkeys(ALWAYS_ZERO, _constant(I32, 0)),
}
