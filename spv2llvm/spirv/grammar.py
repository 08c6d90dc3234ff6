"""The Khronos grammar, as tables of instructions and enumerants (see tools/make_grammar.py)."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import cache

with open(os.path.join(os.path.dirname(__file__), "grammar.json"), "rb") as _file:
    _DATA = json.load(_file)

# SPV_INTEL_global_variable_decorations was replaced before it reached the Khronos grammar. DPC++
# still asks for it, and Intel's drivers take it.
_DRAFT = "GlobalVariableDecorationsINTEL"
DRAFTS = {
    "Capability": [f"{_DRAFT}|6146|||SPV_INTEL_global_variable_decorations|||"],
    "Decoration": [
        f"HostAccessDraftINTEL|6147|LiteralInteger LiteralString|{_DRAFT}||||",
        f"InitModeDraftINTEL|6148|LiteralInteger|{_DRAFT}||||",
        f"ImplementInCSRINTEL|6149|LiteralInteger|{_DRAFT}||||",
    ],
}
MASKS = frozenset(_DATA["masks"])
SHADER_DEBUG_SET = "NonSemantic.Shader.DebugInfo"


class Entry:
    """An instruction or an enumerant."""

    __slots__ = (
        "aliases", "capabilities", "extensions", "family", "has_result", "has_type", "kind",
        "name", "number", "operands", "version",
    )  # fmt: skip

    def __init__(self, kind: str, row: str) -> None:
        name, number, operands, capabilities, extensions, version, aliases, family = row.split("|")
        self.kind, self.name, self.number, self.family = kind, name, int(number), family
        self.operands = operands.split()  # kinds; `?` marks an optional one, `*` a repeated one
        self.capabilities = capabilities.split()  # any one of them enables it
        self.extensions = extensions.split()
        self.version = version_word(version) if version else None  # since which it is core
        self.aliases = aliases.split()
        self.has_type = operands.startswith("IdResultType")
        self.has_result = "IdResult" in self.operands[:2]

    def __reduce__(self) -> tuple[Callable[..., Entry], tuple[str, ...]]:
        """Unpickling gives the existing entry, so that `is` still compares them."""
        return (_named, (self.kind, self.name)) if self.kind else (just, (self.capabilities[0],))

    @property
    def arguments(self) -> list[str]:
        """The operand kinds after the result type and id."""
        return self.operands[self.has_type + self.has_result :]


class Table:
    """The entries of one operand kind or instruction set. `table["Name"]` is a number."""

    def __init__(self, kind: str) -> None:
        entries = [Entry(kind, row) for row in (*_DATA["tables"][kind], *DRAFTS.get(kind, ()))]
        self.by_number = {entry.number: entry for entry in reversed(entries)}
        self.by_name = {name: e for e in entries for name in (e.name, *e.aliases)}

    def __getitem__(self, name: str) -> int:
        return self.by_name[name].number

    def name(self, number: int) -> str:
        entry = self.by_number.get(number)
        return entry.name if entry else str(number)


@cache
def version_word(text: str) -> int:
    major, minor = text.split(".")
    return (int(major) << 16) | (int(minor) << 8)


def version_text(word: int) -> str:
    return f"{(word >> 16) & 255}.{(word >> 8) & 255}"


def is_enumeration(kind: str) -> bool:
    return kind in _DATA["tables"]


@cache
def table(kind: str) -> Table:
    return Table(kind)


@cache
def just(capability: str) -> Entry:
    """A made-up entry that needs this capability and nothing else."""
    return Entry("", f"|0||{capability}||1.0||")


def _named(kind: str, name: str) -> Entry:
    return table(kind).by_name[name]


def extended_set(imported: str) -> Table | None:
    """The instructions of the set imported under this name, if the grammar has them."""
    if imported == "SPIRV.debug":  # llvm-spirv's old name
        imported = "OpenCL.DebugInfo.100"
    for name in (imported, imported.rpartition(".")[0]):  # some names end in their revision
        if name in _DATA["sets"]:
            return table(name)
    return None


OP = table("Op")
DECORATION = table("Decoration")
STORAGE = table("StorageClass")
LATEST = version_word("1.6")
