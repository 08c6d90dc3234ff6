"""Writes a whole module: each function through the passes, and then what stands before them."""

from __future__ import annotations

from collections.abc import Iterable

from spv2llvm.errors import MISFITS, Error, InvalidModuleError, UnsupportedError, located
from spv2llvm.llvm.cfg import reverse_postorder
from spv2llvm.llvm.parser import Parser
from spv2llvm.llvm.types import HALF, VOID
from spv2llvm.llvm.values import Block, Function, Value, Variable, source_name
from spv2llvm.mapping import entries, storage
from spv2llvm.mapping.calls import Calls, built_in_name
from spv2llvm.mapping.entries import MODE, MODEL, EntryPoint
from spv2llvm.mapping.from_opencl import Rewriter
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import OP, table, version_word
from spv2llvm.spirv.module import Instruction, instruction, pack_string
from spv2llvm.spirv.operands import pack
from spv2llvm.writer import built_ins, handles, shaders, shares
from spv2llvm.writer.chains import Chains
from spv2llvm.writer.functions import FunctionCode
from spv2llvm.writer.legal import Types
from spv2llvm.writer.legalise import Legaliser
from spv2llvm.writer.output import Output
from spv2llvm.writer.requirements import CAPABILITY
from spv2llvm.writer.structure import Construct, Structurer
from spv2llvm.writer.symbols import Symbols, is_defined
from spv2llvm.writer.target import Target

SOURCE = table("SourceLanguage")
MISFIT = "there are types, operands or `spirv.` metadata that make no sense for SPIR-V"


