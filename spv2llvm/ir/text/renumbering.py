"""Turns the names that llvmlite makes up back into numbers, in the text that it prints.

llvmlite cannot leave a value without a name, and calls it ".1", ".2" and so on.
"""

from __future__ import annotations

import re

DEFINITION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
STRUCT = re.compile(r'^%"(\.\d+)" = type ', re.MULTILINE)
USE = re.compile(r'%"(\.\d+)"|^(\.\d+)(?=:$)', re.MULTILINE)  # a value, or a block's label
DEFINED = re.compile(r'^  %"(\.\d+)" = |^(\.\d+):$', re.MULTILINE)


def renumbered(text: str) -> str:
    """A name that a struct also has is kept."""
    structs = set(STRUCT.findall(text))

    def function(definition: re.Match[str]) -> str:
        head, _, body = definition[0].partition("\n")
        names = [value or label for value, label in USE.findall(head) + DEFINED.findall(body)]
        numbers = {name: at for at, name in enumerate(n for n in names if n not in structs)}

        def use(found: re.Match[str]) -> str:
            sigil, name = ("%", found[1]) if found[1] else ("", found[2])
            return f"{sigil}{numbers[name]}" if name in numbers else found[0]

        return USE.sub(use, definition[0])

    return DEFINITION.sub(function, text)
