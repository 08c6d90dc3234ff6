"""The one walk over an instruction's operands, which every encoding reads and writes through."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from spv2llvm.errors import Error, InvalidModuleError, UnsupportedError, located
from spv2llvm.spirv import grammar
from spv2llvm.spirv.grammar import MASKS, OP, Entry, Table
from spv2llvm.spirv.module import (
    Instruction,
    Module,
    join_words,
    pack_string,
    split_words,
    unpack_string,
)

NUMBER = "LiteralContextDependentNumber"
PAIRS = {
    "PairLiteralIntegerIdRef": (NUMBER, "IdRef"),  # a switch case, as wide as the selector
    "PairIdRefLiteralInteger": ("IdRef", "LiteralInteger"),
    "PairIdRefIdRef": ("IdRef", "IdRef"),
}

Operand = tuple[str, Any]  # its kind, and a string or an unsigned integer


class NumberType(NamedTuple):
    """The type of a numeric literal, which decides its words and its spelling."""

    bits: int
    signed: bool = False
    is_float: bool = False
    encoding: int | None = None


class Context:
    """What earlier instructions say about how later operands are encoded."""

    def __init__(self) -> None:
        self.numbers: dict[int, NumberType] = {}  # by the id of a numeric type, or of its values
        self.sets: dict[int, str] = {}
        self.number = NumberType(32)  # of the literal at hand
        self.extended: Table | None = None  # of the OpExtInst at hand

    def note(self, entry: Entry, operands: list[Operand]) -> None:
        values = [value for _, value in operands[:4]]
        if entry.name == "TypeInt":
            self.numbers[values[0]] = NumberType(values[1], bool(values[2]))
        elif entry.name == "TypeFloat":
            self.numbers[values[0]] = NumberType(values[1], False, True, *values[2:3])
        elif entry.name == "ExtInstImport":
            self.sets[values[0]] = values[1]
        elif entry.has_type and values[0] in self.numbers:
            self.numbers[values[1]] = self.numbers[values[0]]


class Source:
    """Where operands come from: words, or the tokens of a text form."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def more(self) -> bool:
        raise NotImplementedError

    def take(self, kind: str) -> Any:
        raise NotImplementedError

    def walk(self, kinds: Sequence[str]) -> list[Operand]:
        """Takes operands of these kinds, and those that their enumerants call for."""
        found: list[Operand] = []
        pending = list(reversed(kinds))
        while pending:
            kind = pending.pop()
            if kind[-1] in "?*":
                if not self.more():
                    continue
                if kind[-1] == "*":
                    pending.append(kind)
                kind = kind[:-1]
            elif not self.more():
                raise InvalidModuleError(f"an operand of kind {kind} is missing")
            if kind in PAIRS:
                pending += reversed(PAIRS[kind])
                continue
            self._prepare(kind, found)
            value = self.take(kind)
            found.append((kind, value))
            if kind == "LiteralExtInstInteger":
                pending.clear()
            if not kind.startswith("Id"):
                pending += reversed(self._following(kind, value))
        return found

    def _prepare(self, kind: str, before: list[Operand]) -> None:
        context = self.context
        if kind == NUMBER:
            if not before or before[0][1] not in context.numbers:
                raise InvalidModuleError("a literal does not have a numeric type")
            context.number = context.numbers[before[0][1]]
            if not 0 < context.number.bits <= (1 << 16):
                raise InvalidModuleError(f"a literal has {context.number.bits} bits")
        elif kind == "LiteralExtInstInteger":
            if before[-1][1] not in context.sets:
                raise InvalidModuleError("the instruction set is not imported")
            context.extended = grammar.extended_set(context.sets[before[-1][1]])

    def _following(self, kind: str, value: Any) -> list[str]:
        """The further operands that this one calls for."""
        if kind == "LiteralExtInstInteger":
            entry = self.context.extended and self.context.extended.by_number.get(value)
            # Producers of debug information add operands beyond the grammar's.
            return [*entry.operands, "IdRef*"] if entry else ["IdRef*"]
        if kind == "LiteralSpecConstantOpInteger":
            return known(value).arguments
        return [k for entry in enumerants(kind, value) for k in entry.operands]


