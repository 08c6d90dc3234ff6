"""The blocks and instructions of a function, from LLVM's own printout.

Most lines differ from an earlier one only in their local names. So the names are cut out of the
whole body at once, what is left of a line is parsed only when it is new, and the names are put back
as values.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from spv2llvm.errors import Error, located
from spv2llvm.ir.text.line_parser import LineParser, Placeholder
from spv2llvm.ir.text.names import unquote
from spv2llvm.ir.text.syntax import Names
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Block, Flags, Function, Inst, Node, Phi, Terminator, Value
from spv2llvm.lazy import Lazy

LABEL = re.compile(r"\n\n([^:]+):[^\n]*")
LOCAL = re.compile(r"%([^ ,()\]\n]++)")
DEBUG_RECORD = re.compile(r"\n    #dbg[^\n]*")
MOST_SHARED = 4096

Picker = Callable[[list[Any]], Sequence[Any]]


class Template(NamedTuple):
    """An instruction without its local names.

    A picker takes from the values of those names, which are followed by the `constants`.
    """

    cls: type[Inst]
    names: int  # how many
    has_result: bool  # which has the first name
    constants: list[Value]
    operands: Picker
    type: Type
    flags: Flags
    fields: tuple[tuple[str, object], ...]  # those of its class, by name
    link: Callable[[Inst, list[Any]], None] | None  # sets any blocks or token that it names
    metadata: dict[str, Node]


Row = tuple[Any, ...]  # a `Template` as a plain tuple, which is quicker to take apart
_shared: dict[str, Row] = {}  # those that mention nothing of their module
SET_APART = ("type", "operands", "flags", "token", "sources", "targets")


def _picker(places: list[int]) -> Picker:
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _places(placeholders: Sequence[Value]) -> Picker:
    return _picker([each.place for each in placeholders if isinstance(each, Placeholder)])


def _linker(model: Inst) -> Callable[[Any, list[Any]], None] | None:
    def link_sources(phi: Phi, own: list[Any]) -> None:
        phi.sources = [*pick(own)]
        if len(set(phi.sources)) < len(phi.sources):  # LLVM has an entry for each edge
            values = dict(zip(phi.sources, phi.operands))
            phi.sources, phi.operands = list(values), list(values.values())

    def link_targets(terminator: Terminator, own: list[Any]) -> None:
        terminator.targets = [*pick(own)]

    def link_token(inst: Inst, own: list[Any]) -> None:
        (inst.token,) = pick(own)

    if isinstance(model, Phi):
        pick = _places(model.sources)
        return link_sources
    if isinstance(model, Terminator) and model.targets:
        pick = _places(model.targets)
        return link_targets
    if model.token:
        pick = _places([model.token])
        return link_token
    return None


def _template(model: Inst, names: int, has_result: bool) -> Template:
    constants: list[Value] = []
    places = []
    for operand in model.operands:
        if isinstance(operand, Placeholder):
            places.append(operand.place)
        else:
            places.append(names + len(constants))
            constants.append(operand)
    fields = tuple(pair for pair in vars(model).items() if pair[0] not in SET_APART)
    return Template(
        type(model), names, has_result, constants, _picker(places), model.type, model.flags,
        fields, _linker(model), model.metadata,
    )  # fmt: skip


def _filled(line: str, names: Sequence[object]) -> str:
    return line.replace("%", "%%%s") % tuple(names)


class BodyParser:
    """Reads the bodies of one module's functions."""

    def __init__(self, names: Names) -> None:
        self.lines = LineParser(names)
        # By the line; or, if some of its names are types, by the line and those names.
        self.templates: dict[str | tuple[str, ...], Row] = {}
        self.attachments = Lazy(names.attachments)
        self.type_places: dict[str, set[int]] = {}

    def parse(self, function: Function, text: str) -> None:
        local: dict[str, Value] = {argument.ref[1:]: argument for argument in function.args}
        if text.startswith("  "):
            text = f"{sum(not argument.name for argument in function.args)}:\n{text}"
        if "#dbg" in text:
            text = DEBUG_RECORD.sub("", text)
        if "[\n" in text:  # a switch is put on one line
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
        known, new, rows, insts, at = self.templates.get, object.__new__, [], [], 0
        for line in lines:
            row = known(line) or self._find(line, refs[at : at + line.count("%")])
            rows.append(row)
            insts.append(inst := new(row[0]))
            if row[2]:
                local[refs[at]] = inst
            at += row[1]
        values, at = list(map(local.get, refs)), 0
        for inst, row in zip(insts, rows):
            _, names, _, constants, operands, inst.type, inst.flags, fields, link, inst.metadata = (
                row
            )
            own = values[at : (at := at + names)] + constants
            inst.operands = [*operands(own)]
            for name, value in fields:
                setattr(inst, name, value)
            if link:
                link(inst, own)
        return insts

    def _key(self, line: str, refs: list[str]) -> str | tuple[str, ...]:
        places = self.type_places.get(line)
        return (line, *[refs[at] for at in places]) if places else line

    def _find(self, line: str, refs: list[str]) -> Row:
        bare, found, tail = line.partition(", !")
        row = (
            self.templates.get(bare)
            or _shared.get(bare)
            or self.templates.get(self._key(bare, refs))
        )
        row = row or self._parse(bare, refs)
        if found:
            row = (*row[:-1], self.attachments["!" + tail])
        if bare not in self.type_places and "dbg !" not in tail:  # a location seldom comes again
            self.templates[line] = row
        return row

    def _parse(self, line: str, refs: list[str]) -> Row:
        try:
            model = self.lines.parse(_filled(line, range(len(refs))), refs)
        except Error as error:
            raise located(error, f"`{_filled(line, refs)[:120]}`") from None
        row = tuple(_template(model, len(refs), line[0] == "%"))
        if self.lines.type_places:
            self.type_places[line] = self.lines.type_places
        elif len(_shared) < MOST_SHARED and len(line) < 200 and "@" not in line:
            _shared[line] = row
        self.templates[self._key(line, refs)] = row
        return row
