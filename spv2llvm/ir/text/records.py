"""Parses the debug records in a function's body, whose lines are unlike those of instructions."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from spv2llvm.compiled import blank
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import types
from spv2llvm.ir.instructions import DebugRecord
from spv2llvm.ir.text.line_parser import split
from spv2llvm.ir.text.syntax import Cursor, Names
from spv2llvm.ir.values import Inst, Value

RECORD = re.compile(
    r"\n    #dbg_(declare|value|assign)\((.*?), (!\d+), (!DIExpression\([^)]*\)), .*"
)
ANY_RECORD = re.compile(r"\n    #dbg.*")
MARK = "#dbg"  # the line that stands for a record until it is filled in
Found = re.Match[str]


def model() -> DebugRecord:
    """One with nothing filled in."""
    made = blank(DebugRecord)
    made.type, made.operands = types.VOID, []
    return made


def cut_out(text: str, keeps: bool) -> tuple[str, list[Found]]:
    """The text with a mark for each record that is kept. Those of labels never are."""
    found = list(RECORD.finditer(text)) if keeps else []
    return ANY_RECORD.sub("", RECORD.sub(f"\n  {MARK}", text) if found else text), found


def _value(text: str, local: Mapping[str, Value], names: Names) -> Value | None:
    """None if there is none, or if the variable is computed from several."""
    values = split(text[11:-1]) if text.startswith("!DIArgList(") else [text]
    if len(values) != 1 or values[0][:1] in "!":
        return None
    if (ref := values[0].rpartition(" ")[2]).startswith("%"):
        return local.get(ref[1:])
    with suppress(UnsupportedError):  # a type or a constant that no instruction could have
        return Cursor(values[0], names).typed()
    return None


def fill_in(
    insts: Sequence[Inst], found: Sequence[Found], local: Mapping[str, Value], names: Names
) -> None:
    nodes = names.module.metadata
    for record, line in zip([inst for inst in insts if isinstance(inst, DebugRecord)], found):
        kind, value, variable, record.expression = line.groups()
        record.is_address, record.variable = kind == "declare", nodes[int(variable[1:])]
        record.value = _value(value, local, names)
        record.metadata = {"dbg": nodes[int(line[0].rpartition("!")[2][:-1])]}
