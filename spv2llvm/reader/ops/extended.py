"""Extended instruction sets, and source locations."""

from __future__ import annotations

import re
from collections.abc import Sequence

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.debug import Location
from spv2llvm.ir.values import Value
from spv2llvm.mapping.calls import SETS
from spv2llvm.mapping.declarations import has
from spv2llvm.reader.checks import MATRIX, require
from spv2llvm.reader.context import Body, reads, undefined
from spv2llvm.reader.ops import generic
from spv2llvm.reader.ops.matrices import determinant_or_inverse
from spv2llvm.reader.ops.memory import Access, memory_at
from spv2llvm.spirv.grammar import SHADER_DEBUG_SET, table
from spv2llvm.spirv.module import Instruction
from spv2llvm.spirv.operands import check_count

WITHOUT_MEANING = re.compile(r"NonSemantic\.|DebugInfo$|OpenCL\.DebugInfo\.|SPIRV\.debug$")
ON_MATRICES, WITH_OUTPUT = ("glsl_Determinant", "glsl_MatrixInverse"), ("glsl_Modf", "glsl_Frexp")
EXPANDED = ON_MATRICES + WITH_OUTPUT  # all others become calls of their own names


def _locate(r: Body, file: str, line: int, column: int) -> None:
    if r.debug:
        r.debug.move(Location(file, line, column))
    else:
        r.b.location = r.context.lines.attachment(r.b.function, Location(file, line, column))


@reads("Line")
def line(r: Body, inst: Instruction) -> None:
    _, file, number, column = inst
    _locate(r, r.context.strings.get(file, ""), number, column)


@reads("NoLine")
def no_line(r: Body, inst: Instruction) -> None:
    r.b.location = {}
    if r.debug:
        r.debug.move(None)


def _debug_line(r: Body, operands: Sequence[int]) -> None:
    context, r.b.location = r.context, {}
    if len(operands) != 5:
        return
    source, start, _, column, _ = operands
    # The first operand of a DebugSource, or the string that llvm-spirv 19 puts in its place.
    file = context.debug.get(source, ())[5:6] or (source,)
    if file[0] in context.strings and {start, column} <= context.decls.keys():
        place = context.decls[start].known or 0, context.decls[column].known or 0
        _locate(r, context.strings[file[0]], *place)


def _debug(r: Body, inst: Instruction) -> None:
    """Uses the debug instructions that give a location. One that makes no sense is ignored."""
    _, _, id, _, number, *operands = inst
    name, context = table(SHADER_DEBUG_SET).name(number), r.context
    context.debug[id] = inst
    if name == "DebugNoLine":
        r.b.location = {}
    elif name == "DebugLine":
        _debug_line(r, operands)


@reads("ExtInst", "ExtInstWithForwardRefsKHR")
def extended(r: Body, inst: Instruction) -> Value | None:
    (_, type_id, id, set_id, number), operands = inst[:5], inst[5:]
    if id in r.decorations and has(r.decorations[id], "FPRoundingMode"):
        raise UnsupportedError("FPRoundingMode on an extended instruction has no translation")
    # Maths calls are common, and going by the grammar for each is slow.
    if callee := r.context.extended.get((type_id, set_id, number)):
        arguments = [r.values[each] for each in operands]
        if tuple([each.type for each in arguments]) == callee.ftype.fields:
            return r.b.call(callee, arguments, r.flags(id, r.types[type_id]))
    imported = r.context.sets.get(set_id) or undefined(set_id)
    if imported not in SETS:
        if not WITHOUT_MEANING.match(imported):
            raise UnsupportedError(f"the instruction set {imported!r} is not in the SPIR-V grammar")
        if r.debug and set_id in r.debug.entities.sets:
            r.context.debug[id] = inst
            r.debug.read(inst)
        elif imported.startswith(SHADER_DEBUG_SET):
            _debug(r, inst)
        return None
    entry = table(imported).by_number.get(number)
    if not entry:
        raise UnsupportedError(f"{imported} has no instruction {number}")
    name, type = f"{SETS[imported]}_{entry.name}", r.types[type_id]
    if name in EXPANDED:
        check_count(entry.operands, len(operands))
    if name in ON_MATRICES:
        matrix = r.value(operands[0], MATRIX)
        require(matrix.type.count == matrix.type.element.lanes, "its matrix is not square")
        flags = r.flags(id, matrix.type.element)
        return determinant_or_inverse(r.b, matrix, flags, name != "glsl_Determinant")
    if name in WITH_OUTPUT:
        return _with_output(r, name, *operands)
    made = generic.call(r, name, type, id, entry.operands, operands)
    on_numbers = all(each.type.scalar.width for each in made.operands)
    if type.scalar.kind == "float" and on_numbers and entry.operands == ["IdRef"] * len(operands):
        r.context.extended[type_id, set_id, number] = made.callee
    return made


def _with_output(r: Body, name: str, operand: int, pointer: int) -> Value:
    """Calls the form that returns a struct, so that LLVM can keep the output in a register."""
    x = r.values[operand]
    memory = memory_at(r, pointer, r.type_of(operand))
    pair = r.context.calls.call(r.b, name + "Struct", types.struct([x.type, memory.type]), [x])
    Access(r, (), pointer).store(r.b.extract(pair, 1), r.values[pointer], memory)
    return r.b.extract(pair, 0)
