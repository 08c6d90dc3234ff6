"""NonSemantic.AuxData, which carries the attributes and metadata of LLVM's globals."""

from __future__ import annotations

import re

from spv2llvm.ir.text.names import quote, unquote
from spv2llvm.mapping.ignored import WRITER
from spv2llvm.mapping.opcodes import FUNCTION_CONTROLS

SET = "NonSemantic.AuxData"
FUNCTION_METADATA, FUNCTION_ATTRIBUTE, VARIABLE_METADATA, VARIABLE_ATTRIBUTE = range(4)
KEYWORDS = {*WRITER["attribute"], *FUNCTION_CONTROLS.values(), "optnone"}
KEYWORD = re.compile(r"(\w+)(?:\([\w:, ]*\))?")


def is_carried(kind: str) -> bool:
    """Whether an attachment needs this set, as SPIR-V has no way of its own to say it."""
    return kind != "dbg" and not kind.startswith("spirv.")


def attribute_parts(attribute: str) -> list[str]:
    """Its name, and its value if it has one."""
    return [unquote(each) for each in re.findall(r'"[^"]*"', attribute)] or [attribute]


def attribute_text(parts: list[str]) -> str:
    keyword = KEYWORD.fullmatch(parts[0])
    if len(parts) == 1 and keyword and keyword[1] in KEYWORDS:
        return parts[0]
    return "=".join(map(quote, parts[:2]))