class Writer:
    def __init__(self, text: str, target: Target) -> None:
        self.parser = Parser(text)
        self.module = module = self.parser.module
        if not module.data_layout:
            kernel = storage.KERNEL_TARGETS[storage.pointer_bits(module.triple)]
            module.data_layout = (
                storage.SHADER_TARGET if storage.is_shader(module.triple) else kernel
            )[1]
        self.out = out = Output(module, target)
        if not out.is_shader:
            handles.retype(module, self.parser.body)
        self.kinds, self.calls = Types(module), Calls(module)
        self.rewriter = Rewriter(module, self.calls)
        self.has_built_ins = any(map(built_in_name, module.globals.values()))
        self.legaliser = Legaliser(self.kinds, self.calls, out.needs)
        self.symbols = Symbols(out, self.kinds, self.parser.body)
        self.entries = entries.entry_points(module, out.decoder)
        self.entry_functions = {entry.function for entry in self.entries}
        self.symbols.has_fast_math_default = any(
            entry.mode("FPFastMathDefault") for entry in self.entries
        )
        self.variables = [
            each
            for each in module.variables
            if not each.name.startswith("llvm.") and each.section != "llvm.metadata"
        ]
        out.zero_is_generic = not out.is_shader and any(
            not each.addrspace and not built_in_name(each) for each in self.variables
        )
        self.bodies: dict[Function, list[int]] = {}
        self.unfused: set[Value] = set()

    def _prepare(self, function: Function) -> tuple[list[Block], dict[Block, Construct]]:
        """Runs the passes. Gives the blocks in order, and the constructs that they head."""
        if not self.out.is_shader:
            self.rewriter.rewrite(function)
            if self.has_built_ins:
                built_ins.load_whole(function, self.kinds.layout)
            return self.legaliser.run(function), {}
        self.legaliser.run(function)
        Chains(function, self.legaliser.b, self.out, self.symbols.pointee).run()
        constructs = Structurer(function).run()
        return reverse_postorder(function.blocks[0]), constructs

    def function(self, function: Function) -> None:
        try:
            self._function(function)
        except Error as error:
            where = f"in {function.ref}"
            is_located = str(error).startswith(where + ",")  # by the parser
            raise (error if is_located else located(error, where)) from None
        except MISFITS as error:
            raise InvalidModuleError(f"in {function.ref}: {MISFIT}") from error

    def _function(self, function: Function) -> None:
        out, symbols = self.out, self.symbols
        symbols.signature(function)
        self.parser.body(function)
        order, constructs = self._prepare(function) if function.blocks else ([], {})
        code = FunctionCode(symbols, function, constructs)
        code.body(order)
        self.bodies[function], symbols.references[function] = code.finish(), code.used
        if not code.fuses:
            self.unfused.add(function)
        out.name(symbols.function(function), source_name(function))
        if function not in self.entry_functions:
            symbols.link(symbols.function(function), function, bool(function.blocks))
        if order and not out.is_shader and HALF in out.decls and _has_half_values(function):
            out.needs.capability("Float16")
        function.free_body()

    def functions(self, jobs: int) -> None:
        """Those that can be reached from outside, and then what they use."""
        roots = [
            f
            for f in self.module.functions
            if f.is_defined and (f in self.entry_functions or not f.is_local)
        ]
        if self.out.is_shader:
            for function in self.parser.bodies:
                self.parser.body(function)
            shaders.inline_where_needed(roots, self.symbols)
        for decl in list(self.out.decoder.listed):
            self.out.declare(decl)
        kept = [
            each
            for each in self.variables
            if not each.is_local and (is_defined(each) or self.out.is_shader)
        ]
        kept += [
            each
            for entry in self.entries
            for each in entry.interface
            if isinstance(each, Variable) and not each.is_local
        ]
        for variable in kept:
            self.symbols.variable(variable)
        wave: list[Value] = [*roots, *kept]
        seen = set(wave)
        while wave:
            shares.write(self, [each for each in wave if isinstance(each, Function)], jobs)
            used = [each for value in wave for each in self.symbols.references[value]]
            wave = [each for each in dict.fromkeys(used) if each not in seen]
            seen.update(wave)

    def _reached(self, roots: Iterable[Value]) -> list[Value]:
        found = list(dict.fromkeys(roots))
        seen = set(found)
        for value in found:  # which grows meanwhile
            found += [each for each in self.symbols.references.get(value, ()) if each not in seen]
            seen.update(self.symbols.references.get(value, ()))
        return found

    def _modes(self, entry: EntryPoint, id: int, reached: list[Value]) -> None:
        out, modes = self.out, list(entry.modes)
        if (
            not out.is_shader
            and not self.unfused.isdisjoint(reached)
            and not self.symbols.has_fast_math_default
        ):
            modes.append((MODE["ContractionOff"],))
        is_sized = entry.mode("LocalSize") or entry.mode("LocalSizeId")
        if not (out.is_shader or is_sized) and out.spans_workgroup:
            raise UnsupportedError(
                f"a cooperative matrix of Workgroup scope needs {entry.function.ref} to have a "
                "required work-group size"
            )
        for mode in dict.fromkeys(modes):
            if mode[0] not in MODE.by_number:
                raise UnsupportedError(f"execution mode {mode[0]} is not in the SPIR-V grammar")
            operands = out.operands(["ExecutionMode"], mode)
            takes_ids = any(kind.startswith("Id") for kind, _ in operands)
            out.add(
                "modes", "ExecutionModeId" if takes_ids else "ExecutionMode", [id, *pack(operands)]
            )

    def _entry_id(self, entry: EntryPoint, called: set[Value]) -> int:
        function = entry.function
        if function.ftype.return_type is not VOID:
            raise UnsupportedError(f"the entry point {function.ref} returns a value")
        if function not in called:
            return self.symbols.function(function)
        code, id = FunctionCode(self.symbols, function, {}), self.out.new_id()
        code.wrapper(id)
        self.bodies[function] = self.bodies[function] + code.finish()
        return id

    def _memory_model(self) -> list[int]:
        out, stated = self.out, [node.plain for node in self.module.named("spirv.MemoryModel")]
        models, addressing = table("MemoryModel"), table("AddressingModel")
        if not out.is_shader:
            return [
                addressing[f"Physical{32 if self.kinds.layout.pointers[0] == 32 else 64}"],
                models["OpenCL"],
            ]
        by_address = table("StorageClass").by_name["PhysicalStorageBuffer"] in out.needs.entries
        return [
            addressing["PhysicalStorageBuffer64" if by_address else "Logical"],
            stated[0][1] if stated else models["GLSL450"],
        ]

    def _source(self) -> list[Instruction]:
        stated = [node.plain[:2] for node in self.module.named("spirv.Source")]
        versions = [node.plain for node in self.module.named("opencl.ocl.version")]
        if not stated and versions:
            stated = [[SOURCE["OpenCL_C"], versions[0][0] * 100_000 + versions[0][1] * 1000]]
        return [
            instruction(OP["Source"], each)
            for each in stated[:1]
            if len(each) == 2 and each[0] in SOURCE.by_number
        ]

    def finish(self) -> spirv.Module:
        out, symbols, needs = self.out, self.symbols, self.out.needs
        called = {each for used in symbols.references.values() for each in used}
        heads = []
        for entry in self.entries:
            id, reached = self._entry_id(entry, called), self._reached([entry.function])
            self._modes(entry, id, reached)
            out.operands(["ExecutionModel"], [MODEL[entry.model]])
            listed = [
                each
                for each in dict.fromkeys([*entry.interface, *reached])
                if isinstance(each, Variable) and each in symbols.ids
            ]
            heads.append(([MODEL[entry.model], id, *pack_string(entry.name)], listed))
        model = pack(out.operands(["AddressingModel", "MemoryModel"], self._memory_model()))
        needs.capability("Shader" if out.is_shader else "Kernel")
        if not self.entries:
            needs.capability("Linkage")
        order = sorted(self.bodies, key=lambda function: function.is_defined)
        code = [self.bodies[function] for function in order]
        version, capabilities, extensions = needs.resolve()
        lists_all = version >= version_word("1.4")
        first = [
            *(instruction(OP["Capability"], [CAPABILITY[name]]) for name in capabilities),
            *(instruction(OP["Extension"], pack_string(name)) for name in extensions),
            *out.sections["imports"],
            instruction(OP["MemoryModel"], model),
            *(
                instruction(
                    OP["EntryPoint"],
                    head
                    + [
                        symbols.ids[v]
                        for v in listed
                        if lists_all or symbols.storage(v) in ("Input", "Output")
                    ],
                )
                for head, listed in heads
            ),
        ]
        rest = [
            inst for name in ("names", "decorations", "declarations") for inst in out.sections[name]
        ]
        return spirv.Module(
            [
                *first,
                *out.sections["modes"],
                *out.sections["strings"],
                *self._source(),
                *rest,
                *code,
            ],
            out.bound,
            version,
        )


def _has_half_values(function: Function) -> bool:
    return any(each.type.scalar is HALF for each in (*function.args, *function.each()))


def write(text: str, target: Target, jobs: int = 1) -> bytes:
    """`text` is LLVM's own printout."""
    try:
        writer = Writer(text, target)
        writer.functions(jobs)
        return spirv.encode(writer.finish())
    except MISFITS as error:
        raise InvalidModuleError(f"in the module: {MISFIT}") from error
