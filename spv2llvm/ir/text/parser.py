"""Parses LLVM's own printout of a verified module, as `verifier.canonical` gives it."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.ir import types
from spv2llvm.ir.text.body_parser import BodyParser
from spv2llvm.ir.text.names import name_in, unquote
from spv2llvm.ir.text.signatures import LINKAGES, after_name, attributes, before_name
from spv2llvm.ir.text.syntax import ATTACHMENT, Cursor, Names
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Module, Node, Value, Variable

STRING = re.compile(r'"[^"\n]*"')
# An attribute's name is the only string that LLVM prints without escaping it.
UNESCAPED = "in the module: the name of an attribute holds a line break or a quotation mark"
UNEXPORTED = ("internal", "private", "available_externally")
PUNCTUATION = {ord(c): f"\\{ord(c):02X}" for c in " ,:;=!#%@()[]{}<>"}


class ParsedNode(Node):
    """A metadata node that parses its operands on demand, as most are never looked at."""

    def __init__(self, names: Names, text: str) -> None:
        super().__init__(names.module, text=text)
        self.names = names

    def parse_operands(self) -> list[Any]:
        return _tuple(self.text.removeprefix("distinct "), self.names)


def _tuple(text: str, names: Names) -> list[Any]:
    cursor = Cursor(text[2:] if text.startswith("!{") else "}", names)
    return cursor.listed(cursor.metadata_operand, "}")


def _escaped(text: str) -> str:
    """Escapes the punctuation inside each string, so that none can be mistaken for syntax."""
    if '"' not in text:
        return text
    escaped, count = STRING.subn(lambda match: match[0].translate(PUNCTUATION), text)
    if 2 * count != text.count('"'):
        raise UnsupportedError(UNESCAPED)
    return escaped


def without_bodies(text: str) -> tuple[str, list[slice]]:
    """The text outside the functions' bodies, and where each body is."""
    outside, places, end = [], [], 0
    while (start := text.find("\ndefine ", end)) >= 0:
        start = text.index(" {\n", start)
        outside.append(text[end:start])
        # One character is found far more quickly than three, and most bodies have no other brace.
        end = text.index("\n}\n", text.index("}", start) - 1) + 2
        places.append(slice(start + 3, end - 2))
    return "".join([*outside, text[end:]]), places


class Alias(NamedTuple):
    """Another name for a global."""

    name: str
    linkage: str
    target: Value


class Parser:
    """Reads everything but the functions' bodies, which `body` then reads one by one."""

    def __init__(self, text: str) -> None:
        self.text, self.module = text, Module()
        self.names = Names(self.module)
        self.bodies: dict[Function, slice] = {}  # where each is in the text
        self.body_parser = BodyParser(self.names)
        self.attribute_groups = self.names.attribute_groups

        outside, places = without_bodies(text)
        lines, bodies = _escaped(outside).split("\n"), iter(places)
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
        """Reads a line that refers to no other. False if the line has to wait for the rest."""
        name, _, rest = line.partition(" = ")
        if line[0] == "%":
            self.names.type_lines[name] = rest.removeprefix("type ")
        elif line[0] == "!" and name[1:].isdigit():
            ParsedNode(self.names, rest)
        elif line.startswith("attributes "):
            self.attribute_groups[name[11:]] = self.names.parsed(attributes, rest[1:-1])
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
        variable = Variable(self.module, cursor.type(), name_in(ref), space)
        variable.linkage = next((word for word in words if word in LINKAGES), "")
        variable.global_constant = "constant" in words
        variable.externally_initialized = "externally_initialized" in words
        variable.metadata = self.names.attachments(rest)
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
            elif token in self.attribute_groups:
                variable.attributes.update(self.attribute_groups[token])

    def _function(self, line: str) -> Function:
        before, _, rest = line.partition(" @")
        ref, _, rest = rest.partition("(")
        rest, found, after = rest.partition(" !")
        head = self.names.parsed(before_name, ATTACHMENT.sub("", before))
        arguments, var_arg, space, group = self.names.parsed(after_name, rest)
        type = types.function(head.result, [argument.type for argument in arguments], var_arg)
        function = Function(self.module, type, name_in("@" + ref), space)
        function.args = [model.copy() for model in arguments]
        _, function.linkage, function.calling_convention, function.return_attributes = head
        function.attributes.update(self.attribute_groups.get(group, ()))
        function.metadata = self.names.attachments(before + found + after)
        self.names.globals["@" + ref] = function
        return function

    def body(self, function: Function) -> None:
        """Reads a function's body, unless that has been done."""
        if not function.has_unread_body:
            return
        function.has_unread_body = False
        self.body_parser.parse(function, _escaped(self.text[self.bodies[function]]))

    def exported_aliases(self) -> list[Alias]:
        found = []
        for line in self.module.other_lines:
            ref, _, rest = line.partition(" = ")
            linkage = rest.partition(" ")[0]
            if ref in self.names.alias_lines and linkage not in UNEXPORTED:
                linkage = linkage if linkage in LINKAGES else ""
                found.append(Alias(name_in(ref), linkage, self.names.global_value(ref)))
        return found

    def size(self, function: Function) -> int:
        """The number of characters in a function's body."""
        place = self.bodies.get(function)
        return place.stop - place.start if place else 0

    def type(self, text: str) -> Type:
        return self.names.parsed(Cursor.type, text)


def parse(text: str, keeps_records: bool = False) -> Module:
    parser = Parser(text)
    parser.body_parser.keeps_records = keeps_records
    for function in parser.bodies:
        parser.body(function)
    return parser.module
