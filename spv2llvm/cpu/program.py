"""An entry point as one function, with what is needed to call it: the same for every variant."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from functools import partial
from typing import NamedTuple

from spv2llvm.cpu import supported
from spv2llvm.cpu.abi import HEADER, Region
from spv2llvm.cpu.analysis import waiting
from spv2llvm.cpu.passes import convergence
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import Aggregate
from spv2llvm.ir.instructions import Alloca, Store
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import loop_form, ssa
from spv2llvm.ir.transforms.inline import inline_calls, used_globals
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Inst, Value, Variable, source_name
from spv2llvm.mapping import calls, entries
from spv2llvm.mapping.declarations import Decoration, first
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.opencl.from_opencl import Rewriter
from spv2llvm.mapping.storage import SPACE, is_shader, storage_class
from spv2llvm.reflection import Attribute, Binding, DType, Parameter, Reflection
from spv2llvm.spirv.grammar import table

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
    def __init__(
        self, reflection: Reflection, chosen: entries.EntryPoint, shared: Collection[Value]
    ) -> None:
        """The program-scope variables in `shared` are laid out alike for all who are given them."""
        self.reflection, module = reflection, reflection.module
        self.module, self.layout = module, DataLayout(module.data_layout)
        self.is_shader = is_shader(module.triple)
        self.function = function = chosen.function
        supported.check(reflection.decoder, chosen, used_globals([function]))
        inline_calls(function)
        self.calls = calls.Calls(module)
        Rewriter(module, self.calls).rewrite(function)
        Graph(function).prune()
        ssa.promote(function, ssa.promotable(function), constants.zero)
        self._share_tables()
        self.entry = self.reflection.entry_point(chosen)

        used = used_globals([function])
        self.variables = [
            each
            for each in module.variables
            if each in used or (each in shared and storage_class(each.addrspace) in DATA_CLASSES)
        ]
        self.callees = [each for each in module.functions if each in used and each is not function]
        # Whether anything that it computes could depend on the subgroup size.
        self.uses_subgroups = any("Subgroup" in name for name in self.built_ins) or any(
            map(convergence.is_subgroup_operation, function.each())
        )
        self.waits = False  # whether an invocation may wait in a loop for another one
        self._settle_loops()
        self.regions = [Region("", "buffer", size=0)]
        self.slots: dict[Hashable, Slot] = {}
        self.words = len(HEADER)
        self._lay_out()
        self.textures = self.slots_of("image", "sampler")

    def _settle_loops(self) -> None:
        """Decides which invocations run together, before LLVM can change the loops."""
        function = self.function
        had_tokens = any(inst.token for inst in function.each())
        loop_form.apply_tokens(function)
        if self.uses_subgroups and not had_tokens:
            is_meeting = partial(convergence.needs_everyone, is_shader=self.is_shader)
            convergence.separate_loops(function, is_meeting)
        blocks = waiting.waiting_blocks(function)
        self.waits = bool(blocks)
        if self.uses_subgroups:
            waiting.keep_releases_inside(blocks, self.calls)
            convergence.add_tokens(function)

    def _share_tables(self) -> None:
        """GLSL copies a constant array into a variable to index it. One copy serves all lanes."""
        users = ssa.users(self.function)

        def writers(pointer: Value) -> list[Inst]:
            found, pending = [], [pointer]
            while pending:
                for user in users.get(pending.pop(), ()):
                    if user.opcode is op.GEP:
                        pending.append(user)
                    elif user.opcode is not op.LOAD:
                        found.append(user)
            return found

        changes: dict[Value, Value] = {}
        for inst in self.function.each():
            if not isinstance(inst, Alloca) or inst.operands:
                continue
            stores = writers(inst)
            if len(stores) == 1 and isinstance(stores[0], Store) and stores[0].pointer is inst:
                value = stores[0].value
                if isinstance(value, Aggregate) and value.type is inst.allocated:
                    made = Variable(self.module, value.type, inst.name, SPACE["UniformConstant"])
                    made.initializer, made.global_constant = value, True
                    changes[inst] = changes[stores[0]] = made
        ssa.replace(self.function, changes)

    def built_in(self, variable: Value) -> str:
        number = first(self.reflection.decoder.decorations(variable), "BuiltIn")
        return calls.built_in_name(variable) if number is None else table("BuiltIn").name(number)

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
        if storage in DATA_CLASSES:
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

    @property
    def cooperates(self) -> bool:
        """Whether the invocations of a work-group have to run together."""
        if self.entry.stage not in ("Kernel", "GLCompute"):
            return False
        return (
            self.uses_subgroups
            or self.waits
            or any(map(convergence.is_collective, self.function.each()))
            or any(variable.addrspace == SPACE["Workgroup"] for variable in self.variables)
            or bool(self.slots_of("local"))
        )
