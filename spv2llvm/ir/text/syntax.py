"""Parses types, constants and metadata in LLVM's own printout, which is always well-formed."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir import instructions as shapes
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.text.names import unquote, unquote_bytes
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Flag, Flags, Inst, Module, Node, Value

TOKEN = re.compile(r'[%@!c]?"[^"]*"|[-+\w.$%@!#\\]+|\S')
ATTACHMENT = re.compile(r"!([-\w.$\\]+) !(\d+)")
BRACKETS = {"(": 1, ")": -1}
SPARE_SPACE = re.compile(r"(?<=\() | (?=[(),:])")
SIMPLE_TYPES = {
    type.text: type
    for type in (
        types.VOID,
        types.LABEL,
        types.METADATA,
        types.TOKEN,
        types.BFLOAT,
        *types.FLOATS.values(),
    )
}
TYPE_START = re.compile(r"(i\d+|ptr|target|\w*fp(80|128)|x86_amx|[\[<{]|%.*)$")
CONSTANT_START = re.compile(
    r'(-?\d.*|true|false|null|none|undef|poison|zeroinitializer|splat|[\[<{]|[@%].*|c".*)$'
)
EXPRESSIONS = {
    each.name
    for each in (
        *op.BINARY,
        *op.CASTS,
        op.GEP,
        op.EXTRACTELEMENT,
        op.INSERTELEMENT,
        op.SHUFFLEVECTOR,
    )
}
FLAG_WORDS: dict[str, Flag] = {flag: flag for flag in get_args(Flag)}
ADDRESS_FORMS = {"blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth", "asm"}
MOST_KNOWN = 4096

T = TypeVar("T")
_known: dict[tuple[object, str], Any] = {}


class Names:
    """What the names in one module's text stand for."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.type_lines: dict[str, str] = {}
        self.structs: dict[str, Type] = {}
        self.globals: dict[str, Value] = {}
        self.alias_lines: dict[str, str] = {}
        self.attribute_groups: dict[str, list[str]] = {}  # by such as `#1`
        self.known: dict[tuple[object, str], Any] = {}

    def parsed(self, rule: Callable[[Cursor], T], text: str) -> T:
        """What a rule makes of a text, which is remembered. It may look up no names but types'.

        If the text names no struct of this module, the result also serves all other modules.
        """
        known = self.known if self.type_lines and "%" in text else _known
        found: T | None = known.get((rule, text))
        if found is None:
            if len(_known) > MOST_KNOWN:
                _known.clear()
            found = known[rule, text] = rule(Cursor(text, self))
        return found

    def attachments(self, text: str) -> dict[str, Node]:
        nodes = self.module.metadata
        if text.startswith("!dbg !") and text[6:].isdigit():  # by far the commonest
            return {"dbg": nodes[int(text[6:])]}
        return {kind: nodes[int(number)] for kind, number in ATTACHMENT.findall(text)}

    def struct(self, ref: str) -> Type:
        if ref not in self.structs:
            name = unquote(ref[1:])
            made = self.structs[ref] = self.module.struct("" if ref[1].isdigit() else name)
            if self.type_lines[ref] != "opaque":
                body = Cursor(self.type_lines[ref], self).type()
                made.define(body.fields, body.packed)
        return self.structs[ref]

    def global_value(self, ref: str) -> Value:
        """The global of this name. For an alias, it is the value that the alias stands for."""
        if ref not in self.globals:
            self.globals[ref] = Cursor(self.alias_lines[ref], self).value_of_alias()
        return self.globals[ref]


