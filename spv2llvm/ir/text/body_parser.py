"""Parses the blocks and instructions of a function in LLVM's own printout.

Most lines differ from an earlier one only in their local names, their metadata or a last number. So
the names are cut out of the whole body at once, and the other two out of each line that is new.
What is left is parsed once, into a template, and what was cut out is put back as values.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from spv2llvm.errors import Error, located
from spv2llvm.ir.text import records
from spv2llvm.ir.text.line_parser import LineParser
from spv2llvm.ir.text.names import unquote
from spv2llvm.ir.text.syntax import Names
from spv2llvm.ir.text.templates import Template
from spv2llvm.ir.values import Block, Function, Inst, Value
from spv2llvm.lazy import Lazy

LABEL: Final = re.compile(r"\n\n([^:]+):[^\n]*")
LOCAL: Final = re.compile(r"%([^ ,()\]\n]++)")
# A number that ends a line, or the arguments of a call, with the text before and after it.
LAST_NUMBER: Final = re.compile(r"(.* )(-?\d[\w.+-]*)(\)(?: #\d+)?|)")
# In a line with one of these, such a number may be something other than an operand: an alignment,
# the index of a member, or a part of a type, of a constant expression or of metadata.
OTHER_NUMBERS: Final = re.compile(r", align |value |target\(| \(|metadata ")
MOST_SHARED: Final = 4096

_shared: dict[str, Template] = {}  # those that mention nothing of their module


def _filled(line: str, names: Sequence[object]) -> str:
    """The line with one of these names after each `%`."""
    return line.replace("%", "%%%s") % tuple(names)


class BodyParser:
    """Reads the bodies of one module's functions."""

    def __init__(self, names: Names) -> None:
        self.lines = LineParser(names)
        # By the line; or, if some of its names are types, by the line and those names.
        self.templates: dict[str | tuple[str, ...], Template] = {}
        self.templates[records.MARK] = Template(records.model(), 0, False, False)
        self.keeps_records = False  # whether debug records are read, or left out
        self.attachments = Lazy(names.attachments)
        self.type_places: dict[str, set[int]] = {}  # by the line: which of its names are types

    def parse(self, function: Function, text: str) -> None:
        local: dict[str, Value] = {argument.ref[1:]: argument for argument in function.args}
        if text.startswith("  "):
            text = f"{sum(not argument.name for argument in function.args)}:\n{text}"
        found: list[records.Found] = []
        if "#dbg" in text:
            text, found = records.cut_out(text, self.keeps_records)
        if "  switch i" in text:  # a switch is put on one line
            text = text.replace("\n    ", ", ").replace("\n  ]", "")
        _, *pieces = LABEL.split("\n\n" + text)
        labels, bodies = pieces[::2], pieces[1::2]
        function.blocks = [Block(function) for _ in labels]
        local.update(zip(labels, function.blocks))
        pieces = LOCAL.split("".join(bodies))
        lines, refs = "%".join(pieces[::2]).split("\n  ")[1:], pieces[1::2]
        try:
            insts = self._instructions(lines, refs, local)
        except Error as error:
            raise type(error)(f"in {function.ref}, {error}") from None
        if found:
            records.fill_in(insts, found, local, self.lines.names)
        end = 0
        for block, body in zip(function.blocks, bodies):
            block.instructions = insts[end : (end := end + body.count("\n"))]
        if not "".join(local).isdigit():
            for ref, value in local.items():
                if not ref.isdigit():
                    value.name = unquote(ref)

    def _instructions(
        self, lines: list[str], refs: list[str], local: dict[str, Value]
    ) -> list[Inst]:
        """All are made before any gets its operands, as a name may be used before it is defined."""
        templates: list[Template] = []
        insts: list[Inst] = []
        at = 0
        for line in lines:
            template = self.templates.get(line) or self._new(line, refs[at : at + line.count("%")])
            templates.append(template)
            inst: Inst = template.new(template.cls)
            insts.append(inst)
            if template.has_result:
                local[refs[at]] = inst
            at += template.names
        values, at = list(map(local.get, refs)), 0
        for inst, template in zip(insts, templates):
            template.fill(inst, values, at)
            at += template.names
        return insts

    def _new(self, line: str, refs: list[str]) -> Template:
        """The template of a line that is not known. `refs` are its local names."""
        try:
            return self._find(line, refs)
        except Error as error:
            shown = _filled(line, refs).partition(", !")[0]
            raise located(error, f"`{shown[:120]}`") from None

    def _find(self, line: str, refs: list[str]) -> Template:
        known = self.templates.get
        bare, _, metadata = line.partition(", !")
        if metadata:
            general = known(bare) or self._find(bare, refs)
            template = general.with_metadata(self.attachments["!" + metadata])
        elif (last := LAST_NUMBER.fullmatch(line)) and not OTHER_NUMBERS.search(line):
            bare = f"{last[1]}%{last[3]}"
            general = known(bare) or self._find(bare, [*refs, last[2]])
            template = general.with_number(last[2])
        else:
            template = _shared.get(line) or known(self._key(line, refs)) or self._parse(line, refs)
        if not template.has_type_names and "dbg !" not in metadata:  # a location seldom comes again
            self.templates[line] = template
        return template

    def _key(self, line: str, refs: list[str]) -> str | tuple[str, ...]:
        places = self.type_places.get(line)
        return (line, *[refs[at] for at in places]) if places else line

    def _parse(self, line: str, refs: list[str]) -> Template:
        model = self.lines.parse(_filled(line, range(len(refs))), refs)
        type_places = self.lines.type_places
        template = Template(model, len(refs), line[0] == "%", bool(type_places))
        if type_places:
            self.type_places[line] = type_places
            self.templates[self._key(line, refs)] = template
        elif len(_shared) < MOST_SHARED and len(line) < 200 and "@" not in line:
            _shared[line] = template
        return template
