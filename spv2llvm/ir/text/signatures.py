"""Parses the line that starts a function, in two parts: before its name, and after it."""

from __future__ import annotations

import re
from typing import NamedTuple

from spv2llvm.ir.text.names import name_in
from spv2llvm.ir.text.syntax import Cursor
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Argument

LINKAGES = {
    "private", "internal", "available_externally", "linkonce", "weak", "common", "appending",
    "extern_weak", "linkonce_odr", "weak_odr",
}  # fmt: skip
CONVENTION = re.compile(r"spir_\w+|\w+cc|cc ?\d+|\w+_kernel")
NOT_ATTRIBUTES = re.compile(r"dso_\w+|hidden|protected|dll\w+")


class Before(NamedTuple):
    """What is written before a function's name."""

    result: Type
    linkage: str
    calling_convention: str
    attributes: tuple[str, ...]  # of the result


class After(NamedTuple):
    """What is written after a function's name."""

    arguments: list[Argument]
    var_arg: bool
    addrspace: int
    attribute_group: str


def attributes(cursor: Cursor) -> list[str]:
    return cursor.words(lambda: False)


def before_name(cursor: Cursor) -> Before:
    linkage, convention, others = "", "", []
    for word in cursor.words(cursor.at_type)[1:]:
        if word in LINKAGES:
            linkage = word
        elif CONVENTION.fullmatch(word):
            convention = word
        elif not NOT_ATTRIBUTES.fullmatch(word):
            others.append(word)
    return Before(cursor.type(), linkage, convention, tuple(others))


def after_name(cursor: Cursor) -> After:
    """The cursor starts just after the bracket that opens the parameters."""
    found = cursor.listed(lambda: _argument(cursor), ")")
    cursor.words(lambda: not cursor.peek().endswith("unnamed_addr"))
    space = cursor.address_space()
    return After([each for each in found if each], not all(found), space, cursor.peek())


def _argument(cursor: Cursor) -> Argument | None:
    if cursor.accept("..."):
        return None
    argument = Argument(cursor.type())
    argument.attributes = []
    for word in cursor.words(lambda: cursor.peek()[0] == "%"):
        if word.startswith("byval("):
            argument.by_value = Cursor(word[6:-1], cursor.names).type()
        elif word.startswith("sret("):
            argument.returned_in = Cursor(word[5:-1], cursor.names).type()
        else:
            argument.attributes.append(word)
    if cursor.peek()[0] == "%":
        argument.spelling = cursor.next()
        argument.name = name_in(argument.ref)
    return argument
