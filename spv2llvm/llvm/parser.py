"""LLVM's own printout of a verified module, as objects. `native.canonical` gives such text."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.lazy import Lazy
from spv2llvm.llvm import types
from spv2llvm.llvm.body_parser import BodyParser
from spv2llvm.llvm.line_parser import attachments
from spv2llvm.llvm.names import unquote
from spv2llvm.llvm.syntax import Cursor, Names
from spv2llvm.llvm.types import Type
from spv2llvm.llvm.values import Argument, Function, Module, Node, Variable

LINKAGES = {
    "private", "internal", "available_externally", "linkonce", "weak", "common", "appending",
    "extern_weak", "linkonce_odr", "weak_odr",
}  # fmt: skip
CONVENTION = re.compile(r"spir_\w+|\w+cc|cc ?\d+|\w+_kernel")
NOT_ATTRIBUTES = re.compile(r"dso_\w+|hidden|protected|dll\w+")
ATTACHMENT = re.compile(r"![-\w.$\\]+ !\d+")
STRING = re.compile(r'"[^"\n]*"')
PUNCTUATION = {ord(c): f"\\{ord(c):02X}" for c in " ,:;=!#%@()[]{}<>"}


class ParsedNode(Node):
    """Most metadata is never looked at, so its operands are parsed on demand."""

    def __init__(self, names: Names, text: str) -> None:
        super().__init__(names.module, text=text)
        self.names = names

    @cached_property
    def operands(self) -> list[Any]:  # type: ignore[override]
        return _tuple(self.text.removeprefix("distinct "), self.names)


def _tuple(text: str, names: Names) -> list[Any]:
    cursor = Cursor(text[2:] if text.startswith("!{") else "}", names)
    return cursor.listed(cursor.metadata_operand, "}")


def _escaped(text: str) -> str:
    """With its punctuation escaped, no string can be mistaken for syntax."""
    return STRING.sub(lambda match: match[0].translate(PUNCTUATION), text) if '"' in text else text


@lru_cache(maxsize=256)
def _attributes(text: str) -> list[str]:
    return Cursor(text, Names(Module())).words(lambda: False)


class Head(NamedTuple):
    """What stands before a function's name."""

    result: Type
    linkage: str
    calling_convention: str
    attributes: list[str]


