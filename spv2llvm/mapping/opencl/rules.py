"""Handlers that are chosen by a pattern on a function's name."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Generic, TypeVar

from spv2llvm.lazy import Lazy

Rule = TypeVar("Rule")
INNERMOST_GROUP = re.compile(r"\([^()]*\)")
LITERAL_START = re.compile(r"(?:^|\|)(\w*)(?![?*{])")


def _starts(pattern: str) -> tuple[str, ...]:
    """The letters that each of its alternatives must start with, which may be none."""
    groups = 1
    while groups:
        pattern, groups = INNERMOST_GROUP.subn(".", pattern)
    return tuple(LITERAL_START.findall(pattern))


# Compiling the patterns would add a twentieth to the time of a small module. So one is compiled
# only for a name that starts as it does.
STARTS = Lazy(_starts)
COMPILED = Lazy[str, re.Pattern[str]](re.compile)


class Rules(Generic[Rule]):
    """A list of rules, each with the pattern of the names that it is for."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, Rule]] = []

    def add(self, *patterns: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.rows.append(("|".join(patterns), rule))
            return rule

        return register

    def find(self, name: str) -> tuple[Rule, re.Match[str]] | None:
        """The first that matches the whole name."""
        for pattern, rule in self.rows:
            if name.startswith(STARTS[pattern]) and (match := COMPILED[pattern].fullmatch(name)):
                return rule, match
        return None
