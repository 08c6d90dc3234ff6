"""What LLVM IR can say outside its instructions that has no meaning in SPIR-V, refused by name.

The rest is honoured, or is listed in `ignored.WRITER`. The writer and the JIT share this check.
"""

from __future__ import annotations

import re

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.text.line_parser import REFUSED_ATTRIBUTES

ATTRIBUTES = (*REFUSED_ATTRIBUTES, "naked", "returns_twice", "presplitcoroutine")
CONVENTIONS = ("amdgpu_kernel", "ptx_kernel")  # which would not become entry points
SPECIAL_GLOBALS = (
    "global_ctors", "global_dtors", "used", "compiler.used", "global.annotations", "cmdline",
    "embedded.module", "embedded.object",
)  # fmt: skip
# Each is a text that is quick to search for, a pattern that confirms it, and what that is.
# The pattern's group is what the message names.
ROWS = [
    *((f" {word}", rf" ({word})[ ,()]", "the attribute {}") for word in ATTRIBUTES),
    *((f" {word}", rf" ({word}) ", "a kernel of the convention {}") for word in CONVENTIONS),
    *((f" {word} ", rf" ({word}) ", "a function's {} data") for word in ("prefix", "prologue")),
    (" thread_local", r" (thread_local)[ (]", "a {} variable"),
    (" = appending ", r"\n@(?!llvm\.)\S+ = (appending) ", "the linkage {}"),
    ("\nmodule asm ", r"\n(module asm) ", "{}"),
    ('"hlsl.shader"', r'("hlsl.shader")', "an entry point marked {} and not by !spirv.EntryPoint"),
    ("\n!nvvm.annotations", r"\n(!nvvm.annotations) ", "the metadata {}"),
    ('datalayout = "E', r'datalayout = "(E)', "a big-endian data layout"),
    (' section ".', r' section ("\.(?:init_array|fini_array|ctors|dtors)[^"]*")', "the section {}"),
    ("\n@llvm.", rf"\n(@llvm\.(?!(?:{'|'.join(SPECIAL_GLOBALS)})(?:\.\d+)? )\S+)", "the global {}"),
    ('"VCFloatControl"', r'("VCFloatControl")="[1-9]', "the attribute {}"),
]


def _is_in_code(text: str, at: int) -> bool:
    """Whether this place is outside all strings. LLVM escapes the quotation marks inside one."""
    return not text.count('"', text.rfind("\n", 0, at + 1) + 1, at) % 2


def check(outside: str) -> None:
    """`outside` is LLVM's own printout without the functions' bodies, which the parser checks."""
    for clue, pattern, what in ROWS:
        for match in re.finditer(pattern, outside) if clue in outside else ():
            if _is_in_code(outside, match.start()):
                raise UnsupportedError(f"in the module: {what.format(match[1])} is not handled")
