"""An entry point as one function, with what is needed to call it: the same for every variant."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from functools import cached_property
from typing import NamedTuple

from spv2llvm.cpu.abi import HEADER, SUBGROUP_SIZES, Region, Settings
from spv2llvm.cpu.analysis import waiting
from spv2llvm.cpu.analysis.cooperation import is_collective
from spv2llvm.cpu.forms.source import STRAY_CALL, SourceKernel
from spv2llvm.errors import LaunchError, UnsupportedError
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.types import FLOATS, Type
from spv2llvm.ir.values import Inst, Value, Variable, source_name
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.declarations import Decoration, first
from spv2llvm.mapping.entries import MODE, EntryPoint
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.storage import SPACE, storage_class
from spv2llvm.reflection import Attribute, Binding, DType, Parameter

STAGES = ("Kernel", "GLCompute", "Fragment", "Vertex")
DATA_CLASSES = ("CrossWorkgroup", "UniformConstant", "Generic", "Function")
REGION_KINDS = {"value": "launch", "local": "local"}  # by the kind of slot
REGION_KINDS |= dict.fromkeys(("buffer", "data", "input", "output"), "buffer")


def variable_label(variable: Variable) -> str:
    name = source_name(variable)
    return f"the variable {name!r}" if name else "a variable without a name"


def _named(label: str, name: str) -> str:
    return f"{label} ({name})" if name else label


def _end(memory: Memory) -> int:
    """Of its last scalar, without the padding that may follow."""
    if memory.element and memory.count:
        return (memory.count - 1) * memory.stride + _end(memory.element)
    return max((at + _end(part) for at, part in memory.members), default=memory.size)


def _floats_under(entry: EntryPoint, name: str) -> set[Type]:
    """The types that an execution mode names by their widths. No mode applies to a bfloat."""
    widths = [mode[1] for mode in entry.modes if mode[0] == MODE[name]]
    return {type for width, type in FLOATS.items() if width in widths}


Subject = Parameter | Binding | Attribute | Variable | None


class Slot(NamedTuple):
    """Something that the caller provides, and the words of the launch that it fills."""

    label: str  # for messages
    kind: str  # buffer, buffers, local, value, image, sampler, data, input or output
    word: int
    words: int
    region: int  # 0 if it has none
    about: Subject  # None for the mask of discarded pixels

    @property
    def parameter(self) -> Parameter:
        assert isinstance(self.about, Parameter)
        return self.about

    @property
    def binding(self) -> Binding:
        assert isinstance(self.about, Binding)
        return self.about

    @property
    def attribute(self) -> Attribute:
        """Of an input or an output."""
        assert isinstance(self.about, Attribute)
        return self.about

    @property
    def variable(self) -> Variable:
        """Of data."""
        assert isinstance(self.about, Variable)
        return self.about

    @property
    def dtype(self) -> DType:
        """Of a value, an input or an output."""
        assert isinstance(self.about, (Parameter, Binding, Attribute))
        assert self.about.dtype is not None
        return self.about.dtype

    @property
    def type(self) -> Type:
        """Of a parameter, or of one of a binding's descriptors."""
        return self.about._type if isinstance(self.about, Parameter) else self.binding._memory.type


