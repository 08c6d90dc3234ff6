"""Templates, each for all the instructions whose lines differ only in their local names.

An instruction is made from a template and a list: the values of its line's local names, followed by
the template's constants.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from spv2llvm.ir.text.line_parser import Placeholder
from spv2llvm.ir.text.syntax import number
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Inst, Node, Phi, Terminator, Value

Picker = Callable[[list[Any]], Sequence[Any]]  # takes some of the values in that list
Linker = Callable[[Any, list[Any]], None]  # gives an instruction the blocks or the token in it
SET_APART = ("type", "operands", "token", "sources", "targets")  # which are not among `fields`


class Template:
    """An instruction without its local names. `model` has placeholders for them."""

    def __init__(self, model: Inst, names: int, has_result: bool, has_type_names: bool) -> None:
        self.cls, self.type = type(model), model.type
        self.last_type = model.operands[-1].type if model.operands else VOID
        self.names = names  # how many its line has
        self.has_result = has_result  # if so, the first name is the result's
        self.has_type_names = has_type_names  # whether some of the names are those of structs
        self.constants: list[Value] = []
        places = []
        for operand in model.operands:
            if isinstance(operand, Placeholder):
                places.append(operand.place)
            else:
                places.append(names + len(self.constants))
                self.constants.append(operand)
        self.operands = _picker(places)
        self.fields = [pair for pair in vars(model).items() if pair[0] not in SET_APART]
        self.link = _linker(model)

    def _copy(self) -> Template:
        """A copy of `__dict__` would make each later use of an attribute slower."""
        twin = object.__new__(Template)
        twin.cls, twin.type, twin.last_type = self.cls, self.type, self.last_type
        twin.names, twin.has_result = self.names, self.has_result
        twin.has_type_names, twin.constants = self.has_type_names, self.constants
        twin.operands, twin.fields, twin.link = self.operands, self.fields, self.link
        return twin

    def with_metadata(self, metadata: dict[str, Node]) -> Template:
        twin = self._copy()
        twin.fields = [*self.fields, ("metadata", metadata)]
        return twin

    def with_number(self, text: str) -> Template:
        """With this number for its last name, which must be its last operand.

        The number becomes the first constant, so every value keeps its place in the list.
        """
        twin = self._copy()
        twin.names, twin.constants = self.names - 1, [number(self.last_type, text), *self.constants]
        return twin


def _picker(places: list[int]) -> Picker:
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _places(placeholders: Sequence[Value]) -> Picker:
    return _picker([each.place for each in placeholders if isinstance(each, Placeholder)])


def _linker(model: Inst) -> Linker | None:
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
