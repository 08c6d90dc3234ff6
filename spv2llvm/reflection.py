"""What a module expects of its caller, read from the LLVM form."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Argument, Function, Module, Value, Variable, source_name
from spv2llvm.mapping import entries, metadata
from spv2llvm.mapping.declarations import Decl, Decoder, first, has
from spv2llvm.mapping.mangling import c_name
from spv2llvm.mapping.memory import Layouts, Memory
from spv2llvm.mapping.opencl.argument_info import stated
from spv2llvm.mapping.storage import is_shader, storage_class
from spv2llvm.mapping.types import ValueTypes, element_count
from spv2llvm.spirv.grammar import table

DType = np.dtype[Any]
LARGEST_DTYPE, MOST_DIMENSIONS = (1 << 31) - 1, 32  # NumPy's limits
ARGUMENT_KINDS = {  # by a pointer's storage class, or the name of a target type
    "CrossWorkgroup": "buffer", "UniformConstant": "buffer", "Generic": "buffer",
    "Workgroup": "local", "spirv.Image": "image", "spirv.Sampler": "sampler",
}  # fmt: skip
SCALAR_SPEC_CONSTANTS = ("SpecConstant", "SpecConstantTrue", "SpecConstantFalse")
RESOURCE_KINDS = {
    "TypeImage": "image", "TypeSampledImage": "sampled image", "TypeSampler": "sampler",
    "TypeAccelerationStructureKHR": "acceleration structure",
}  # fmt: skip


@dataclass(frozen=True)
class Parameter:
    """An argument of an OpenCL kernel."""

    name: str
    kind: str  # buffer, local, value, image, sampler or other
    type: str  # as OpenCL C spells it
    dtype: DType | None  # of a value
    _type: Type = field(repr=False, compare=False)


@dataclass(frozen=True)
class Binding:
    """A shader's resource, or its block of push constants."""

    set: int | None
    binding: int | None
    name: str
    kind: str  # storage buffer, uniform buffer, push constants, image, sampled image, sampler, ...
    count: int | None  # the length of an array of descriptors: 0 if it is unsized
    # A block's layout. If its only member is an unsized array, this is one element's worth, so
    # `np.zeros(n, dtype)` has n. After other members such an array is empty here; see `sized`.
    dtype: DType | None
    _variable: Variable = field(repr=False, compare=False)
    _memory: Memory = field(repr=False, compare=False)  # of one descriptor

    def sized(self, length: int) -> DType:
        """The block's layout, with this many elements in its unsized array."""
        return _dtype_of(self._memory, length)


@dataclass(frozen=True)
class Attribute:
    """An input or an output of a shader stage."""

    name: str
    location: int | None
    built_in: str | None
    dtype: DType | None
    _variable: Variable = field(repr=False, compare=False)
    _memory: Memory = field(repr=False, compare=False)
    _offset: int = field(repr=False, compare=False)  # within the variable, for a member of a block


@dataclass(frozen=True)
class SpecConstant:
    """A constant whose value may be given when the module is translated or compiled."""

    id: int
    name: str
    dtype: DType
    default: Any


@dataclass(frozen=True)
class EntryPoint:
    """A kernel or a shader, with everything that a launch of it takes and gives."""

    name: str
    stage: str  # SPIR-V's execution model, such as Kernel, GLCompute or Fragment
    local_size: tuple[int, ...] | None
    modes: dict[str, list[Any]]
    arguments: list[Parameter]
    bindings: list[Binding]
    push_constants: Binding | None
    inputs: list[Attribute]
    outputs: list[Attribute]
    # For each axis of `local_size`: the ids of the spec constants on which it depends.
    local_size_ids: tuple[tuple[int, ...], ...]
    _function: Function = field(repr=False, compare=False)


@dataclass(frozen=True)
class Info:
    """The interface of a whole module."""

    entry_points: list[EntryPoint]
    bindings: list[Binding]  # of the whole module, push constants included
    spec_constants: list[SpecConstant]
    capabilities: list[str]
    extensions: list[str]


def _scalar_dtype(type: Type, signed: bool = True) -> DType:
    if type.width == 1:
        return np.dtype(bool)
    if type.width not in (8, 16, 32, 64) or type is types.BFLOAT:
        return np.dtype(f"V{(type.width + 7) // 8}")
    integer = "i" if signed else "u"
    return np.dtype(f"{'f' if type.kind == 'float' else integer}{type.width // 8}")


def members(dtype: DType) -> list[tuple[str, int, DType]]:
    """Of a record: each one's name, offset and type."""
    return [(name, field[1], field[0]) for name, field in (dtype.fields or {}).items()]


def _check_size(size: int) -> None:
    if size > LARGEST_DTYPE:
        raise UnsupportedError(f"NumPy has no dtype of {size} bytes or elements")


def _array(element: DType, *shape: int) -> DType:
    shape += element.shape
    if len(shape) > MOST_DIMENSIONS:
        raise UnsupportedError(f"NumPy has no dtype of {len(shape)} dimensions")
    _check_size(max(element.base.itemsize, 1) * math.prod(length or 1 for length in shape))
    return np.dtype((element.base, shape))


