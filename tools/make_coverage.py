"""Makes docs/coverage.md from the tables of the reader, the writer and the JIT."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spv2llvm.cpu import library
from spv2llvm.cpu.matrices import instructions  # noqa: F401 (it adds to the library's functions)
from spv2llvm.cpu.passes.expand_matrices import EXPANDERS
from spv2llvm.mapping import calls, opcodes
from spv2llvm.reader import declarations
from spv2llvm.reader import module as reader
from spv2llvm.reader.annotations import no_meaning
from spv2llvm.reader.ops import conversions, extended, generic
from spv2llvm.reader.ops.control import hint
from spv2llvm.reader.sections import STRUCTURE
from spv2llvm.spirv.grammar import OP, Entry, table
from spv2llvm.writer.emit import arithmetic as writer

PAGE = Path(__file__).resolve().parent.parent / "docs/coverage.md"
INTRODUCTION = """\
# Coverage

Which SPIR-V instructions are read, written and run. `tools/make_coverage.py` makes this page from
the tables in the code, and a test fails if it is out of date.

| Column | Value | Meaning |
| --- | --- | --- |
| Read as | IR | LLVM instructions or intrinsics. On an opaque type it is a call instead. |
| | call | A call to `__spirv_<Name>`, as [the LLVM form](llvm-form.md#calls) defines it. |
| | declaration | A type, a constant, a global or metadata. |
| | hint | Accepted and left out, as no result depends on it. |
| | no | `UnsupportedError`, with the instruction's name. |
| Written | yes | The writer has a rule that gives the same instruction back. |
| | from IR | The writer translates what the reader made, perhaps as other instructions. |
| Run | yes | The JIT runs it in kernels and in compute, vertex and fragment shaders. |
| | no | `spv2llvm.jit` raises `UnsupportedError`. |

An instruction that runs may still be refused for its operands, such as an array whose length is
known only at run time.
"""
FAMILIES = {"@exclude": "Intel and Altera", "Reserved": "Other extensions"}
ONE_TO_ONE = {*writer.INTEGER.values(), *writer.FLOAT.values(), *writer.LOGICAL.values()}
ONE_TO_ONE |= {*writer.CONVERSIONS.values(), *opcodes.ATOMICS, *opcodes.WITH_OVERFLOW}
ONE_TO_ONE |= {*writer.LOGICAL_COMPARES.values()}
ONE_TO_ONE |= {name for names in writer.COMPARES.values() for name in names.values()}


class Row(NamedTuple):
    read: str
    written: str
    run: str


def _call(name: str) -> Row:
    return Row("call", "yes", "yes" if name in library.FUNCTIONS or name in EXPANDERS else "no")


def _instruction(entry: Entry) -> Row:
    handler, note = reader.HANDLERS.get(entry.number), reader.NOTES.get(entry.number)
    if handler is hint or (note is no_meaning and not handler):
        return Row("hint", "", "")
    if note is declarations.as_call or handler is conversions.quantize:
        return _call(entry.name)
    if handler and entry.family not in ("Constant-Creation", "Debug"):
        return Row("IR", "yes" if entry.name in ONE_TO_ONE else "from IR", "yes")
    if note or entry.number in STRUCTURE:
        return Row("declaration", "", "")
    return _call(entry.name) if entry.number in generic.CALLS else Row("no", "", "")


def sections() -> dict[str, dict[str, Row]]:
    found: dict[str, dict[str, Row]] = {}
    for _, entry in sorted(OP.by_number.items()):
        family = FAMILIES.get(entry.family, entry.family.replace("_", " "))
        found.setdefault(family, {})[f"Op{entry.name}"] = _instruction(entry)
    for imported, prefix in calls.SETS.items():
        names = [entry.name for _, entry in sorted(table(imported).by_number.items())]
        found[imported] = {
            name: Row("IR", "from IR", "yes")
            if f"{prefix}_{name}" in extended.EXPANDED
            else _call(f"{prefix}_{name}")
            for name in names
        }
    return found


def lines() -> Iterator[str]:
    found = sections()
    yield INTRODUCTION
    yield "## Totals\n\n| Family | Instructions | Not read | Read, and not run |"
    yield "| --- | ---: | ---: | ---: |"
    for family, rows in found.items():
        unread = sum(row.read == "no" for row in rows.values())
        idle = sum(row.run == "no" for row in rows.values())
        yield f"| {family} | {len(rows)} | {unread} | {idle} |"
    for family, rows in found.items():
        yield f"\n## {family}\n\n| Read as | Written | Run | Instructions |\n|{' --- |' * 4}"
        for row in dict.fromkeys(rows.values()):
            names = ", ".join(name for name in rows if rows[name] == row)
            yield f"| {' | '.join(row)} | {names} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page would change")
    text = "\n".join(lines()) + "\n"
    if not parser.parse_args().check:
        PAGE.write_text(text)
    elif text != PAGE.read_text():
        sys.exit(f"{PAGE.name} is out of date; run tools/make_coverage.py")
