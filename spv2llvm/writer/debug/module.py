"""Chooses a module's debug instruction set, and writes what stands outside its functions."""

from __future__ import annotations

import re

from spv2llvm.ir.debug import Described
from spv2llvm.ir.values import Function
from spv2llvm.mapping import debug_info
from spv2llvm.writer.debug import scopes
from spv2llvm.writer.debug.entities import Entities
from spv2llvm.writer.debug.functions import FunctionDebug
from spv2llvm.writer.debug.section import Section
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.units import Program

SETS = {
    "legacy": debug_info.LEGACY,
    "ocl-100": debug_info.OPENCL,
    "nonsemantic-shader-100": debug_info.SHADER_100,
    "nonsemantic-shader-200": debug_info.SHADER_200,
}
ARGUMENT = re.compile(r"\n!\d+ = !DILocalVariable\([^\n]*?\barg: (\d+)")


class ModuleDebug:
    """The debug information of a module that is being written."""

    def __init__(self, entities: Entities) -> None:
        self.entities = entities
        self.producer = entities.units[0].text("producer")

    def start(self, code: Code, function: Function) -> FunctionDebug | None:
        has_own = function.blocks and "dbg" in function.metadata
        return FunctionDebug(self.entities, code, function) if has_own else None

    def finish(self) -> None:
        """Once all functions and variables are written."""
        scopes.locate_globals(self.entities)
        self.entities.finish()
        if self.producer and not self.entities.is_200:
            self.entities.out.processes.append(debug_info.PRODUCER + self.producer)


def _choice(program: Program) -> str | None:
    target = program.out.target
    if target.debug_info or program.flavour.has_addresses:
        return SETS.get(target.debug_info or "ocl-100")
    return debug_info.SHADER_100 if target.allows("SPV_KHR_non_semantic_info") else None


def of_program(program: Program) -> ModuleDebug | None:
    """None if OpLine says all that is wanted, as for the line tables that the reader makes of it.

    It must be called before any id is given out.
    """
    units = [Described(node) for node in program.module.named("llvm.dbg.cu")]
    has_more = any(
        each.fields.get("emissionKind") == "FullDebug"
        or (each.fields.get("emissionKind") == "LineTablesOnly" and each.text("producer"))
        for each in units
    )
    if not has_more or not (name := _choice(program)):
        return None
    section = Section(program.out, debug_info.debug_set(name))
    if not section.set.is_opencl:
        section.reserve_numbers(max(map(int, ARGUMENT.findall(program.parser.text)), default=0))
    program.parser.body_parser.keeps_records = True
    return ModuleDebug(Entities(section, program.symbols, units))
