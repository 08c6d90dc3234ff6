"""Templates, each for all the instructions whose lines differ only in their local names.

An instruction is made from a template and the values of its line's local names.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from spv2llvm.compiled import blank, fields, mypyc_attr
from spv2llvm.ir.text.line_parser import Label, Placeholder
from spv2llvm.ir.text.syntax import number
from spv2llvm.ir.values import Block, Inst, Node, Phi, Terminator

SET_APART: Final = ("type", "operands", "token", "sources", "targets")  # not among `fields`


def _block_places(blocks: Sequence[Block]) -> list[int]:
    return [each.place for each in blocks if isinstance(each, Label)]


@mypyc_attr(serializable=True)
class Template:
    """An instruction without its local names. `model` has placeholders for them."""

    def __init__(self, model: Inst, names: int, has_result: bool, has_type_names: bool) -> None:
        self.cls: Any = type(model)
        self.new = self.cls.__new__  # which makes a blank instruction
        self.type, self.operands = model.type, model.operands
        self.names = names  # how many its line has
        self.has_result = has_result  # if so, the first name is the result's
        self.has_type_names = has_type_names  # whether some of the names are those of structs
        # For each local operand, its index and the place of its name.
        self.locals = [
            (at, each.place)
            for at, each in enumerate(model.operands)
            if isinstance(each, Placeholder)
        ]
        self.blocks: list[int] = []  # the places of the blocks' names
        if isinstance(model, Phi):
            self.blocks = _block_places(model.sources)
        elif isinstance(model, Terminator):
            self.blocks = _block_places(model.targets)
        self.token = model.token.place if isinstance(model.token, Placeholder) else -1
        defaults = blank(type(model))
        self.fields = [
            (name, value)
            for name, value in fields(model).items()
            if name not in SET_APART and getattr(defaults, name, defaults) != value
        ]

    def _copy(self) -> Template:
        twin = blank(Template)
        twin.cls, twin.new, twin.type, twin.operands = self.cls, self.new, self.type, self.operands
        twin.names, twin.has_result = self.names, self.has_result
        twin.has_type_names, twin.locals = self.has_type_names, self.locals
        twin.blocks, twin.token, twin.fields = self.blocks, self.token, self.fields
        return twin

    def with_metadata(self, metadata: dict[str, Node]) -> Template:
        twin = self._copy()
        twin.fields = [*self.fields, ("metadata", metadata)]
        return twin

    def with_number(self, text: str) -> Template:
        """With this number for its last name, which must be its last operand."""
        twin = self._copy()
        twin.names, twin.locals = self.names - 1, self.locals[:-1]
        twin.operands = [*self.operands[:-1], number(self.operands[-1].type, text)]
        return twin

    def fill(self, inst: Inst, values: list[Any], first: int) -> None:
        """Completes a blank instruction. The values of its names start at `values[first]`."""
        inst.type = self.type
        inst.operands = operands = self.operands.copy()
        for at, place in self.locals:
            operands[at] = values[first + place]
        for name, value in self.fields:
            setattr(inst, name, value)
        if self.token >= 0:
            inst.token = values[first + self.token]
        if self.blocks or self.cls is Phi:
            _link(inst, [values[first + place] for place in self.blocks])


def _link(inst: Inst, blocks: list[Block]) -> None:
    if isinstance(inst, Terminator):
        inst.targets = blocks
    elif isinstance(inst, Phi):
        inst.sources = blocks
        if len(set(blocks)) < len(blocks):  # LLVM has an entry for each edge
            values = dict(zip(blocks, inst.operands))
            inst.sources, inst.operands = list(values), list(values.values())
