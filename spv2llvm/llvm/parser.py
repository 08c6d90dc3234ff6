"""LLVM's own printout of a verified module, as objects. `native.canonical` gives such text."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

from spv2llvm.errors import Error, UnsupportedError, located
from spv2llvm.llvm import types
from spv2llvm.llvm.body_parser import BodyParser, attachments
from spv2llvm.llvm.names import unquote
from spv2llvm.llvm.syntax import Cursor, Names
from spv2llvm.llvm.values import Argument, Function, Module, Node, Variable

LINKAGES = {
    "private", "internal", "available_externally", "linkonce", "weak", "common", "appending",
    "extern_weak", "linkonce_odr", "weak_odr",
}  # fmt: skip
CONVENTION = re.compile(r"spir_\w+|\w+cc|cc ?\d+|\w+_kernel")
NOT_ATTRIBUTES = re.compile(r"dso_\w+|hidden|protected|dll\w+")
STRING = re.compile(r'"[^"\n]*"')
PUNCTUATION = {ord(c): f"\\{ord(c):02X}" for c in " ,:;=!#%@()[]{}<>"}
DEFINITION = re.compile(r"^(define [^\n]*) \{\n", re.MULTILINE)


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


class Parser:
    """Reads everything but the functions' bodies, which `body` then reads one by one."""

    def __init__(self, text: str) -> None:
        # With its punctuation escaped, no string can be mistaken for syntax.
        text = STRING.sub(lambda match: match[0].translate(PUNCTUATION), text)
        self.module = Module()
        self.names = Names(self.module)
        self.bodies: dict[Function, str] = {}
        self.body_parser = BodyParser(self.names)
        self.attribute_groups: dict[str, list[str]] = {}
        self.arguments: dict[str, tuple[list[Argument], bool]] = {}

        first, *pieces = DEFINITION.split(text)
        lines, bodies = first.split("\n"), {}
        for head, piece in zip(pieces[::2], pieces[1::2]):
            bodies[head], _, rest = piece.partition("\n}\n")
            lines += [head, *rest.split("\n")]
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
                elif line in bodies:
                    function = self._function(line)
                    self.bodies[function], function.has_unread_body = bodies[line], True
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
            self.attribute_groups[name[11:]] = Cursor(rest[1:-1], self.names).words(lambda: False)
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
        head, _, rest = line.partition(" @")
        ref, _, rest = rest.partition("(")
        end = -1
        while rest.count("(", 0, end := rest.index(")", end + 1)) > rest.count(")", 0, end):
            pass
        listed, tail = rest[:end], rest[end + 1 :]
        cursor = Cursor(re.sub(r"![-\w.$\\]+ !\d+", "", head), self.names)
        words = cursor.words(cursor.at_type)[1:]
        arguments, var_arg = self._arguments(listed)
        type = types.function(cursor.type(), [argument.type for argument in arguments], var_arg)
        space = re.search(r"addrspace\((\d+)\)", tail)
        function = Function(self.module, type, _name("@" + ref), int(space[1]) if space else 0)
        for argument, model in zip(function.args, arguments):
            vars(argument).update(vars(model))
        for word in words:
            if word in LINKAGES:
                function.linkage = word
            elif CONVENTION.fullmatch(word):
                function.calling_convention = word
            elif not NOT_ATTRIBUTES.fullmatch(word):
                function.return_attributes = [*function.return_attributes, word]
        if group := re.search(r"#\d+", tail):
            function.attributes.update(self.attribute_groups[group[0]])
        function.metadata = attachments(head + tail, self.names)
        self.names.globals["@" + ref] = function
        return function

    def _arguments(self, listed: str) -> tuple[list[Argument], bool]:
        if listed not in self.arguments:
            cursor = Cursor(listed + ")", self.names)
            found = cursor.listed(lambda: self._argument(cursor), ")")
            self.arguments[listed] = [argument for argument in found if argument], not all(found)
        return self.arguments[listed]

    def _argument(self, cursor: Cursor) -> Argument | None:
        if cursor.accept("..."):
            return None
        argument = Argument(cursor.type())
        argument.attributes = []
        for word in cursor.words(lambda: cursor.peek()[0] == "%"):
            if word.startswith("byval("):
                argument.by_value = Cursor(word[6:-1], self.names).type()
            elif word.startswith("sret("):
                argument.returned_in = Cursor(word[5:-1], self.names).type()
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
        numbered = sum(not argument.name for argument in function.args)
        self.body_parser.parse(function, self.bodies[function], f"%{numbered}")


def _name(ref: str) -> str:
    return "" if ref[1].isdigit() else unquote(ref[1:])


def parse(text: str) -> Module:
    parser = Parser(text)
    for function in parser.bodies:
        parser.body(function)
    return parser.module
