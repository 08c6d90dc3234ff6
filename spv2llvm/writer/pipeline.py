"""Writes a whole module: runs its flavour's passes, and emits each function that is needed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

from spv2llvm.errors import Error, located
from spv2llvm.ir.passes import Pass, PassManager
from spv2llvm.ir.text.parser import Parser
from spv2llvm.ir.values import Function, Value, Variable, source_name
from spv2llvm.mapping import linkage, storage
from spv2llvm.mapping.calls import built_in_name
from spv2llvm.mapping.opencl import leftovers
from spv2llvm.spirv import module as spirv
from spv2llvm.writer import header, shares
from spv2llvm.writer.emit import aux_data
from spv2llvm.writer.emit.functions import FunctionEmitter
from spv2llvm.writer.kernel import pipeline as kernel
from spv2llvm.writer.target import Target
from spv2llvm.writer.units import Pipeline, Program, Unit

if TYPE_CHECKING:
    from spv2llvm.writer.debug.module import ModuleDebug

GLOBAL_TO_ZERO = re.compile(r"= addrspacecast ptr addrspace\(1\) \S+ to ptr(?! addr)")


def _pipeline(triple: str) -> Pipeline:
    """The shader flavour is large, so it is imported only when it is needed."""
    if not storage.is_shader(triple):
        return kernel.PIPELINE
    from spv2llvm.writer.shader import pipeline as shader

    return shader.PIPELINE


def _debug_info(program: Program) -> ModuleDebug | None:
    if not program.module.named("llvm.dbg.cu"):
        return None
    from spv2llvm.writer.debug.module import of_program

    return of_program(program)


def load(text: str, target: Target) -> tuple[Program, Pipeline]:
    """`text` is LLVM's own printout."""
    parser = Parser(leftovers.mended(text))
    module = parser.module
    module.data_layout = module.data_layout or storage.usual_layout(module.triple)
    pipeline = _pipeline(module.triple)
    return Program(parser, target, pipeline.flavour, pipeline.emitters), pipeline


def in_function(error: Error, function: Function) -> Error:
    """The same refusal, saying where, unless the parser has already done so."""
    where = f"in {function.ref}"
    return error if str(error).startswith(where + ",") else located(error, where)


class Writer:
    """Emits the functions and variables of a program that has been through its module passes."""

    def __init__(
        self, program: Program, passes: Sequence[Pass[Unit]], debug: ModuleDebug | None
    ) -> None:
        self.program, self.passes, self.debug = program, passes, debug
        self.manager = PassManager[Unit]()
        self.entry_functions = {entry.function for entry in program.entries}

    def function(self, function: Function) -> None:
        try:
            self._function(function)
        except Error as error:
            raise in_function(error, function) from None

    def _function(self, function: Function) -> None:
        program, symbols = self.program, self.program.symbols
        symbols.signature(function)  # while its parameters still have their own types
        program.parser.body(function)
        unit = Unit(program, function)
        if function.blocks:
            self.manager.run(self.passes, unit)
        code = program.new_code()
        FunctionEmitter(code, function, unit.constructs, unit.controls).body(
            self.debug.start(code, function) if self.debug else None
        )
        program.out.bodies[function], symbols.references[function] = code.finish(), code.used
        if not code.fuses:
            symbols.unfused.add(function)
        program.out.name(symbols.function(function), source_name(function))
        if function not in self.entry_functions:
            symbols.link(symbols.function(function), function, bool(function.blocks))
        if function.blocks:
            code.end(function)
        function.free_body()

    def _exported(self, variables: Sequence[Variable]) -> list[Variable]:
        """Those that are written even if no function uses them."""
        symbols = self.program.symbols
        interfaces = [each for entry in self.program.entries for each in entry.interface]
        return [
            *(
                each
                for each in variables
                if not each.is_local and symbols.is_kept(each) and not linkage.is_discardable(each)
            ),
            *(each for each in variables if each in self.program.kept and each.initializer),
            *symbols.aliases,
            *(each for each in interfaces if isinstance(each, Variable) and not each.is_local),
        ]

    def run(self, jobs: int) -> None:
        """Emits what can be reached from outside, and then what that uses."""
        program, out, symbols = self.program, self.program.out, self.program.symbols
        variables = [
            each
            for each in program.module.variables
            if not each.name.startswith("llvm.") and each.section != "llvm.metadata"
        ]
        has_one_entry = (
            len(program.entries) == 1
        )  # as after `--entry`, which spares a large module the search
        out.zero_is_generic = program.flavour.has_addresses and (
            any(not each.addrspace and not built_in_name(each) for each in variables)
            or (has_one_entry and bool(GLOBAL_TO_ZERO.search(program.parser.text)))
        )
        symbols.has_fast_math_default = any(e.mode("FPFastMathDefault") for e in program.entries)
        for decl in list(out.decoder.listed):
            out.declare(decl)
        exported = self._exported(variables)
        for variable in exported:
            symbols.variable(variable)
        wave: list[Value] = [*program.roots(), *exported]
        seen = set(wave)
        while wave:
            functions = [each for each in wave if isinstance(each, Function)]
            shares.write(program, self.function, functions, jobs)
            used = [each for value in wave for each in symbols.references[value]]
            wave = [each for each in dict.fromkeys(used) if each not in seen]
            seen.update(wave)


def write(text: str, target: Target, jobs: int = 1) -> bytes:
    """`text` is LLVM's own printout."""
    program, pipeline = load(text, target)
    debug = _debug_info(program)
    PassManager[Program]().run(pipeline.module_passes, program)
    # Functions share their debug instructions, so one process has to write them all.
    Writer(program, pipeline.function_passes, debug).run(1 if debug else jobs)
    if debug:
        debug.finish()
    out = program.out
    if target.keeps_aux_data:
        aux_data.write(program.symbols)
    version, pieces = header.write(program)
    for name in ("decorations", "declarations"):
        pieces.append([*chain.from_iterable(out.sections[name])])
    for function in sorted(out.bodies, key=lambda function: function.is_defined):
        pieces.append(out.bodies[function])
    pieces += out.sections["notes"]  # which name functions
    return spirv.encode(spirv.Module(pieces, out.bound, version))