class Cursor:
    """Reads the tokens of a piece of text from left to right."""

    def __init__(self, text: str, names: Names) -> None:
        self.tokens = [*TOKEN.findall(text), ""]
        self.at, self.names = 0, names

    def peek(self) -> str:
        token: str = self.tokens[self.at]
        return token

    def next(self) -> str:
        self.at += 1
        token: str = self.tokens[self.at - 1]
        return token

    def accept(self, token: str) -> bool:
        found: bool = self.tokens[self.at] == token
        self.at += found
        return found

    def listed(self, item: Callable[[], Any], end: str) -> list[Any]:
        items = []
        while not self.accept(end):
            items.append(item())
            self.accept(",")
        return items

    def group(self) -> str:
        """The text of the brackets that start here, if any do."""
        if not self.accept("("):
            return ""
        start, depth = self.at - 1, 1
        while depth:
            depth += BRACKETS.get(self.next(), 0)
        return SPARE_SPACE.sub("", " ".join(self.tokens[start : self.at]))

    def at_type(self) -> bool:
        token = self.tokens[self.at]
        return token in SIMPLE_TYPES or bool(TYPE_START.match(token))

    def words(self, stop: Callable[[], bool]) -> list[str]:
        """Keywords and attributes, each with its arguments."""
        found = []
        while self.peek() not in ("", ",", ")") and not stop():
            word = self.next()
            if word in ("align", "cc") and self.peek().isdigit():
                word += " " + self.next()
            found.append(word + ("=" + self.next() if self.accept("=") else self.group()))
        return found

    def address_space(self) -> int:
        return int(self.group()[1:-1]) if self.accept("addrspace") else 0

    def type(self) -> Type:
        type = self._element_type(self.next())
        if self.accept("("):
            parameters = self.listed(lambda: None if self.accept("...") else self.type(), ")")
            return types.function(type, [p for p in parameters if p], not all(parameters))
        return type

    def _element_type(self, token: str) -> Type:
        if token in SIMPLE_TYPES:
            return SIMPLE_TYPES[token]
        if token == "ptr":
            return types.pointer(self.address_space())
        if token[0] == "%":
            return self.names.struct(token)
        if token == "{" or (token == "<" and self.accept("{")):
            fields = self.listed(self.type, "}")
            return types.struct(fields, token == "<" and self.accept(">"))
        if token in "<[" and self.peek() != "vscale":
            count, _, element, _ = int(self.next()), self.next(), self.type(), self.next()
            return (types.vector if token == "<" else types.array)(element, count)
        if token == "target":
            _, name, _ = self.next(), unquote(self.next()), self.accept(",")
            items = self.listed(lambda: self.type() if self.at_type() else int(self.next()), ")")
            fields = [item for item in items if isinstance(item, Type)]
            return types.target(name, fields, items[len(fields) :])
        if token[0] == "i":
            return types.integer(int(token[1:]))
        raise UnsupportedError(f"the type {'<vscale x ...>' if token == '<' else token}")

    def at_value(self) -> bool:
        token = self.peek()
        return token in EXPRESSIONS or token in ADDRESS_FORMS or bool(CONSTANT_START.match(token))

    def first_type(self) -> Type:
        """Skips any flags and attributes, and reads the type that follows."""
        self.words(self.at_type)
        return self.type()

    def typed(self) -> Value:
        """Reads a type, and then a constant of that type."""
        type = self.first_type()
        if type is types.METADATA:
            return constants.MetadataArgument("".join(self.tokens[self.at :]))
        self.words(self.at_value)
        return self.constant(type)

    def value_of_alias(self) -> Value:
        self.type()
        self.next()
        return self._expression(self.next()) if self.peek() in EXPRESSIONS else self.typed()

    def constant(self, type: Type) -> Value:
        token = self.next()
        if token[0] == "@":
            return self.names.global_value(token)
        if token in ("undef", "poison"):
            return constants.Undef(type) if token == "undef" else constants.Poison(type)
        if token in ("null", "none", "zeroinitializer", "false"):
            return constants.zero(type)
        if token in EXPRESSIONS:
            return self._expression(token)
        if token in ADDRESS_FORMS:
            raise UnsupportedError("inline assembly" if token == "asm" else f"the constant {token}")
        if type.width:
            return constants.TRUE if token == "true" else number(type, token)
        if token == "splat":
            self.next()
            return constants.Aggregate(type, self.listed(self.typed, ")") * type.lanes)
        if token[0] == "c":
            return constants.Bytes(unquote_bytes(token[1:]))
        packed = type.packed and self.accept("{")
        parts = self.listed(self.typed, {"array": "]", "vector": ">", "struct": "}"}[type.kind])
        self.at += packed
        return constants.Aggregate(type, parts)

    def _expression(self, name: str) -> Value:
        opcode, flags = op.BY_NAME[name], list[Flag]()
        while not self.accept("("):
            word = self.next()
            if word == "inrange":
                self.group()
            else:
                flags.append(FLAG_WORDS[word])
        if opcode is op.GEP:
            source, _ = self.type(), self.next()
            address, *indices = self.listed(self.typed, ")")
            return constants.Expression(shapes.Gep(source, address, indices, tuple(flags)))
        if opcode in op.CASTS:
            value, _, type, _ = self.typed(), self.next(), self.type(), self.next()
            return constants.Expression(shapes.Cast(opcode, value, type, tuple(flags)))
        return constants.Expression(operation(opcode, self.listed(self.typed, ")"), tuple(flags)))

    def metadata_operand(self) -> Any:
        token = self.peek()
        if token == "null" or token[0] == "!":
            self.next()
            if token[1:].isdigit():
                return self.names.module.metadata[int(token[1:])]
            self.group()  # of a node that is printed in place, such as !DIExpression()
            return unquote(token[1:]) if token[1] == '"' else None
        return self.typed()


def operation(opcode: Opcode, operands: list[Value], flags: Flags) -> Inst:
    """An instruction that is spelled as nothing but its flags and its operands."""
    first, last = operands[0], operands[-1]
    if opcode is op.SELECT:
        return shapes.Select(first, operands[1], last, flags)
    if opcode is op.EXTRACTELEMENT:
        return shapes.ExtractElement(first, last)
    if opcode is op.INSERTELEMENT:
        return shapes.InsertElement(first, operands[1], last)
    if opcode is op.SHUFFLEVECTOR:
        mask = [-1 if lane.known is None else lane.known for lane in constants.parts(last)]
        return shapes.Shuffle(first, operands[1], mask)
    if opcode in op.BINARY:
        return shapes.Binary(opcode, first, last, flags)
    return shapes.Unary(opcode, first, flags)


def number(type: Type, token: str) -> Value:
    if type.kind == "int":
        return constants.from_bits(type, int(token))
    if not token.startswith("0x"):
        return constants.number(type, float(token))
    bits = int(token[3:] if type.width == 16 else token[2:], 16)
    if type.width != 32:
        return constants.from_bits(type, bits)
    # A float is written as the equal double. A NaN is converted by hand, to keep its payload.
    if ((bits >> 52) & 0x7FF) == 0x7FF:
        sign, payload = bits >> 63, (bits >> 29) & 0x7FFFFF
        return constants.from_bits(type, (sign << 31) | (0xFF << 23) | payload)
    return constants.number(type, struct.unpack("<d", bits.to_bytes(8, "little"))[0])
