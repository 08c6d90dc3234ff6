"""What the two text forms share: turning a stream of tokens into instructions."""

from __future__ import annotations

import re
from collections.abc import Callable

from spv2llvm.errors import Error, InvalidModuleError, located
from spv2llvm.spirv.grammar import Entry, Table
from spv2llvm.spirv.module import Instruction, instruction
from spv2llvm.spirv.operands import Context, Source, pack


class Tokens(Source):
    """A text cut into tokens, and the instructions that have been read from them so far."""

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        """`pattern` matches a token, a comment or the end of a line."""
        super().__init__(Context())
        self.tokens: list[str] = []
        self.token_lines: list[int] = []
        line = 1
        for token in pattern.findall(text):
            if token == "\n":
                line += 1
            elif token[0] != ";":
                self.tokens.append(token)
                self.token_lines.append(line)
                if token[0] == '"':
                    line += token.count("\n")
        self.at = 0
        self.instructions: list[Instruction] = []
        self.lines: list[int] = []

    def next(self) -> str:
        if self.at == len(self.tokens):
            raise InvalidModuleError("the text ends in the middle of an instruction")
        self.at += 1
        return self.tokens[self.at - 1]

    def read_all(self, read_one: Callable[[], Instruction]) -> None:
        while self.at < len(self.tokens):
            line = self.token_lines[self.at]
            try:
                inst = read_one()
            except Error as error:
                raise located(error, f"line {line}") from None
            if inst:
                self.instructions.append(inst)
                self.lines.append(line)

    def has_surplus(self) -> bool:
        """Whether the instruction goes on past the operands that the grammar gives it."""
        return self.more()

    def operands_of(self, entry: Entry) -> Instruction:
        operands = self.walk(entry.operands)
        while self.has_surplus():
            operands.append(("Raw", self.take("Raw")))
        self.context.note(entry, operands)
        return instruction(entry.number, pack(operands, self.context.number.bits))

    def string(self) -> str:
        """The next token, less its quotes."""
        token = self.next()
        if len(token) < 2 or token[0] != '"' or token[-1] != '"' or "\0" in token:
            raise InvalidModuleError(f"expected a string, found '{token[:40]}'")
        return token[1:-1]


def lookup(table: Table | None, name: str, what: str) -> Entry:
    if table is None or name not in table.by_name:
        raise InvalidModuleError(f"'{name[:60]}' is not a known {what}")
    return table.by_name[name]
