"""Entry points and their execution modes, as metadata."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from spv2llvm.ir import types
from spv2llvm.ir.values import Function, Module, Node, Value
from spv2llvm.mapping import metadata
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
    """An OpEntryPoint with its execution modes. `model` is the name of its execution model."""

    name: str
    model: str
    function: Function
    interface: Sequence[Value]
    modes: list[Mode]

    def mode(self, name: str) -> Sequence[Any] | None:
        number = MODE[name]
        for mode in self.modes:
            if mode[0] == number:
                return mode[1:]
        return None


def record(entry: EntryPoint, encoder: Encoder) -> None:
    """Adds it to the metadata. A kernel is not listed, as its calling convention marks it."""
    module, function = encoder.module, entry.function
    if entry.model != "Kernel":
        node = module.node(MODEL[entry.model], function, entry.name, tuple(entry.interface))
        module.extend_named(ENTRY_POINTS, node)
    for mode in entry.modes:
        module.extend_named(MODES, encoder.tuple([function, *mode]))
        names = [name for name, same in KERNEL_MODES.items() if MODE[same] == mode[0]]
        if entry.model == "Kernel" and names:
            function.set_metadata(names[0], module.node(*mode[1:]))


def _type_hint(node: Node) -> int:
    """VecTypeHint's operand: the number of lanes, above the number of the scalar type."""
    example = node.operands[0] if node.operands else None
    if not isinstance(example, Value) or example.type.scalar not in HINT_TYPES:
        raise metadata.malformed(node, "vec_type_hint names no numeric type")
    return (example.type.lanes << 16) | HINT_TYPES.index(example.type.scalar)


def _kernel_modes(function: Function) -> list[Mode]:
    """The execution modes that stand for a kernel's OpenCL C attributes."""
    found: list[Mode] = []
    for key, node in function.metadata.items():
        if key == "vec_type_hint":
            found.append((MODE["VecTypeHint"], _type_hint(node)))
        elif key in KERNEL_MODES:
            metadata.check(node, ["IdRef"], node.plain)
            if isinstance(node.plain[0], int):
                count = 1 if KERNEL_MODES[key] == "SubgroupSize" else 3
                found.append((MODE[KERNEL_MODES[key]], *[*node.plain, 1, 1][:count]))
                metadata.check(node, ["ExecutionMode"], found[-1])
    return found


def entry_points(module: Module, decoder: Decoder) -> list[EntryPoint]:
    """The shaders that the metadata lists, and then the kernels."""
    modes: dict[Value, list[Mode]] = {}
    for node in module.named(MODES):
        row = decoder.tuple(node)
        metadata.check(node, ["ExecutionMode"], row[1:])
        modes.setdefault(row[0], []).append(row[1:])
    found = []
    for node in module.named(ENTRY_POINTS):
        row = tuple(node.plain)
        # The function is null once the optimiser has deleted it, so it is not checked.
        metadata.check(node, ["ExecutionModel", "LiteralString"], row[:1] + row[2:])
        model, function, name, *rest = row
        if isinstance(function, Function) and model != MODEL["Kernel"]:
            if model not in MODEL.by_number:
                raise metadata.malformed(node, f"{model} is not an execution model")
            listed = rest[0].operands if rest and isinstance(rest[0], Node) else []
            interface = [variable for variable in listed if variable]
            if not all(isinstance(each, Value) and each.is_constant for each in interface):
                raise metadata.malformed(node, "its interface lists what is not a variable")
            own = modes.get(function, [])
            found.append(EntryPoint(name, MODEL.name(model), function, interface, own))
    for function in module.functions:
        if function.calling_convention == "spir_kernel" and function.is_defined:
            own = list(dict.fromkeys(modes.get(function, []) + _kernel_modes(function)))
            found.append(EntryPoint(function.name, "Kernel", function, [], own))
    return found
