"""Built-in variables: where an invocation is, and how large its launch."""

from __future__ import annotations

import math
from collections.abc import Callable

from spv2llvm.cpu.abi import AXES
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.types import I32, I64, Type, integer
from spv2llvm.ir.values import Value


def _exact(opcode: Opcode, left: Expr, right: Expr) -> Expr:
    """Arithmetic on ids, which stay far from overflow."""
    return Expr(left.b, left.b.binary(opcode, left.value, right.value, ("nuw", "nsw")))


def enqueued_size(kernel: KernelBuilder, axis: int) -> Expr:
    variant = kernel.variant
    if variant.local and variant.whole_groups:
        return kernel.number(kernel.id_type, variant.local[axis])
    return kernel.grid("local", axis)


def group_id(kernel: KernelBuilder, axis: int) -> Expr:
    if kernel.settings.cooperates:
        return kernel.position(f"group_{AXES[axis]}")
    return kernel.position(AXES[axis]).udiv(enqueued_size(kernel, axis))


def local_size(kernel: KernelBuilder, axis: int) -> Expr:
    if kernel.variant.local:
        return kernel.number(kernel.id_type, kernel.variant.local[axis])
    size = enqueued_size(kernel, axis)
    return size.min(kernel.grid("size", axis) - group_id(kernel, axis) * size)


def local_id(kernel: KernelBuilder, axis: int) -> Expr:
    if kernel.settings.cooperates and kernel.variant.local:
        return kernel.position(f"local_{AXES[axis]}", kernel.variant.local[axis])
    return kernel.position(AXES[axis]).urem(enqueued_size(kernel, axis))


def _from_origin(kernel: KernelBuilder, axis: int) -> Expr:
    if not kernel.settings.cooperates:
        return kernel.position(AXES[axis])
    start = _exact(op.MUL, group_id(kernel, axis), enqueued_size(kernel, axis))
    return _exact(op.ADD, start, local_id(kernel, axis))


def _offset(kernel: KernelBuilder, axis: int) -> Expr:
    return (
        kernel.grid("offset", axis)
        if kernel.variant.has_offset
        else kernel.number(kernel.id_type, 0)
    )


def global_id(kernel: KernelBuilder, axis: int) -> Expr:
    return _exact(op.ADD, _from_origin(kernel, axis), _offset(kernel, axis))


def _linear(ids: list[Expr], sizes: list[Expr]) -> Expr:
    return (ids[2] * sizes[1] + ids[1]) * sizes[0] + ids[0]


def group_size(kernel: KernelBuilder) -> int:
    return math.prod(kernel.variant.local or ())


def local_index(kernel: KernelBuilder) -> Expr:
    if kernel.settings.cooperates:
        return kernel.position("local_index", group_size(kernel))
    return _linear(
        [local_id(kernel, a) for a in range(3)], [local_size(kernel, a) for a in range(3)]
    )


def _global_index(kernel: KernelBuilder) -> Expr:
    ids = [_from_origin(kernel, axis).to(I64, False) for axis in range(3)]
    return _linear(ids, [kernel.grid("size", axis).to(I64, False) for axis in range(3)])


def lane(kernel: KernelBuilder) -> Expr:
    """The place in the subgroup."""
    return kernel.position("lane", kernel.settings.subgroup_size).to(I32)


def _subgroups(kernel: KernelBuilder, size: Callable[[KernelBuilder, int], Expr]) -> Expr:
    width = kernel.settings.subgroup_size
    return (size(kernel, 0) * size(kernel, 1) * size(kernel, 2) + (width - 1)).udiv(width)


def subgroup_id(kernel: KernelBuilder) -> Expr:
    return kernel.position("vector", -(-group_size(kernel) // kernel.settings.subgroup_size))


def _subgroup_size(kernel: KernelBuilder) -> Expr:
    """OpenCL counts the invocations that there are; Vulkan, the room for them."""
    width = kernel.number(kernel.id_type, kernel.settings.subgroup_size)
    if kernel.program.is_shader or group_size(kernel) % kernel.settings.subgroup_size == 0:
        return width
    return width.min(group_size(kernel) - subgroup_id(kernel) * width)


def ballot_type(kernel: KernelBuilder) -> Type:
    """An integer with a bit for each lane."""
    return integer(max(kernel.settings.subgroup_size, 64))


def lanes_where(kernel: KernelBuilder, test: str) -> Expr:
    """As bits: the lanes that are Eq, Ge, Gt, Le or Lt this one."""
    type = ballot_type(kernel)
    own = kernel.number(type, 1) << lane(kernel).to(type, False)
    bits = {"Eq": own, "Lt": own - 1, "Le": own + own - 1, "Ge": -own, "Gt": -(own + own)}[test]
    return bits & (1 << kernel.settings.subgroup_size) - 1


def ballot_words(bits: Expr) -> list[Expr]:
    return [(bits.lshr(at) if at < bits.width else bits.lift(0)).to(I32) for at in (0, 32, 64, 96)]


PER_AXIS: dict[str, Callable[[KernelBuilder, int], Expr]] = {
    "GlobalInvocationId": global_id,
    "LocalInvocationId": local_id,
    "WorkgroupId": group_id,
    "WorkgroupSize": local_size,
    "EnqueuedWorkgroupSize": enqueued_size,
    "GlobalOffset": _offset,
    "GlobalSize": lambda kernel, axis: kernel.grid("size", axis),
    "NumWorkgroups": lambda kernel, axis: kernel.grid("groups", axis),
}
BUILT_INS: dict[str, Callable[[KernelBuilder], Expr | list[Expr]]] = {
    "LocalInvocationIndex": local_index,
    "GlobalLinearId": _global_index,
    "WorkDim": lambda kernel: kernel.grid("work_dim"),
    "SubgroupSize": _subgroup_size,
    "SubgroupMaxSize": lambda kernel: kernel.number(I32, kernel.settings.subgroup_size),
    "SubgroupId": subgroup_id,
    "SubgroupLocalInvocationId": lane,
    "NumSubgroups": lambda kernel: _subgroups(kernel, local_size),
    "NumEnqueuedSubgroups": lambda kernel: _subgroups(kernel, enqueued_size),
    "DeviceIndex": lambda kernel: kernel.number(I32, 0),
}


def built_in(kernel: KernelBuilder, name: str, type: Type) -> list[Value]:
    found: Expr | list[Expr]
    if name in PER_AXIS:
        found = [PER_AXIS[name](kernel, axis) for axis in range(3)]
    elif name.startswith("Subgroup") and name.endswith("Mask"):
        bits = lanes_where(kernel, name.removeprefix("Subgroup").removesuffix("Mask"))
        found = ballot_words(bits) if type.lanes else bits
    elif name in BUILT_INS:
        found = BUILT_INS[name](kernel)
    else:
        raise UnsupportedError(f"the built-in variable {name} cannot be run")
    parts = [found] if isinstance(found, Expr) else found
    return [
        part.to(leaf, False).value for part, (_, leaf) in zip(parts, kernel.layout.leaves(type))
    ]
