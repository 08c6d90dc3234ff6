"""Built-in variables: where an invocation is, and how large its launch."""

from __future__ import annotations

import math
from collections.abc import Callable

from spv2llvm.cpu.abi import AXES
from spv2llvm.cpu.flat import Flat
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import I32, I64, Type
from spv2llvm.ir.values import Value


def _exact(opcode: Opcode, left: Expr, right: Expr) -> Expr:
    """Arithmetic on ids, which stay far from overflow."""
    return Expr(left.b, left.b.binary(opcode, left.value, right.value, ("nuw", "nsw")))


def enqueued_size(flat: Flat, axis: int) -> Expr:
    variant = flat.variant
    if variant.local and variant.whole_groups:
        return flat.number(flat.id_type, variant.local[axis])
    return flat.grid("local", axis)


def group_id(flat: Flat, axis: int) -> Expr:
    if flat.settings.cooperates:
        return flat.position(f"group_{AXES[axis]}")
    return flat.position(AXES[axis]).udiv(enqueued_size(flat, axis))


def local_size(flat: Flat, axis: int) -> Expr:
    if flat.variant.local:
        return flat.number(flat.id_type, flat.variant.local[axis])
    size = enqueued_size(flat, axis)
    return size.min(flat.grid("size", axis) - group_id(flat, axis) * size)


def local_id(flat: Flat, axis: int) -> Expr:
    if flat.settings.cooperates and flat.variant.local:
        return flat.position(f"local_{AXES[axis]}", flat.variant.local[axis])
    return flat.position(AXES[axis]).urem(enqueued_size(flat, axis))


def _from_origin(flat: Flat, axis: int) -> Expr:
    if not flat.settings.cooperates:
        return flat.position(AXES[axis])
    start = _exact(op.MUL, group_id(flat, axis), enqueued_size(flat, axis))
    return _exact(op.ADD, start, local_id(flat, axis))


def _offset(flat: Flat, axis: int) -> Expr:
    return flat.grid("offset", axis) if flat.variant.has_offset else flat.number(flat.id_type, 0)


def global_id(flat: Flat, axis: int) -> Expr:
    return _exact(op.ADD, _from_origin(flat, axis), _offset(flat, axis))


def _linear(ids: list[Expr], sizes: list[Expr]) -> Expr:
    return (ids[2] * sizes[1] + ids[1]) * sizes[0] + ids[0]


def group_size(flat: Flat) -> int:
    return math.prod(flat.variant.local or ())


def local_index(flat: Flat) -> Expr:
    if flat.settings.cooperates:
        return flat.position("local_index", group_size(flat))
    return _linear([local_id(flat, a) for a in range(3)], [local_size(flat, a) for a in range(3)])


def _global_index(flat: Flat) -> Expr:
    ids = [_from_origin(flat, axis).to(I64, False) for axis in range(3)]
    return _linear(ids, [flat.grid("size", axis).to(I64, False) for axis in range(3)])


def lane(flat: Flat) -> Expr:
    """The place in the subgroup."""
    return flat.position("lane", flat.settings.subgroup_size).to(I32)


def _subgroups(flat: Flat, size: Callable[[Flat, int], Expr]) -> Expr:
    width = flat.settings.subgroup_size
    return (size(flat, 0) * size(flat, 1) * size(flat, 2) + (width - 1)).udiv(width)


def _subgroup_id(flat: Flat) -> Expr:
    return flat.position("vector", -(-group_size(flat) // flat.settings.subgroup_size))


def _subgroup_size(flat: Flat) -> Expr:
    """OpenCL counts the invocations that there are; Vulkan, the room for them."""
    width = flat.number(flat.id_type, flat.settings.subgroup_size)
    if flat.program.is_shader or group_size(flat) % flat.settings.subgroup_size == 0:
        return width
    return width.min(group_size(flat) - _subgroup_id(flat) * width)


def lanes_where(flat: Flat, test: str) -> Expr:
    """As 64 bits: the lanes that are Eq, Ge, Gt, Le or Lt this one."""
    own = flat.number(I64, 1) << lane(flat).to(I64, False)
    bits = {"Eq": own, "Lt": own - 1, "Le": own + own - 1, "Ge": -own, "Gt": -(own + own)}[test]
    return bits & (1 << flat.settings.subgroup_size) - 1


def ballot_words(bits: Expr) -> list[Expr]:
    low = bits.to(I32)
    return [low, bits.lshr(32).to(I32), low.lift(0), low.lift(0)]


PER_AXIS: dict[str, Callable[[Flat, int], Expr]] = {
    "GlobalInvocationId": global_id,
    "LocalInvocationId": local_id,
    "WorkgroupId": group_id,
    "WorkgroupSize": local_size,
    "EnqueuedWorkgroupSize": enqueued_size,
    "GlobalOffset": _offset,
    "GlobalSize": lambda flat, axis: flat.grid("size", axis),
    "NumWorkgroups": lambda flat, axis: flat.grid("groups", axis),
}
BUILT_INS: dict[str, Callable[[Flat], Expr | list[Expr]]] = {
    "LocalInvocationIndex": local_index,
    "GlobalLinearId": _global_index,
    "WorkDim": lambda flat: flat.grid("work_dim"),
    "SubgroupSize": _subgroup_size,
    "SubgroupMaxSize": lambda flat: flat.number(I32, flat.settings.subgroup_size),
    "SubgroupId": _subgroup_id,
    "SubgroupLocalInvocationId": lane,
    "NumSubgroups": lambda flat: _subgroups(flat, local_size),
    "NumEnqueuedSubgroups": lambda flat: _subgroups(flat, enqueued_size),
    "DeviceIndex": lambda flat: flat.number(I32, 0),
}


def built_in(flat: Flat, name: str, type: Type) -> list[Value]:
    found: Expr | list[Expr]
    if name in PER_AXIS:
        found = [PER_AXIS[name](flat, axis) for axis in range(3)]
    elif name.startswith("Subgroup") and name.endswith("Mask"):
        bits = lanes_where(flat, name.removeprefix("Subgroup").removesuffix("Mask"))
        found = ballot_words(bits) if type.lanes else bits
    elif name in BUILT_INS:
        found = BUILT_INS[name](flat)
    else:
        raise UnsupportedError(f"the built-in variable {name} cannot be run")
    parts = [found] if isinstance(found, Expr) else found
    return [part.to(leaf, False).value for part, (_, leaf) in zip(parts, flat.layout.leaves(type))]
