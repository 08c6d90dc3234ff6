"""A `DIExpression` as a DebugExpression."""

from __future__ import annotations

from spv2llvm.mapping.debug_info import LAST_COMMON_OPERATION, OPERATIONS, SHADER_200
from spv2llvm.writer.debug.section import Section

NUMBERS = {f"DW_OP_{name}": number for number, (name, _) in OPERATIONS.items()}
# DWARF's numbers for the encodings that a conversion names.
ENCODINGS = {
    "DW_ATE_boolean": 2, "DW_ATE_signed": 5, "DW_ATE_signed_char": 6, "DW_ATE_unsigned": 7,
    "DW_ATE_unsigned_char": 8,
}  # fmt: skip
FRAGMENT = "DW_OP_LLVM_fragment"


def words_of(text: str) -> list[str]:
    return text.removeprefix("!DIExpression(").removesuffix(")").replace(",", " ").split()


def split_fragment(words: list[str]) -> tuple[list[str], list[str]]:
    """What computes a value, and what says which part of the variable that is."""
    return (words[:-3], words[-3:]) if words[-3:-2] == [FRAGMENT] else (words, [])


def expression(section: Section, words: list[str]) -> int | None:
    """None if the set lacks an operation, or an operand needs more than a word."""
    has_all = section.set.name == SHADER_200 or section.out.target.has_extra_operations
    rest = words[2:] if words[:2] == ["DW_OP_LLVM_arg", "0"] else words
    operations = []
    while rest:
        number = NUMBERS.get(rest[0])
        if number is None or (number > LAST_COMMON_OPERATION and not has_all):
            return None
        name, count = OPERATIONS[number]
        texts, rest = rest[1 : count + 1], rest[count + 1 :]
        operands = [int(each) if each.isdigit() else ENCODINGS.get(each, -1) for each in texts]
        if name == "consts":
            signed = operands[0] - (operands[0] >> 63 << 64)
            operands = [signed & 0xFFFFFFFF if abs(signed) < (1 << 31) else -1]
        if name == "LLVM_arg" or any(each >> 32 for each in operands):
            return None
        operations.append((number, operands))
    is_literal = section.set.is_opencl
    ids = [
        section.once(
            "Operation", {"operation": n}, own if is_literal else [*map(section.number, own)]
        )
        for n, own in operations
    ]
    return section.once("Expression", {}, ids)
