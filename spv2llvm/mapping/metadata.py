"""Checks `spirv.` metadata against the grammar, as anyone may have written or edited it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.constants import Float
from spv2llvm.ir.values import Module, Node
from spv2llvm.spirv.operands import Context, Source


def malformed(node: Node, problem: str) -> InvalidModuleError:
    return InvalidModuleError(f"metadata {node.ref}: {problem}")


def _fits(kind: str, value: object) -> bool:
    if kind == "LiteralString":
        return isinstance(value, str)
    if kind.startswith("Id"):  # a declaration, a number for a constant, or a value for its type
        return value is not None and not isinstance(value, str)
    if isinstance(value, int):
        return value < (1 << 32)
    return kind == "LiteralFloat" and isinstance(value, Float)


class _Decoded(Source):
    """Operands that are Python objects already."""

    def __init__(self, values: Sequence[object]) -> None:
        super().__init__(Context())
        self.rest = list(reversed(values))

    def more(self) -> bool:
        return bool(self.rest)

    def take(self, kind: str) -> object:
        if not _fits(kind, self.rest[-1]):
            raise InvalidModuleError(f"an operand is not of the kind {kind}")
        return self.rest.pop()


def operands_of(kinds: Sequence[str], values: Sequence[object]) -> list[tuple[str, Any]]:
    """Each value with its kind. Raises if one is missing or does not fit. Others are `Raw`."""
    source = _Decoded(values)
    return source.walk(kinds) + [("Raw", value) for value in reversed(source.rest)]


def check(node: Node, kinds: Sequence[str], values: Sequence[object]) -> None:
    """Raises unless the values, which come from this node, start with operands of these kinds."""
    try:
        operands_of(kinds, values)
    except InvalidModuleError as error:
        raise malformed(node, str(error)) from None


def rows(module: Module, name: str, kinds: Sequence[str]) -> list[list[Any]]:
    """The operands of each node of a named list. They start with operands of these kinds."""
    for node in module.named(name):
        check(node, kinds, node.plain)
    return [node.plain for node in module.named(name)]
