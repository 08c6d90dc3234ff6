"""The blocks and instructions of a function, from LLVM's own printout.

Most lines differ from an earlier one only in their local names. So the names are cut out of the
whole body at once, what is left of a line is parsed only when it is new, and the names are put back
as values.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from spv2llvm.errors import Error, located
from spv2llvm.ir.text.line_parser import LineParser, Slot
from spv2llvm.ir.text.names import unquote
from spv2llvm.ir.text.syntax import Names
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Block, Function, Inst, Node, Value
from spv2llvm.lazy import Lazy

LABEL = re.compile(r"\n\n([^:]+):[^\n]*")
LOCAL = re.compile(r"%([^ ,()\]\n]++)")
DEBUG_RECORD = re.compile(r"\n    #dbg[^\n]*")
MOST_SHARED = 4096

Picker = Callable[[list[Any]], Sequence[Any]]
new_instruction = partial(object.__new__, Inst)


class Shape(NamedTuple):
    """An instruction without its local names.

    A picker takes from the values of those names, which are followed by the `constants`.
    """

    names: int  # how many
    has_result: bool  # which has the first name
    constants: list[Value]
    operands: Picker
    blocks: Picker | None
    opname: str
    type: Type
    detail: Any
    flags: str
    align: int
    rare: Inst | None  # the model, if it is atomic or has a convergence token
    metadata: dict[str, Node]


Row = tuple[Any, ...]  # a `Shape` as a plain tuple, which is quicker to take apart
_shared: dict[str, Row] = {}  # those that mention nothing of their module


def _picker(places: list[int]) -> Picker:
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _shape(model: Inst, names: int, has_result: bool) -> Shape:
    constants: list[Value] = []
    places = []
    for operand in model.operands:
        if type(operand) is Slot:
            places.append(operand.place)
        else:
            places.append(names + len(constants))
            constants.append(operand)
    blocks = _picker([s.place for s in model.detail]) if type(model.detail) is list else None
    return Shape(
        names, has_result, constants, _picker(places), blocks, model.opname, model.type,
        model.detail, model.flags, model.align,
        model if model.ordering or model.token else None, model.metadata,
    )  # fmt: skip


def _filled(line: str, names: Sequence[object]) -> str:
    return line.replace("%", "%%%s") % tuple(names)


class BodyParser:
    def __init__(self, names: Names) -> None:
        self.lines = LineParser(names)
        # By the line; or, if some of its names are types, by the line and those names.
        self.shapes: dict[str | tuple[str, ...], Row] = {}
        self.attachments = Lazy(names.attachments)
        self.type_places: dict[str, set[int]] = {}

    def parse(self, function: Function, text: str) -> None:
        local: dict[str, Any] = defaultdict(new_instruction)
        local.update({argument.ref[1:]: argument for argument in function.args})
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
            insts = self._instructions(lines, refs, list(map(local.__getitem__, refs)))
        except Error as error:
            raise type(error)(f"in {function.ref}, {error}") from None
        end = 0
        for block, body in zip(function.blocks, bodies):
            block.instructions = insts[end : (end := end + body.count("\n"))]
        if not "".join(local).isdigit():
            for ref, value in local.items():
                if not ref.isdigit():
                    value.name = unquote(ref)

    def _instructions(self, lines: list[str], refs: list[str], values: list[Any]) -> list[Inst]:
        known, insts, at = self.shapes.get, [], 0
        for line in lines:
            (
                names, has_result, constants, operands, blocks, opname, type, detail, flags, align,
                rare, metadata,
            ) = known(line) or self._find(line, refs[at : at + line.count("%")])  # fmt: skip
            own = values[at : (at := at + names)] + constants
            inst = own[0] if has_result else new_instruction()
            inst.opname = opname
            inst.type = type
            inst.operands = [*operands(own)]
            inst.detail = detail
            inst.flags = flags
            inst.align = align
            inst.metadata = metadata
            if blocks:
                inst.detail = sources = [*blocks(own)]
                if opname == "phi" and len(set(sources)) < len(sources):
                    incoming = dict(zip(sources, inst.operands))
                    inst.detail, inst.operands = list(incoming), list(incoming.values())
            elif rare:
                inst.ordering, inst.syncscope = rare.ordering, rare.syncscope
                inst.token = rare.token and own[rare.token.place]
            insts.append(inst)
        return insts

    def _key(self, line: str, refs: list[str]) -> str | tuple[str, ...]:
        places = self.type_places.get(line)
        return (line, *[refs[at] for at in places]) if places else line

    def _find(self, line: str, refs: list[str]) -> Row:
        bare, found, tail = line.partition(", !")
        row = self.shapes.get(bare) or _shared.get(bare) or self.shapes.get(self._key(bare, refs))
        row = row or self._parse(bare, refs)
        if found:
            row = (*row[:-1], self.attachments["!" + tail])
        if bare not in self.type_places and "dbg !" not in tail:  # a location seldom comes again
            self.shapes[line] = row
        return row

    def _parse(self, line: str, refs: list[str]) -> Row:
        try:
            model = self.lines.parse(_filled(line, range(len(refs))), refs)
        except Error as error:
            raise located(error, f"`{_filled(line, refs)[:120]}`") from None
        row = tuple(_shape(model, len(refs), line[0] == "%"))
        if self.lines.type_places:
            self.type_places[line] = self.lines.type_places
        elif len(_shared) < MOST_SHARED and len(line) < 200 and "@" not in line:
            _shared[line] = row
        self.shapes[self._key(line, refs)] = row
        return row