def _record(names: Iterable[str], parts: Sequence[tuple[int, DType]], size: int) -> DType:
    unique: list[str] = []
    for index, name in enumerate(names):
        while not name or name in unique:
            name = f"{name}_{index}"
        unique.append(name)
    offsets, formats = [offset for offset, _ in parts], [dtype for _, dtype in parts]
    size = max([size, *(offset + dtype.itemsize for offset, dtype in zip(offsets, formats))])
    _check_size(size)
    return np.dtype({"names": unique, "formats": formats, "offsets": offsets, "itemsize": size})


def _dtype_of(memory: Memory, length: int = 0) -> DType:
    """The dtype with the same bytes. `length` is that of an unsized array.

    A matrix is [column, row], or [row, column] if it is row-major. Padding after a vector shows as
    further components. Any other padded element becomes a record with the one field `value`.
    """
    decl, element = memory.decl, memory.element
    if decl.op == "TypeStruct":
        names = [decl.member_names.get(index, "") for index in range(len(memory.members))]
        parts = [(at, _dtype_of(part, length)) for at, part in memory.members]
        return _record(names, parts, memory.size)
    if not element:
        return _scalar_dtype(memory.type, decl.is_signed) if memory.type.width else np.dtype("u8")
    count, stride = memory.count or length, memory.stride
    if element.element and element.decl.op == "TypeVector":
        scalar = _dtype_of(element.element)
        if element.stride != scalar.itemsize:
            count, stride = element.count, element.stride
        return _array(scalar, count, stride // scalar.itemsize)
    inner = _dtype_of(element)
    if inner.names is not None and inner.itemsize < stride:
        inner = _record(inner.names, [(at, dtype) for _, at, dtype in members(inner)], stride)
    elif inner.itemsize != stride:
        inner = _record(["value"], [(0, inner)], stride)
    return _array(inner, count)


def _block_dtype(memory: Memory) -> DType:
    dtype = _dtype_of(memory)
    if [(at, part.decl.op) for at, part in memory.members] != [(0, "TypeRuntimeArray")]:
        return dtype
    ((_, array),) = memory.members
    one = _dtype_of(array, 1)
    return _record(dtype.names or (), [(0, np.dtype((one.base, one.shape[1:])))], 0)


def _value_dtype(type: Type, layout: DataLayout, signed: bool) -> DType:
    if type.kind == "struct":
        parts = [
            (layout.offset(type, at), _value_dtype(f, layout, True))
            for at, f in enumerate(type.fields)
        ]
        return _record([f"f{at}" for at in range(type.size)], parts, layout.size(type))
    if type.size or type.kind == "array":
        inner = _value_dtype(type.element, layout, signed)
        return _array(inner, layout.size(type) // max(inner.itemsize, 1))
    return _scalar_dtype(type if type.width else types.integer(layout.bits(type)), signed)


def _resource_kind(decl: Decl, storage: str) -> str:
    if decl.op != "TypeStruct":
        return RESOURCE_KINDS.get(decl.op, "other")
    if storage == "PushConstant":
        return "push constants"
    is_uniform = storage == "Uniform" and not has(decl.decorations, "BufferBlock")
    return "uniform buffer" if is_uniform else "storage buffer"


class Reflection:
    """Reads the interface from a module's globals and metadata."""

    def __init__(self, module: Module) -> None:
        self.module, self.decoder = module, Decoder(module)
        self.layouts = Layouts(ValueTypes(Module(module.triple, module.data_layout), lambda _: 0))
        found = map(self._binding, module.variables if is_shader(module.triple) else ())
        self.bindings = {binding._variable: binding for binding in found if binding}

    def _binding(self, variable: Variable) -> Binding | None:
        decl, decorations = self.decoder.type_of(variable), self.decoder.decorations(variable)
        storage = storage_class(variable.addrspace)
        if not decl or not (has(decorations, "Binding") or storage == "PushConstant"):
            return None
        lengths = []
        while decl.is_array:
            lengths.append(element_count(decl) or 0)
            decl = decl.element
        memory, count = self.layouts.stored(decl, storage), math.prod(lengths) if lengths else None
        has_dtype = decl.op == "TypeStruct" and memory.size <= LARGEST_DTYPE
        dtype = _block_dtype(memory) if has_dtype else None
        number = first(decorations, "Binding")
        group = first(decorations, "DescriptorSet", None if number is None else 0)
        name, kind = source_name(variable) or decl.name, _resource_kind(decl, storage)
        return Binding(group, number, name, kind, count, dtype, variable, memory)

    def _parameter(self, function: Function, index: int, argument: Argument) -> Parameter:
        type, dtype = argument.by_value or argument.type, None
        if type.kind == "pointer":
            kind = ARGUMENT_KINDS.get(storage_class(type.addrspace), "other")
        elif type.kind == "target":
            kind = ARGUMENT_KINDS.get(type.name, "other")
        else:
            signed = not stated(function, "base_type", index).startswith("u")
            kind, dtype = "value", _value_dtype(type, self.layouts.data, signed)
        spelled = stated(function, "type", index) or (
            "void*" if type.kind == "pointer" else c_name(type)
        )
        return Parameter(
            stated(function, "name", index) or argument.name, kind, spelled, dtype, type
        )

    def _attributes(self, variable: Variable) -> list[Attribute]:
        decl, decorations = self.decoder.type_of(variable), self.decoder.decorations(variable)
        if not decl:
            return []
        memory, location = self.layouts.of(decl, False), first(decorations, "Location")
        rows = [(source_name(variable), decorations, 0, memory)]
        if decl.op == "TypeStruct":
            rows = [
                (decl.member_names.get(at, ""), decl.members.get(at, []), offset, part)
                for at, (offset, part) in enumerate(memory.members)
            ]
        found = []
        for name, own, offset, part in rows:
            location, number = first(own, "Location", location), first(own, "BuiltIn")
            built_in = None if number is None else table("BuiltIn").name(number)
            place = None if built_in else location
            found.append(Attribute(name, place, built_in, _dtype_of(part), variable, part, offset))
            location = None if location is None else location + _locations(part)
        return found

    def entry_point(self, entry: entries.EntryPoint) -> EntryPoint:
        function = entry.function
        arguments = [self._parameter(function, *pair) for pair in enumerate(function.args)]
        used = used_globals([function]) if self.bindings else set()
        bindings = [binding for variable, binding in self.bindings.items() if variable in used]
        stage: dict[str, list[Attribute]] = {"Input": [], "Output": []}
        for variable in entry.interface:
            if isinstance(variable, Variable) and storage_class(variable.addrspace) in stage:
                stage[storage_class(variable.addrspace)] += self._attributes(variable)
        modes = {
            entries.MODE.name(mode[0]): [_default(each) for each in mode[1:]]
            for mode in entry.modes
        }
        axes = entry.mode("LocalSize") or entry.mode("LocalSizeId") or ()
        size = [_default(each) for each in axes]
        for decl in self.decoder.listed:
            if has(decl.decorations, "BuiltIn") and entry.model not in ("Vertex", "Fragment"):
                axes, size = decl.operands[1:], _default(decl)
        if not isinstance(size, list | None):
            raise InvalidModuleError("the constant that is WorkgroupSize is not a vector")
        return EntryPoint(
            entry.name, entry.model, tuple(size) if size else None, modes, arguments,
            [binding for binding in bindings if binding.kind != "push constants"],
            next((binding for binding in bindings if binding.kind == "push constants"), None),
            stage["Input"], stage["Output"], tuple(map(_spec_ids, axes)), function,
        )  # fmt: skip

    def entry_points(self) -> list[entries.EntryPoint]:
        return entries.entry_points(self.module, self.decoder)

    def spec_constants(self) -> list[SpecConstant]:
        found = []
        for decl in self.decoder.listed:
            number = first(decl.decorations, "SpecId")
            if number is not None and decl.op in SCALAR_SPEC_CONSTANTS:
                type, *_ = decl.operands
                dtype = _scalar_dtype(self.layouts.values.of(type), type.is_signed)
                data = _default(decl).to_bytes(max(dtype.itemsize, 8), "little")
                default = np.frombuffer(data, dtype, 1).item()
                found.append(SpecConstant(number, decl.name, dtype, default))
        return found

    def info(self) -> Info:
        capabilities = metadata.rows(self.module, "spirv.Capability", ["Capability"])
        extensions = metadata.rows(self.module, "spirv.Extension", ["LiteralString"])
        return Info(
            [self.entry_point(entry) for entry in self.entry_points()],
            list(self.bindings.values()),
            self.spec_constants(),
            [table("Capability").name(row[0]) for row in capabilities],
            [row[0] for row in extensions],
        )


def _locations(memory: Memory) -> int:
    """How many locations an input or an output takes."""
    if memory.decl.op == "TypeVector" or not (memory.element or memory.members):
        return 2 if memory.size > 16 else 1
    return sum(_locations(part) for _, part in memory.parts())


def _default(operand: Any) -> Any:
    """What a mode's operand is unless it is specialised; None if that takes computing."""
    if isinstance(operand, Value):
        return operand.type.text
    if not isinstance(operand, Decl):
        return operand
    if operand.op.endswith("Composite"):
        return [_default(part) for part in operand.operands[1:]]
    return Decl(operand.op.removeprefix("Spec"), *operand.operands).known


def _spec_ids(operand: Any) -> tuple[int, ...]:
    """Of the spec constants that it is computed from."""
    parts = [operand] if isinstance(operand, Decl) else []
    for part in parts:  # which grows meanwhile
        parts += [each for each in part.parts if each.is_open and each not in parts]
    found = [first(each.decorations, "SpecId") for each in parts]
    return tuple(sorted(each for each in found if each is not None))


def describe(module: Module) -> Info:
    return Reflection(module).info()
