"""OpenCL's built-in variables, from Vulkan's."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Load
from spv2llvm.ir.transforms.rewriting import rewrite
from spv2llvm.ir.types import I32, I64
from spv2llvm.ir.values import Inst, Value
from spv2llvm.mapping.calls import built_in_name
from spv2llvm.mapping.linkage import uncast
from spv2llvm.vulkan.kernel import Kernel
from spv2llvm.writer.kernel.built_ins import load_whole

# Those that mean the same, each with its lanes.
SAME = {
    "GlobalInvocationId": 3, "LocalInvocationId": 3, "WorkgroupId": 3, "NumWorkgroups": 3,
    "LocalInvocationIndex": 0, "SubgroupId": 0, "NumSubgroups": 0, "SubgroupLocalInvocationId": 0,
    **{f"Subgroup{test}Mask": 4 for test in ("Eq", "Ge", "Gt", "Le", "Lt")},
}  # fmt: skip


def _global_size(kernel: Kernel) -> list[Expr]:
    return [
        count * size
        for count, size in zip(kernel.built_in("NumWorkgroups", 3), kernel.local_size())
    ]


def _global_index(kernel: Kernel) -> list[Expr]:
    x, y, z = (each.to(I64, False) for each in kernel.built_in("GlobalInvocationId", 3))
    width, height, _ = (each.to(I64, False) for each in _global_size(kernel))
    return [(((z * height) + y) * width) + x]


def subgroup_size(kernel: Kernel) -> list[Expr]:
    """OpenCL counts the invocations that there are, and Vulkan the room for them."""
    (room,), (number,) = kernel.built_in("SubgroupSize"), kernel.built_in("SubgroupId")
    return [room.call("umin", kernel.group_size() - (number * room))]


COMPUTED: dict[str, Callable[[Kernel], list[Expr]]] = {
    "WorkgroupSize": Kernel.local_size,
    "EnqueuedWorkgroupSize": Kernel.local_size,
    "GlobalSize": _global_size,
    "GlobalLinearId": _global_index,
    "GlobalOffset": lambda kernel: [kernel.number(I32, 0)] * 3,
    "WorkDim": lambda kernel: [kernel.number(I32, 3)],
    "SubgroupSize": subgroup_size,
    "SubgroupMaxSize": lambda kernel: kernel.built_in("SubgroupSize"),
    "NumEnqueuedSubgroups": lambda kernel: kernel.built_in("NumSubgroups"),
}


def lower(kernel: Kernel) -> None:
    def rule(inst: Inst) -> Value:
        name = built_in_name(uncast(inst.operands[0])) if isinstance(inst, Load) else ""
        if not name:
            return inst
        if name not in SAME and name not in COMPUTED:
            raise UnsupportedError(f"a compute shader has no built-in variable {name}")
        lanes = kernel.built_in(name, SAME[name]) if name in SAME else COMPUTED[name](kernel)
        if len(lanes) < inst.type.leaves:
            raise UnsupportedError(f"the built-in variable {name} is read as {inst.type}")
        leaves = kernel.layout.leaves(inst.type)
        scalars = [lane.to(type, False).value for lane, (_, type) in zip(lanes, leaves)]
        return kernel.assembled(inst.type, scalars)

    load_whole(kernel.function, kernel.layout)
    rewrite(kernel.function, kernel.b, rule)
