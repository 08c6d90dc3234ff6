"""The syntax of spirv-as and spirv-dis."""

from __future__ import annotations

import re
from typing import Any

from spv2llvm.errors import InvalidModuleError
from spv2llvm.spirv import grammar, numbers
from spv2llvm.spirv.grammar import MASKS, OP
from spv2llvm.spirv.module import Instruction, Module, instruction, pack_string, unpack_string
from spv2llvm.spirv.numbers import WORD
from spv2llvm.spirv.operands import NUMBER, Context, NumberType, bits_of, each
from spv2llvm.spirv.tokens import Tokens, lookup

TOKEN = re.compile(r'\n|;[^\n]*|"(?:[^"\\]++|\\.)*+"|[^\s;]+', re.DOTALL)
OPCODE = re.compile(r"Op[A-Z]\w*")
NAME = OP["Name"]
FLOAT = NumberType(32, is_float=True)


class Assembler(Tokens):
    """Reads assembly, and numbers the ids in the order in which they first appear."""

    def __init__(self, text: str) -> None:
        super().__init__(text, TOKEN)
        self.ids: dict[str, int] = {}
        self.result = ""  # written before the opcode, and not yet taken
        self.has_raw_word = False

    def more(self) -> bool:
        if self.result:
            return True
        ahead = self.tokens[self.at : self.at + 2]
        return bool(ahead) and not (ahead[-1] == "=" or OPCODE.fullmatch(ahead[0]))

    def has_surplus(self) -> bool:
        """After a raw word anything may follow. Otherwise a raw word starts an instruction."""
        if not self.more():
            return False
        if not self.has_raw_word and self.tokens[self.at][0] != "!":
            raise InvalidModuleError(f"'{self.tokens[self.at][:40]}' is one operand too many")
        return self.has_raw_word

    def id(self, token: str) -> int:
        if token[0] != "%" or len(token) < 2:
            raise InvalidModuleError(f"expected an id, found '{token[:40]}'")
        return self.ids.setdefault(token, len(self.ids) + 1)

    def read_one(self) -> Instruction:
        token, self.has_raw_word = self.next(), False
        if token[0] == "!":
            return self.raw_instruction(token)
        if token[0] == "%":
            if self.next() != "=":
                raise InvalidModuleError(f"expected '=' after {token[:40]}")
            self.result, token = token, self.next()
        if not OPCODE.fullmatch(token):
            raise InvalidModuleError(f"expected an instruction, found '{token[:40]}'")
        entry = lookup(OP, token[2:], "opcode after Op")
        if entry.has_result != bool(self.result):
            raise InvalidModuleError(
                f"{token} {'needs a' if entry.has_result else 'has no'} result"
            )
        return self.operands_of(entry)

    def raw_instruction(self, first: str) -> Instruction:
        """`!n` in place of an opcode: the operands are whatever they look like."""
        words: list[int] = []
        while self.more():
            start = self.tokens[self.at][0]
            if start == '"':
                words += pack_string(self.take("LiteralString"))
            else:
                words.append(self.take("IdRef" if start == "%" else "LiteralInteger"))
        return instruction(numbers.parse_integer(first[1:], WORD) & 0xFFFF, words)

    def take(self, kind: str) -> Any:
        if kind == "IdResult":
            result, self.result = self.result, ""
            return self.id(result)
        if kind == "LiteralString":
            return re.sub(r"(?s)\\(.)", r"\1", self.string())
        token = self.next()
        if token[0] == "!":
            word, self.has_raw_word = numbers.parse_integer(token[1:], WORD), True
            if kind == NUMBER and self.context.number.bits > 32:
                word |= numbers.parse_integer(self.next().removeprefix("!"), WORD) << 32
            return word
        if kind.startswith("Id"):
            return self.id(token)
        if kind in (NUMBER, "LiteralFloat"):
            type = self.context.number if kind == NUMBER else FLOAT
            return (numbers.parse_float if type.is_float else numbers.parse_integer)(token, type)
        if kind == "LiteralSpecConstantOpInteger":
            return lookup(OP, token, "opcode").number
        if kind == "LiteralExtInstInteger" and not token.isdigit():
            return lookup(self.context.extended, token, "extended instruction").number
        if kind.startswith("Literal"):
            return numbers.parse_integer(token, WORD)
        if kind == "Raw":
            return self.id(token) if token[0] == "%" else numbers.parse_integer(token, WORD)
        names = token.split("|") if kind in MASKS else [token]
        return sum({lookup(grammar.table(kind), name, kind).number for name in names})


def assemble(text: str, version: int = grammar.LATEST) -> Module:
    """`version` holds unless the text starts with spirv-dis's header."""
    if stated := re.match(r"\s*; SPIR-V\s+; Version: (\d\.\d)", text):
        version = grammar.version_word(stated[1])
    assembler = Assembler(text)
    assembler.read_all(assembler.read_one)
    return Module(assembler.instructions, len(assembler.ids) + 1, version, lines=assembler.lines)


def _id_names(module: Module) -> dict[int, str]:
    """A distinct name for each id that has an OpName."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    for inst in module.instructions:
        if (inst[0] & 0xFFFF) == NAME and len(inst) > 2 and (inst[-1] >> 24) == 0:
            _, id, *text = inst
            name = re.sub(r"[^A-Za-z0-9_]", "_", unpack_string(text)[0])
            while not name or name.isdigit() or name in taken:
                name += f"_{id}"
            taken.add(names.setdefault(id, name))
    return names


def _show(kind: str, value: Any, context: Context) -> str:
    if isinstance(value, str):
        return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    if kind in (NUMBER, "LiteralFloat"):
        type = context.number if kind == NUMBER else FLOAT
        if not type.is_float:
            return str(numbers.signed(value, type))
        if (type.bits, type.encoding) in numbers.EXPONENT_BITS:
            return numbers.format_float(value % (1 << type.bits), type)
    elif kind == "LiteralSpecConstantOpInteger":
        return OP.name(value)
    elif kind == "LiteralExtInstInteger" and context.extended:
        return context.extended.name(value)
    elif kind.startswith("Literal"):
        return str(value)
    elif kind != "Raw":
        entries = grammar.table(kind).by_number
        parts = bits_of(value) if kind in MASKS and value else [value]
        if all(part in entries for part in parts):
            return "|".join(entries[part].name for part in parts)
    return f"!{value}"


def disassemble(module: Module) -> str:
    names, context = _id_names(module), Context()
    lines = ["; SPIR-V", f"; Version: {grammar.version_text(module.version)}"]
    for inst, entry, operands in each(module, context):
        words = [
            f"%{names.get(value) or value}"
            if kind.startswith("Id")
            else _show(kind, value, context)
            for kind, value in operands
        ]
        if operands and operands[-1][0] == "Raw":  # which only assembles after another raw word
            known = [word for word, (kind, _) in zip(words, operands) if kind != "Raw"]
            if not any(word[0] == "!" for word in known):
                raise InvalidModuleError(f"{module.locate(inst)}: it has too many operands")
        result = words.pop(entry.has_type) + " =" if entry.has_result else ""
        lines.append(" ".join([f"{result:>14}", f"Op{entry.name}", *words]))
    return "\n".join(lines) + "\n"