def enumerants(kind: str, value: Any) -> list[Entry]:
    """The known enumerants that an operand names: several, for a mask."""
    if not grammar.is_enumeration(kind):
        return []
    entries = grammar.table(kind).by_number
    numbers = bits_of(value) if kind in MASKS else [value]
    return [entries[number] for number in numbers if number in entries]


def bits_of(mask: int) -> list[int]:
    return [1 << at for at in range(mask.bit_length()) if (mask >> at) & 1]


def known(opcode: int) -> Entry:
    """The grammar's entry for an opcode, which is refused if there is none."""
    if opcode not in OP.by_number:
        raise UnsupportedError(f"opcode {opcode} is not in the SPIR-V grammar")
    return OP.by_number[opcode]


def required(kinds: Sequence[str]) -> list[str]:
    """The kinds that are neither optional nor repeated."""
    return [kind for kind in kinds if kind[-1] not in "?*"]


@cache
def _is_one_word(kind: str) -> bool:
    """Whether an operand of this kind is always one word, which calls for no others."""
    if grammar.is_enumeration(kind):
        return not any(entry.operands for entry in grammar.table(kind).by_number.values())
    return kind.isalpha() and (kind.startswith("Id") or kind in ("LiteralInteger", "LiteralFloat"))


def check_count(kinds: Sequence[str], count: int) -> None:
    """Raises if no operands of these kinds can take this many words."""
    if missing := required(kinds)[count:]:
        raise InvalidModuleError(f"an operand of kind {missing[0]} is missing")
    if count > len(kinds) and all(_is_one_word(kind.removesuffix("?")) for kind in kinds):
        raise InvalidModuleError("it has too many operands")


def check_counts(module: Module, first_words: Iterable[int]) -> None:
    """After this, code may index any known instruction by the operands that it must have."""
    for first in first_words:
        entry = OP.by_number.get(first & 0xFFFF)
        try:
            if entry:
                check_count(entry.operands, (first >> 16) - 1)
        except InvalidModuleError as error:
            inst = next(inst for inst in module.instructions if inst[0] == first)
            raise located(error, module.locate(inst)) from None


class Words(Source):
    """The operands in an instruction's binary form."""

    def __init__(self, words: Sequence[int], context: Context | None = None) -> None:
        super().__init__(context or Context())
        self.words, self.at = words, 0

    def more(self) -> bool:
        return self.at < len(self.words)

    def take(self, kind: str) -> Any:
        start = self.at
        if kind == "LiteralString":
            text, count = unpack_string(self.words[start:])
            self.at += count
            return text
        if kind == NUMBER:
            self.at += (self.context.number.bits + 31) // 32
            if self.at > len(self.words):
                raise InvalidModuleError("a literal is shorter than its type")
            return join_words(self.words[start : self.at])
        self.at += 1
        return self.words[start]


def unpack(
    kinds: Sequence[str], words: Sequence[int], context: Context | None = None
) -> list[Operand]:
    """The operands in these words. Words past the grammar's operands are `Raw`."""
    source = Words(words, context)
    return [*source.walk(kinds), *(("Raw", word) for word in words[source.at :])]


def pack(operands: list[Operand], number_bits: int = 32) -> list[int]:
    words: list[int] = []
    for kind, value in operands:
        if isinstance(value, str):
            words += pack_string(value)
        else:
            words += split_words(value, number_bits) if kind == NUMBER else (value,)
    return words


def each(module: Module, context: Context) -> Iterator[tuple[Instruction, Entry, list[Operand]]]:
    """Every instruction with its operands. `context` describes the one last given."""
    for inst in module.instructions:
        try:
            entry = known(inst[0] & 0xFFFF)
            operands = unpack(entry.operands, inst[1:], context)
        except Error as error:
            raise located(error, module.locate(inst)) from None
        context.note(entry, operands)
        yield inst, entry, operands