class Program:
    """What a kernel in the form `reducible` uses, and where a launch puts each thing for it."""

    def __init__(self, source: SourceKernel, shared: Collection[Value]) -> None:
        """The program-scope variables in `shared` are laid out alike for all who are given them."""
        self.source, self.reflection = source, source.reflection
        self.module = module = source.module
        self.function = function = source.function
        self.layout, self.is_shader = DataLayout(module.data_layout), source.is_shader
        self.built_in, self.uses_subgroups = source.built_in, source.uses_subgroups
        self.entry = self.reflection.entry_point(source.entry)
        self.flushed, self.preserved, self.truncated = (
            _floats_under(source.entry, mode)
            for mode in ("DenormFlushToZero", "DenormPreserve", "RoundingModeRTZ")
        )
        self.has_float_controls = bool(self.flushed or self.truncated)

        used = used_globals([function])
        self.variables = [
            each
            for each in module.variables
            if each in used or (each in shared and storage_class(each.addrspace) in DATA_CLASSES)
        ]
        self.callees = [
            each
            for each in module.functions
            if each in used and each is not function and each.name != STRAY_CALL
        ]
        # Whether an invocation may wait for another in a loop, and no subgroup keeps them together.
        self.waits = not self.uses_subgroups and bool(waiting.waiting_blocks(function))
        self.regions = [Region("", "buffer", size=0)]
        self.slots: dict[Hashable, Slot] = {}
        self.words = len(HEADER)
        self._lay_out()
        self.textures = self.slots_of("image", "sampler")

    def subgroup_size(self, chosen: int | None) -> int:
        """The one that was chosen, or that the kernel requires, or else the usual one."""
        (required,) = self.entry.modes.get("SubgroupSize", [chosen])
        if chosen and chosen != required:
            raise LaunchError(f"the kernel requires a subgroup size of {required}, not {chosen}")
        if required not in (None, *SUBGROUP_SIZES):
            raise LaunchError(
                f"the kernel requires a subgroup size of {required}; "
                "only 4, 8, 16, 32, 64 and 128 can be run"
            )
        return required or (16 if self.entry.stage == "Fragment" else 32)

    def decorations(self, attribute: Attribute) -> list[Decoration]:
        """Its variable's, and its own if it is a member of a block."""
        decoder = self.reflection.decoder
        found = list(decoder.decorations(attribute._variable))
        if (decl := decoder.type_of(attribute._variable)) and decl.op == "TypeStruct":
            offsets = [at for at, _ in self.reflection.layouts.of(decl, False).members]
            found += decl.members.get(offsets.index(attribute._offset), [])
        return found

    def place(self, attribute: Attribute) -> tuple[int | None, int]:
        """Its location, and the index or the component that tells it from others there."""
        found = self.decorations(attribute)
        return attribute.location, first(found, "Index") or first(found, "Component", 0)

    def slots_of(self, *kinds: str) -> list[Slot]:
        return [slot for slot in self.slots.values() if slot.kind in kinds]

    def _add(
        self, key: Hashable, label: str, kind: str, about: Subject, size: int | None = None
    ) -> None:
        """`size` is given if it is the same in every launch."""
        words, region = 2, 0  # an address and a size
        if kind == "value":
            words = -(-(size or 0) // 8)
        elif kind in ("image", "sampler"):
            words = 0
        if kind in REGION_KINDS:
            region = len(self.regions)
            self.regions.append(Region(label, REGION_KINDS[kind], self.words, size))
        self.slots[key] = Slot(label, kind, self.words, words, region, about)
        self.words += words

    def _lay_out(self) -> None:
        """The binder fills the slots in this order."""
        for index, parameter in enumerate(self.entry.arguments):
            label = _named(f"argument {index}", parameter.name)
            self._add_parameter(self.function.args[index], parameter, label)
        for binding in self.entry.bindings:
            self._add_binding(binding)
        if block := self.entry.push_constants:
            self._add(block._variable, "the push constants", "value", block, _end(block._memory))
        for variable in self.variables:
            if variable not in self.slots and not self.built_in(variable):
                self._add_variable(variable)
        if self.entry.stage in ("Fragment", "Vertex"):
            for attribute in self.entry.inputs:
                if attribute._variable in self.variables and not attribute.built_in:
                    self._add_attribute("input", attribute)
            for attribute in self.entry.outputs:
                self._add_attribute("output", attribute)
        if self.entry.stage == "Fragment":
            self._add("discarded", "the mask of discarded pixels", "output", None)

    def _add_variable(self, variable: Variable) -> None:
        label, storage = variable_label(variable), storage_class(variable.addrspace)
        if storage in DATA_CLASSES or (storage == "Private" and variable.global_constant):
            if not variable.initializer:
                raise UnsupportedError(f"{label} is declared, and defined nowhere")
            self._add(variable, label, "data", variable, self.layout.size(variable.value_type))
        elif storage not in ("Private", "Workgroup", "Input", "Output"):
            raise UnsupportedError(f"{label} has the storage class {storage}, which cannot be run")

    def _add_attribute(self, kind: str, attribute: Attribute) -> None:
        label = _named(f"{kind} {attribute.built_in or attribute.location}", attribute.name)
        self._add((attribute._variable, attribute._offset), label, kind, attribute)

    def _add_parameter(self, argument: Value, parameter: Parameter, label: str) -> None:
        if parameter.kind in ("buffer", "local", "image", "sampler"):
            self._add(argument, label, parameter.kind, parameter)
        elif parameter._type.kind == "pointer":  # a private one, for which an array serves as well
            self._add(argument, label, "buffer", parameter)
        elif parameter.dtype is not None:
            self._add(argument, label, "value", parameter, parameter.dtype.itemsize)
        else:
            raise UnsupportedError(f"{label} has the type {parameter.type}, which cannot be passed")

    def _add_binding(self, binding: Binding) -> None:
        label = _named(f"binding ({binding.set}, {binding.binding})", binding.name)
        kind = binding.kind.split()[-1]
        if kind not in ("buffer", "image", "sampler"):
            raise UnsupportedError(f"{label} is of the kind '{binding.kind}', which cannot be run")
        is_array = kind == "buffer" and binding.count is not None
        self._add(binding._variable, label, "buffers" if is_array else kind, binding)

    @property
    def built_ins(self) -> set[str]:
        return {self.built_in(variable) for variable in self.variables} - {""}

    def settings(self, bounds: str, subgroup_size: int) -> Settings:
        """The checker follows one work-group at a time, even where none has to run together."""
        checks = self.source.checks
        bounds = "noted" if checks and bounds != "robust" else bounds
        cooperates = self.cooperates or (bool(checks) and self.has_groups)
        return Settings(bounds, subgroup_size, self.uses_subgroups, cooperates, checks)

    @property
    def has_groups(self) -> bool:
        return self.entry.stage in ("Kernel", "GLCompute")

    @cached_property
    def first_copy(self) -> Inst | None:
        """Of its asynchronous copies."""
        return next((i for i in self.function.each() if name_of(i) == "GroupAsyncCopy"), None)

    @property
    def cooperates(self) -> bool:
        """Whether the invocations of a work-group have to run together."""
        return self.has_groups and (
            self.uses_subgroups
            or self.waits
            or any(map(is_collective, self.function.each()))
            or any(variable.addrspace == SPACE["Workgroup"] for variable in self.variables)
            or bool(self.slots_of("local"))
        )
