"""As much of the Itanium C++ name mangling as built-in functions use."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from spv2llvm.ir import types
from spv2llvm.ir.types import Type

SCALARS = {  # code: the name in OpenCL C, and the LLVM type
    "v": ("void", types.VOID), "b": ("bool", types.I1), "c": ("char", types.I8),
    "h": ("uchar", types.I8), "s": ("short", types.I16), "t": ("ushort", types.I16),
    "i": ("int", types.I32), "j": ("uint", types.I32), "l": ("long", types.I64),
    "m": ("ulong", types.I64), "Dh": ("half", types.HALF), "f": ("float", types.FLOAT),
    "d": ("double", types.DOUBLE), "DF16b": ("bfloat16", types.BFLOAT), "a": ("char", types.I8),
    "x": ("long", types.I64), "y": ("ulong", types.I64), "DF16_": ("half", types.HALF),
}  # fmt: skip
SIGNED_CODES = {type: code for code, (_, type) in reversed(SCALARS.items())}
UNSIGNED_CODES = SIGNED_CODES | {types.I8: "h", types.I16: "t", types.I32: "j", types.I64: "m"}
DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
PREFIX = re.compile(r"Dv[1-9]\d{0,2}_|[PR]|U7_Atomic|U(\d{1,2})|[rVK]+")
LEAF = re.compile(r"DF16[b_]|Dh|[a-z]|S[0-9A-Z]{0,8}_|\d+")


class CType(NamedTuple):
    """A parameter's type: a prefix such as `P` or `Dv4_` on an inner type, or else a leaf."""

    code: str
    inner: CType | None = None

    @property
    def leaf(self) -> str:
        return self.inner.leaf if self.inner else self.code

    @property
    def is_unsigned(self) -> bool:
        return self.leaf in ("h", "t", "j", "m", "y")

    @property
    def pointee(self) -> CType | None:
        found = self.inner if self.code in ("P", "R") else None
        while found and found.inner and found.code[0] in "UrVK":
            found = found.inner
        return found

    @property
    def type(self) -> Type | None:
        """Of a scalar or a vector."""
        if self.code.startswith("Dv") and self.leaf in SCALARS and self.leaf != "v":
            return types.vector(SCALARS[self.leaf][1], int(self.code[2:-1]))
        return SCALARS[self.code][1] if self.code in SCALARS else None


def named(name: str) -> CType:
    """A struct or an enum of this name."""
    return CType(f"{len(name)}{name}")


def pointer_to(pointee: CType, space: int, qualifiers: str = "") -> CType:
    qualifiers = (f"U{len(str(space)) + 2}AS{space}" if space else "") + qualifiers
    return CType("P", CType(qualifiers, pointee) if qualifiers else pointee)


def c_type(type: Type, unsigned: bool = False, pointee: Type = types.I8) -> CType:
    """How an LLVM type is mangled. The other arguments say what LLVM's types do not."""
    if type.lanes:
        return CType(f"Dv{type.lanes}_", c_type(type.element, unsigned))
    if type.kind == "pointer":
        return pointer_to(c_type(pointee, unsigned), type.addrspace)
    if type in SIGNED_CODES:
        return CType((UNSIGNED_CODES if unsigned else SIGNED_CODES)[type])
    if type.kind == "target":
        parts = [*map(c_name, type.fields), *map(str, type.numbers)]
        name = "__" + type.name.replace(".", "_") + "_" * bool(type.fields)
        return pointer_to(named("_".join([name, *parts])), 1)
    return named(c_name(type))


def c_name(type: Type, unsigned: bool = False) -> str:
    """The type's name in OpenCL C, such as `uint4`."""
    if type.lanes:
        return f"{c_name(type.element, unsigned)}{type.lanes}"
    if type in SIGNED_CODES:
        return SCALARS[(UNSIGNED_CODES if unsigned else SIGNED_CODES)[type]][0]
    return "t" + re.sub(r"[^A-Za-z0-9]+", "", type.text)[:60]


def mangle(name: str, parameters: list[CType]) -> str:
    """A function's symbol. A type that was spelled before becomes a reference, such as `S0_`."""
    seen: list[CType] = []

    def spell(type: CType) -> str:
        if type in seen:
            number, digits = seen.index(type) - 1, ""
            while number >= 0:
                number, digits = number // 36 or -1, DIGITS[number % 36] + digits
            return f"S{digits}_"
        text = type.code + (spell(type.inner) if type.inner else "")
        if type.inner or type.code[0].isdigit():
            seen.append(type)
        return text

    return f"_Z{len(name)}{name}" + ("".join(map(spell, parameters)) or "v")


@lru_cache(maxsize=4096)
def demangle(symbol: str) -> tuple[str, tuple[CType, ...]]:
    """The plain name, and the parameters up to the first that is not understood."""
    head = re.match(r"_Z(\d{1,4})", symbol)
    if not head:
        return symbol, ()
    at = head.end() + int(head[1])
    name, seen = symbol[head.end() : at], []
    parameters: list[CType] = []
    if template := re.match(r"I[a-z]+E[a-z]", symbol[at:]):
        at += template.end()
    while True:
        prefixes = []
        while code := _prefix(symbol, at):
            prefixes.append(code)
            at += len(code)
        leaf = LEAF.match(symbol, at)
        if not leaf:
            return name, tuple(parameters)
        at, type = leaf.end(), CType(leaf[0])
        if leaf[0].isdigit():
            at += int(leaf[0][:4])
            type = CType(symbol[leaf.start() : at])
            seen.append(type)
        elif leaf[0][0] == "S":
            number = int(leaf[0][1:-1], 36) + 1 if len(leaf[0]) > 2 else 0
            if number >= len(seen):
                return name, tuple(parameters)
            type = seen[number]
        for code in reversed(prefixes):
            type = CType(code, type)
            seen.append(type)
        parameters.append(type)


def _prefix(symbol: str, at: int) -> str:
    found = PREFIX.match(symbol, at)
    if found and found[1]:  # an address space, with the qualifiers after it
        end = found.end() + int(found[1])
        return symbol[at : len(symbol) - len(symbol[end:].lstrip("rVK"))]
    return found[0] if found else ""