class Parser:
    """Reads everything but the functions' bodies, which `body` then reads one by one."""

    def __init__(self, text: str) -> None:
        self.text, self.module = text, Module()
        self.names = Names(self.module)
        self.bodies: dict[Function, slice] = {}  # where each is in the text
        self.body_parser = BodyParser(self.names)
        self.attribute_groups: dict[str, list[str]] = {}
        self.heads, self.tails = Lazy(self._head), Lazy(self._tail)

        outside, places, end = [], [], 0
        while (start := text.find("\ndefine ", end)) >= 0:
            start = text.index(" {\n", start)
            outside.append(text[end:start])
            end = text.index("\n}\n", start) + 2
            places.append(slice(start + 3, end - 2))
        lines, bodies = _escaped("".join([*outside, text[end:]])).split("\n"), iter(places)
        later = [line for line in lines if line and not self._note(line)]
        variables = []
        for line in later:
            try:
                if line[0] == "@":
                    variables.append(self._variable(line))
                elif line[0] == "!":
                    name, _, listed = line[1:].partition(" = ")
                    nodes = filter(None, _tuple(listed, self.names))
                    self.module.extend_named(name, *nodes)
                elif line.startswith("define "):
                    function = self._function(line)
                    self.bodies[function], function.has_unread_body = next(bodies), True
                else:
                    self._function(line)
            except Error as error:
                raise located(error, f"`{line[:120]}`") from None
        for variable, cursor in variables:
            self._finish_variable(variable, cursor)

    def _note(self, line: str) -> bool:
        """Takes the lines that need no others."""
        name, _, rest = line.partition(" = ")
        if line[0] == "%":
            self.names.type_lines[name] = rest.removeprefix("type ")
        elif line[0] == "!" and name[1:].isdigit():
            ParsedNode(self.names, rest)
        elif line.startswith("attributes "):
            self.attribute_groups[name[11:]] = _attributes(rest[1:-1])
        elif name == "target triple":
            self.module.triple = unquote(rest)
        elif name == "target datalayout":
            self.module.data_layout = unquote(rest)
        elif line[0] == "@" and (alias := re.match(r"(?:\w+ )*(alias|ifunc) (.*)", rest)):
            if alias[1] == "ifunc":
                raise UnsupportedError(f"{name} is an ifunc")
            self.names.alias_lines[name] = alias[2]
            self.module.other_lines.append(line)
        elif line.startswith("module asm"):
            self.module.other_lines.append(line)
        else:
            return line[0] not in "@!d"
        return True

    def _variable(self, line: str) -> tuple[Variable, Cursor]:
        ref, _, rest = line.partition(" = ")
        cursor = Cursor(rest, self.names)
        words = cursor.words(cursor.at_type)
        space = next((int(word[10:-1]) for word in words if word.startswith("addrspace")), 0)
        variable = Variable(self.module, cursor.type(), _name(ref), space)
        variable.linkage = next((word for word in words if word in LINKAGES), "")
        variable.global_constant = "constant" in words
        variable.externally_initialized = "externally_initialized" in words
        variable.metadata = attachments(rest, self.names)
        self.names.globals[ref] = variable
        return variable, cursor

    def _finish_variable(self, variable: Variable, cursor: Cursor) -> None:
        if cursor.at_value():
            variable.initializer = cursor.constant(variable.value_type)
        while token := cursor.next():
            if token == "align":
                variable.align = int(cursor.next())
            elif token == "section":
                variable.section = unquote(cursor.next())

    def _function(self, line: str) -> Function:
        before, _, rest = line.partition(" @")
        ref, _, rest = rest.partition("(")
        rest, found, after = rest.partition(" !")
        head = self.heads[ATTACHMENT.sub("", before)]
        arguments, var_arg, space, attributes = self.tails[rest]
        type = types.function(head.result, [argument.type for argument in arguments], var_arg)
        function = Function(self.module, type, _name("@" + ref), space)
        for argument, model in zip(function.args, arguments):
            vars(argument).update(vars(model))
        _, function.linkage, function.calling_convention, function.return_attributes = head
        function.attributes.update(attributes)
        function.metadata = attachments(before + found + after, self.names)
        self.names.globals["@" + ref] = function
        return function

    def _head(self, text: str) -> Head:
        cursor = Cursor(text, self.names)
        linkage, convention, attributes = "", "", []
        for word in cursor.words(cursor.at_type)[1:]:
            if word in LINKAGES:
                linkage = word
            elif CONVENTION.fullmatch(word):
                convention = word
            elif not NOT_ATTRIBUTES.fullmatch(word):
                attributes.append(word)
        return Head(cursor.type(), linkage, convention, attributes)

    def _tail(self, text: str) -> tuple[list[Argument], bool, int, list[str]]:
        """A function's arguments, whether it takes more, its address space and its attributes."""
        cursor = Cursor(text, self.names)
        found = cursor.listed(lambda: self._argument(cursor), ")")
        space = 0
        attributes: list[str] = []
        while cursor.peek():
            if cursor.peek() == "addrspace" and not attributes:
                space = cursor.address_space()
            else:
                attributes += self.attribute_groups.get(cursor.next(), ())
        return [argument for argument in found if argument], not all(found), space, attributes

    def _argument(self, cursor: Cursor) -> Argument | None:
        if cursor.accept("..."):
            return None
        argument = Argument(cursor.type())
        argument.attributes = []
        for word in cursor.words(lambda: cursor.peek()[0] == "%"):
            if word.startswith("byval("):
                argument.by_value = self.type(word[6:-1])
            elif word.startswith("sret("):
                argument.returned_in = self.type(word[5:-1])
            else:
                argument.attributes.append(word)
        if cursor.peek()[0] == "%":
            argument.ref = cursor.next()
            argument.name = _name(argument.ref)
        return argument

    def body(self, function: Function) -> None:
        if not function.has_unread_body:
            return
        function.has_unread_body = False
        self.body_parser.parse(function, _escaped(self.text[self.bodies[function]]))

    def size(self, function: Function) -> int:
        """The characters in its body."""
        place = self.bodies.get(function)
        return place.stop - place.start if place else 0

    def type(self, text: str) -> Type:
        return Cursor(text, self.names).type()


def _name(ref: str) -> str:
    return "" if ref[1].isdigit() else unquote(ref[1:])


def parse(text: str) -> Module:
    parser = Parser(text)
    for function in parser.bodies:
        parser.body(function)
    return parser.module
