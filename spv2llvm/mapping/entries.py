"""Entry points and their execution modes, as metadata."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from spv2llvm.ir import types
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Module, Node, Value
from spv2llvm.mapping.declarations import Decoder, Encoder
from spv2llvm.spirv.grammar import table

MODE, MODEL = table("ExecutionMode"), table("ExecutionModel")
ENTRY_POINTS, MODES = "spirv.EntryPoint", "spirv.ExecutionMode"
# OpenCL C's attributes, which are metadata on the kernel.
KERNEL_MODES = {
    "reqd_work_group_size": "LocalSize",
    "work_group_size_hint": "LocalSizeHint",
    "intel_reqd_sub_group_size": "SubgroupSize",
    "reqd_sub_group_size": "SubgroupSize",
}
HINT_TYPES = (types.I8, types.I16, types.I32, types.I64, types.HALF, types.FLOAT, types.DOUBLE)

Mode = tuple[Any, ...]  # its number, then words, declarations, or a poison value for a type


class EntryPoint(NamedTuple):
    name: str
    model: str
    function: Function
    interface: Sequence[Value]
    modes: list[Mode]

    def mode(self, name: str) -> Sequence[Any] | None:
        return next((mode[1:] for mode in self.modes if mode[0] == MODE[name]), None)


def record(entry: EntryPoint, encoder: Encoder) -> None:
    module, function = encoder.module, entry.function
    if entry.model != "Kernel":
        node = module.node(MODEL[entry.model], function, entry.name, tuple(entry.interface))
        module.extend_named(ENTRY_POINTS, node)
    for mode in entry.modes:
        module.extend_named(MODES, encoder.tuple([function, *mode]))
        names = [name for name, same in KERNEL_MODES.items() if MODE[same] == mode[0]]
        if entry.model == "Kernel" and names:
            function.set_metadata(names[0], module.node(*mode[1:]))


def _type_hint(type: Type) -> int:
    return type.lanes << 16 | HINT_TYPES.index(type.scalar)


def entry_points(module: Module, decoder: Decoder) -> list[EntryPoint]:
    modes: dict[Value, list[Mode]] = {}
    for node in module.named(MODES):
        function, *mode = decoder.tuple(node)
        modes.setdefault(function, []).append(tuple(mode))
    found = []
    for node in module.named(ENTRY_POINTS):
        model, function, name, *rest = node.plain
        if isinstance(function, Function) and model != MODEL["Kernel"]:
            listed = rest[0].operands if rest and isinstance(rest[0], Node) else []
            interface = [variable for variable in listed if variable]
            found.append(
                EntryPoint(name, MODEL.name(model), function, interface, modes.get(function, []))
            )
    for function in module.functions:
        if function.calling_convention == "spir_kernel" and function.is_defined:
            own = modes.get(function, [])
            for key, node in function.metadata.items():
                if key in KERNEL_MODES and isinstance(node.plain[0], int):
                    count = 1 if KERNEL_MODES[key] == "SubgroupSize" else 3
                    own.append((MODE[KERNEL_MODES[key]], *[*node.plain, 1, 1][:count]))
                elif key == "vec_type_hint":
                    own.append((MODE["VecTypeHint"], _type_hint(node.operands[0].type)))
            found.append(
                EntryPoint(function.name, "Kernel", function, [], list(dict.fromkeys(own)))
            )
    return found
