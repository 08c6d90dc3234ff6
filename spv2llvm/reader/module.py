"""Reads a whole module: its declarations, then its entry points, then each function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from spv2llvm.errors import (
    Error,
    InvalidModuleError,
    LaunchError,
    UnsupportedError,
    located,
)
from spv2llvm.ir import constants, op
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.values import Function, Module, Value
from spv2llvm.lazy import Lazy
from spv2llvm.mapping import entries, storage
from spv2llvm.mapping.debug_info import is_debug_set
from spv2llvm.mapping.declarations import RELAXED, first
from spv2llvm.mapping.entries import MODE, MODEL, EntryPoint
from spv2llvm.mapping.opcodes import FLOAT_BINARY
from spv2llvm.reader import declarations, floats, functions, loops, variables, volatility
from spv2llvm.reader.annotations import NOTES, Reference, check_references, operands_of, resolved
from spv2llvm.reader.checks import POINTER, check_result, require, wrong_type
from spv2llvm.reader.context import HANDLERS, Body, Handler, ModuleContext, undefined
from spv2llvm.reader.ops import (  # noqa: F401 (importing a family registers its handlers)
    arithmetic,
    atomics,
    composites,
    control,
    conversions,
    extended,
    generic,
)
from spv2llvm.reader.options import Options
from spv2llvm.reader.sections import FunctionSource, Sections
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import DECORATION, OP, table
from spv2llvm.spirv.module import Instruction, unpack_string
from spv2llvm.spirv.operands import known

if TYPE_CHECKING:
    from spv2llvm.reader.debug.functions import ModuleDebug

DECORATE_ID = OP["DecorateId"]
WORKGROUP_SIZE = table("BuiltIn")["WorkgroupSize"]
# Decorations of results that the handlers have turned into flags, names or attributes.
CONSUMED = {
    DECORATION[name]
    for name in (
        "NoSignedWrap", "NoUnsignedWrap", "NoContraction", "FPFastMathMode", "FPRoundingMode",
        "SaturatedConversion", "Alignment", "NonUniform", "AliasedPointer", "RestrictPointer",
        "SaturatedToLargestFloat8NormalConversionEXT", "CooperativeMatrixTransposeEXT",
    )
}  # fmt: skip
TAKE_FLAGS = {*FLOAT_BINARY.values(), op.FNEG, op.CALL}


def _handler(first_word: int) -> tuple[Handler, bool]:
    """The handler for an instruction, and whether the instruction has a result type."""
    return HANDLERS.get(first_word & 0xFFFF, generic.read), known(first_word & 0xFFFF).has_type


class Reader:
    """Translates one module. `functions` does the work, and `module` is the result."""

    def __init__(self, source: spirv.Module, options: Options) -> None:
        self.sections = Sections(source)
        self.module = Module(*self._target())
        self.context = ModuleContext(source, self.module, options)
        self.sources: dict[Function, FunctionSource] = {}
        self.loops: dict[Function, loops.Loops] = {}
        self.callers: dict[int, list[EntryPoint]] = {}  # the entry points that reach each function
        self.annotated: set[int] = set()  # the ids that have a name or a decoration
        self.handlers = Lazy(_handler)
        self.mode_operands = Lazy(partial(operands_of, "ExecutionMode"))  # by their words
        self.debug: ModuleDebug | None = None
        self.has_debug_info = False  # whether more than its lines is being read
        self.current: Instruction = (0,)  # which an error will name

    def _target(self) -> tuple[str, str]:
        addressing, model = self.sections.memory_model
        if table("MemoryModel").name(model) != "OpenCL":
            return storage.SHADER_TARGET
        return storage.KERNEL_TARGETS[
            32 if addressing == table("AddressingModel")["Physical32"] else 64
        ]

    @contextmanager
    def _locating(self) -> Iterator[None]:
        """Makes each refusal name the current instruction."""
        try:
            yield
        except LaunchError:
            raise
        except Error as error:
            raise located(error, self.context.source.locate(self.current)) from None

    def declare(self) -> None:
        """Reads everything but the bodies of functions."""
        context, modes = self.context, self.sections.modes.values()
        context.has_own_environment = any(map(floats.changes_environment, modes))
        for inst in self.sections.head:
            self.current = inst
            self._read_global(inst)
        self._resolve_decorations()
        self._finish_constants()
        context.non_uniform = self.sections.non_uniform(context.decorations)
        volatile = volatility.reached(context, self.sections, "Volatile")
        context.only_coherent = volatility.reached(context, self.sections, "Coherent") - volatile
        context.volatile = volatile | context.only_coherent
        variables.hide_overlaid(context)
        stated = {node.plain[0] for node in self.module.named("spirv.Capability")}
        context.has_float_controls = table("Capability")["FloatControls2"] in stated
        self.annotated = context.names.keys() | context.decorations.keys()
        self._declare_functions()

    def _read_global(self, inst: Instruction) -> None:
        if handler := NOTES.get(inst[0] & 0xFFFF):
            handler(self.context, inst)
        elif (name := known(inst[0] & 0xFFFF).name) == "ConstantFunctionPointerINTEL":
            self._function_pointer(inst)
        elif name.endswith(("INTEL", "ARM", "ALTERA")):
            raise UnsupportedError("it has no translation")
        else:
            raise InvalidModuleError("it cannot stand outside a function")

    def _resolve_decorations(self) -> None:
        """A decoration may name an id that is defined after the type which it decorates."""
        context = self.context
        for inst in self.sections.head:
            if (inst[0] & 0xFFFF) == DECORATE_ID:
                self.current = inst
                check_references(context, inst)
        decorated = context.decorations.keys() | context.member_decorations.keys()
        for id in context.decls.keys() & decorated:
            if context.decls[id].is_type:
                declarations.annotate(context, id)

    def _finish_constants(self) -> None:
        context = self.context
        # As in Vulkan, an id that the module lacks is no error: an optimiser may have deleted it.
        names = [key for key in context.options.spec_constants if not isinstance(key, Integral)]
        unknown = [name for name in names if name not in context.specialised]
        if unknown:
            raise LaunchError(f"the module has no spec constant {unknown[0]!r}")
        for id, decl in context.decls.items():
            if decl.decorations and first(decl.decorations, "BuiltIn") == WORKGROUP_SIZE:
                context.encoder.index(decl)  # it overrides LocalSize
            if decl.decorations and variables.linkage_of(decl.decorations)[0]:
                variables.export_constant(context, id)

    def _declare_function(self, source: FunctionSource) -> None:
        context, self.current = self.context, source.head
        if source.id in context.values:
            return
        function = functions.declare(context, self.sections, source, None)
        context.values[source.id], context.type_ids[source.id] = function, source.head[4]
        if source.has_body:
            self.sources[function] = source
        elif function.linkage:
            raise InvalidModuleError("it has no body, and is not imported")

    def _function_pointer(self, inst: Instruction) -> None:
        """Its function is declared now, as the initialiser of a vtable may follow."""
        context, (_, type_id, id, function) = self.context, inst
        self._declare_function(self.sections.functions.get(function) or undefined(function))
        if not POINTER.holds(context.types[type_id]):
            raise wrong_type("its result", context.types[type_id], POINTER)
        b = declarations.ConstantBuilder(self.module)
        context.values[id] = b.cast(
            op.ADDRSPACECAST, context.values[function], context.types[type_id]
        )
        context.type_ids[id] = type_id

    def _declare_functions(self) -> None:
        """Entry points come first, so that they get their own names."""
        context, sections = self.context, self.sections
        kernel_arguments = functions.KernelArguments(context)
        sources = dict(sections.functions)
        wanted = [
            inst for inst in sections.entries if unpack_string(inst[3:])[0] == context.options.entry
        ]
        if wanted:
            wanted += [
                inst
                for inst in sections.entries
                if inst not in wanted and sections.is_initialiser(inst[2])
            ]
            pointed_at = [source.id for source in self.sources.values()]
            needed = sections.reachable([*pointed_at, *(inst[2] for inst in wanted)])
            sources = {id: source for id, source in sources.items() if id in needed}
        for inst in wanted or sections.entries:
            self.current = inst
            _, model, id = inst[:3]
            name, length = unpack_string(inst[3:])
            source = sections.functions.get(id) or undefined(id)
            if model not in MODEL.by_number:
                raise UnsupportedError(f"execution model {model} is not in the SPIR-V grammar")
            if not source.has_body or (model == MODEL["Kernel"]) == context.is_shader:
                raise InvalidModuleError("its function has no body, or its memory model is another")
            inner = sections.wrapped(source)
            if inner and variables.linkage_of(context.decorations.get(inner.id, ()))[0] == name:
                source = inner  # llvm-spirv wraps each kernel around an export of the same name
            function = functions.declare(context, sections, source, name)
            self.sources[function] = source
            if sections.call_counts[id] == 0:
                sources.pop(id, None)
                sources.pop(source.id, None)
            if not context.is_shader:
                kernel_arguments.describe(function, source.parameters)
            interface = [context.values.get(each) or undefined(each) for each in inst[3 + length :]]
            entry = EntryPoint(
                name, MODEL.by_number[model].name, function, interface, self._modes(id)
            )
            entries.record(entry, context.encoder)
            for reached in sections.reachable([source.id]):
                self.callers.setdefault(reached, []).append(entry)
            context.guards_divisions |= entry.mode("ArithmeticPoisonKHR") is not None
        for source in sources.values():
            self._declare_function(source)

    def _modes(self, function: int) -> list[entries.Mode]:
        found = []
        for inst in self.sections.modes.get(function, ()):
            self.current = inst
            number, *operands = self.mode_operands[tuple(inst[2:])]
            if number not in MODE.by_number:
                raise UnsupportedError(f"execution mode {number} is not in the SPIR-V grammar")
            operands = [self._mode_operand(each) for each in operands]
            if number == MODE["FPFastMathDefault"]:
                require(isinstance(operands[0], Value), "its first operand is not a type")
            plain = MODE.by_name.get(MODE.name(number).removesuffix("Id"))
            if plain and all(isinstance(each, int) for each in operands):
                number = plain.number
            found.append((number, *operands))
        return found

    def _mode_operand(self, operand: Any) -> Any:
        """A type becomes a poison value of that type, and a known constant a number."""
        if not isinstance(operand, Reference):
            return operand
        decl = self.context.decls[operand]
        if decl.is_type:
            return constants.Poison(self.context.types[operand])
        return decl if decl.known is None else decl.known

    def define(self, function: Function) -> None:
        """Reads a function's body."""
        context, source = self.context, self.sources[function]
        controls = floats.Controls(
            self.callers.get(source.id, ()), context.is_shader or context.has_float_controls
        )
        b = Builder(self.module)
        if controls.has_own_environment(context.decorations.get(source.id, ())):
            b = floats.CallingBuilder(self.module, context.calls)
        b.function = function
        r = Body(context, b, function, controls)
        r.debug = self.debug.start(source, b) if self.debug else None
        for argument, (_, type_id, id) in zip(function.args, source.parameters):
            r.values[id], r.type_ids[id] = argument, type_id
        self._read_body(r, source.body)
        for phi, self.current in r.phis:
            control.finish_phi(r, phi, self.current)
        self.current = source.head
        if not function.blocks or not function.blocks[-1].is_terminated:
            raise InvalidModuleError("its last block has no end")
        if len(r.blocks) > len(function.blocks):
            undefined(next(id for id, block in r.blocks.items() if not block.instructions))
        function.blocks[0].instructions[:0] = r.prologue
        if r.debug:
            r.debug.finish(r)
        else:
            context.lines.finish(function)
        self.loops[function] = r.loops
        if r.loops:
            loops.mark_unrolling(function, r.loops)
        r.close()
        source.module.release(source.start, source.end)

    def _read_body(self, r: Body, body: Sequence[Instruction]) -> None:
        values, types, type_ids, handlers = r.values, r.types, r.type_ids, self.handlers
        annotated, inst = self.annotated, self.current
        try:
            for inst in body:
                handler, has_type = handlers[inst[0]]
                value = handler(r, inst)
                if has_type and value is not None:
                    id, type_id = inst[2], inst[1]
                    if value.type is not types[type_id]:
                        check_result(types[type_id], value.type)
                    values[id], type_ids[id] = value, type_id
                    if id in annotated and r.b.out[-1:] == [value]:
                        self._annotate(value, id)
        finally:
            self.current = inst

    def _annotate(self, value: Value, id: int) -> None:
        """Gives a new instruction the name and the decorations of its id."""
        context = self.context
        value.name = value.name or context.name(id)
        kept = [each for each in context.decorations.get(id, ()) if each[0] not in CONSUMED]
        if RELAXED in kept and value.opcode is not op.ALLOCA:
            # LLVM keeps one instruction's metadata when it merges two, but only the flags of both.
            if value.opcode in TAKE_FLAGS and value.type.scalar.kind == "float":
                value.flags += ("afn",)
            else:
                kept.remove(RELAXED)
        if kept:
            value.set_metadata(
                "spirv.Decorations", context.encoder.decorations(resolved(context, kept))
            )

    def functions(self) -> Iterator[Function]:
        """Reads the module, and gives each defined function as soon as it is final."""
        context, options = self.context, self.context.options
        has_last_step = (
            context.is_shader or options.target_env != "SPV-IR" or options.built_ins_as_calls
        )
        with self._locating():
            self.declare()
        if options.keeps_aux_data:
            from spv2llvm.reader import aux_data

            aux_data.restore(context)
        if options.has_debug_info and any(map(is_debug_set, context.sets.values())):
            from spv2llvm.reader.debug.functions import of_module

            self.has_debug_info = True
            self.debug = of_module(context)
        with self._locating():
            for function in self.sources:
                self.define(function)
                if not has_last_step:
                    yield function
        if self.debug:
            self.debug.nodes.finish()
        with self._locating():
            if context.is_shader:
                loops.mark_convergence(context.calls, self.loops)
                variables.keep_alive(context)
            elif has_last_step:
                from spv2llvm.mapping.opencl import to_opencl

                to_opencl.rewrite(self.module, options.target_env)
        if has_last_step:
            yield from self.sources


def read(source: spirv.Module, options: Options) -> Module:
    reader = Reader(source, options)
    for _ in reader.functions():
        pass
    return reader.module
