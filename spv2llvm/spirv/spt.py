"""The text form of llvm-spirv: words in binary order, a few of them spelled out."""

from __future__ import annotations

import re
from typing import Any

from spv2llvm.errors import InvalidModuleError, UnsupportedError, located
from spv2llvm.spirv import grammar, numbers
from spv2llvm.spirv.grammar import OP, Table
from spv2llvm.spirv.module import MAGIC, Instruction, Module, join_words, split_words
from spv2llvm.spirv.operands import NUMBER, Context, each
from spv2llvm.spirv.tokens import Tokens, lookup

TOKEN = re.compile(r'\n|;[^\n]*|"(?:\\"|[^"])*+"|[^\s;]+')
INTEGER = re.compile(r"-?\d{1,10}")
SPELLED_OUT = {"Capability", "Decoration", "LinkageType"}
# llvm-spirv's spellings, where they are not the grammar's.
SPELLINGS = {
    "FuncParamIOKind": "FuncParamIOKindINTEL",
    "Bfloat16ConversionINTEL": "BFloat16ConversionINTEL",
    "DecorationConditionalINTEL": "ConditionalINTEL",
    "DebugTemplate": "DebugTypeTemplate",
    "DebugTemplateParameter": "DebugTypeTemplateParameter",
    "DebugTemplateTemplateParameter": "DebugTypeTemplateTemplateParameter",
    "DebugTemplateParameterPack": "DebugTypeTemplateParameterPack",
    "DebugFunctionDecl": "DebugFunctionDeclaration",
    "DebugCompileUnit": "DebugCompilationUnit",
}
# The extended instructions that llvm-spirv spells out, and that no Khronos grammar has.
OUTSIDE_GRAMMAR = {
    "DebugModule": 200, "DebugTypeSubrange": 201, "DebugTypeArrayDynamic": 202,
    "DebugTypeString": 203, "NonSemanticAuxDataFunctionMetadata": 0,
    "NonSemanticAuxDataFunctionAttribute": 1, "NonSemanticAuxDataGlobalVariableMetadata": 2,
    "NonSemanticAuxDataGlobalVariableAttribute": 3,
}  # fmt: skip
THEIR_SPELLINGS = {SPELLINGS[name]: name for name in list(SPELLINGS)[:3]}


def _names(kind: str, context: Context) -> Table | None:
    if kind == "LiteralExtInstInteger":
        return context.extended
    return grammar.table(kind) if grammar.is_enumeration(kind) else None


class Parser(Tokens):
    """Reads the text. An instruction is its word count, its opcode's name and its operands."""

    left = 0  # the words that the count still promises
    has_string = False

    def more(self) -> bool:
        """Counts are often wrong on lines with strings, so there the line decides."""
        if self.at == len(self.tokens):
            return False
        last_line = self.token_lines[self.at - 1] + self.tokens[self.at - 1].count("\n")
        same_line = self.token_lines[self.at] == last_line
        return same_line if self.has_string else self.left > 0 or self.tokens[self.at][0] == '"'

    def word(self, names: Table | None = None, what: str = "number") -> int:
        token = self.next()
        self.left -= 1
        if len(token) < 10 and token.isdecimal():  # nearly all are, and these fit
            return int(token)
        if INTEGER.fullmatch(token):  # decimal, even with a leading zero
            return numbers.parse_integer(str(int(token)), numbers.WORD)
        if what == "LiteralExtInstInteger" and token in OUTSIDE_GRAMMAR:
            return OUTSIDE_GRAMMAR[token]
        return lookup(names, SPELLINGS.get(token, token), what).number

    def take(self, kind: str) -> Any:
        if kind.startswith("Id"):
            return self.word(None, kind)
        if kind == "LiteralString":
            self.has_string = True
            return self.string().replace('\\"', '"')
        if kind == NUMBER:
            return join_words(self.word() for _ in range(0, self.context.number.bits, 32))
        # SPV_INTEL_function_variants spells out a comparison's opcode as a plain literal.
        return self.word(OP if kind == "LiteralInteger" else _names(kind, self.context), kind)

    def read_one(self) -> Instruction:
        count = self.word()
        entry = lookup(OP, self.next(), "opcode")
        self.left, self.has_string = count - 1, False
        if not count:  # llvm-spirv passes over such a line
            return ()
        return self.operands_of(entry)


def parse(text: str) -> Module:
    parser = Parser(text, TOKEN)
    try:
        magic, version, generator, bound, _ = [parser.word() for _ in range(5)]
    except InvalidModuleError as error:
        raise located(error, "the header") from None
    if magic != MAGIC:
        raise InvalidModuleError(f"the header does not start with {MAGIC}")
    parser.read_all(parser.read_one)
    return Module(parser.instructions, bound, version, generator, parser.lines)


def _show(kind: str, value: Any, context: Context, imported: str) -> str:
    if isinstance(value, str):
        if value.endswith("\\"):  # it would escape the closing quote, and has no escape itself
            raise UnsupportedError(f"a string in .spt cannot end in a backslash: {value[-40:]!r}")
        return '"' + value.replace('"', '\\"') + '"'
    if kind == NUMBER:
        return " ".join(map(str, split_words(value, context.number.bits)))
    named_set = imported == "OpenCL.std" or "debug" in imported.lower()
    names = _names(kind, context)
    if names and (kind in SPELLED_OUT or (kind == "LiteralExtInstInteger" and named_set)):
        return THEIR_SPELLINGS.get(names.name(value), names.name(value))
    return str(value)


def format(module: Module) -> str:
    context = Context()
    lines = [" ".join(map(str, module.header))]
    for inst, entry, operands in each(module, context):
        imported = context.sets[inst[3]] if entry.name == "ExtInst" else ""
        shown = [
            str(value) if kind.startswith("Id") else _show(kind, value, context, imported)
            for kind, value in operands
        ]
        lines.append(" ".join([str(len(inst)), entry.name, *shown]))
    return "".join(line + " \n" for line in lines)
