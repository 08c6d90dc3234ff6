"""A call that a rule rewrites, and the check that it has the signature which the rule expects.

A signature is a regular expression with one letter for each type: the result's, a colon, and then
those of the arguments. So `i:pi?` gives an integer, and takes a pointer and perhaps an integer.
"""

from __future__ import annotations

import re
from functools import cache

from spv2llvm.ir.fold import FoldingBuilder
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.values import Integer, Value
from spv2llvm.mapping.calls import Calls
from spv2llvm.mapping.mangling import CType, demangle

# The letters of a signature, each with the results of `_code` that it matches.
LETTERS = {
    "v": "(void)",
    "n": "(constant)",
    "i": "(constant|int)",
    "I": "(constant|ints?)",
    "f": "(float)",
    "F": "(floats?)",
    "N": "(constant|ints?|floats?)",
    "p": "(pointer)",
    "g": "(image)",
    "_": r"(\w+)",
}


class Mismatch(Exception):
    """The function only shares a built-in's name, so its call stays as it is."""


def _code(value: Value) -> str:
    type = value.type
    if type.name in ("spirv.Image", "spirv.SignedImage") and len(type.numbers) >= 4:
        return "image"
    return "constant" if isinstance(value, Integer) else type.scalar.kind + "s" * bool(type.lanes)


@cache
def _pattern(signature: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"[A-Za-z_]", lambda found: f"({LETTERS[found[0]]},)", signature))


class CallSite:
    """One call, with the means to build what replaces it."""

    def __init__(self, b: FoldingBuilder, calls: Calls, inst: Call) -> None:
        self.b, self.calls, self.inst = b, calls, inst
        self.args, self.type = list(inst.operands), inst.type

    def require(self, signature: str) -> None:
        arguments = "".join([f"{_code(each)}," for each in self.inst.operands])
        if not _pattern(signature).fullmatch(f"{_code(self.inst)},:{arguments}"):
            raise Mismatch

    def parameter(self, index: int) -> CType:
        """As the callee's mangled name spells it."""
        parameters = demangle(self.inst.callee.name)[1]
        if index >= min(len(parameters), len(self.args)):
            raise Mismatch
        return parameters[index]
