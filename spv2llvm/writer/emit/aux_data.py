"""Writes the attributes and metadata of functions and variables as NonSemantic.AuxData."""

from __future__ import annotations

from spv2llvm.ir.constants import NUMBERS
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Function, Global
from spv2llvm.mapping import aux_data
from spv2llvm.writer.emit.symbols import Symbols


def _add(symbols: Symbols, number: int, owner: Global, name: str, values: list[int]) -> None:
    out = symbols.out
    words = [out.imported(aux_data.SET), number, symbols.ids[owner], out.string(name), *values]
    out.add("notes", "ExtInst", [out.type(VOID), out.new_id(), *words])


def _describe(symbols: Symbols, owner: Global) -> None:
    out, is_function = symbols.out, isinstance(owner, Function)
    number = aux_data.FUNCTION_ATTRIBUTE if is_function else aux_data.VARIABLE_ATTRIBUTE
    for attribute in sorted(owner.attributes):
        name, *value = aux_data.attribute_parts(attribute)
        _add(symbols, number, owner, name, [*map(out.string, value)])
    number = aux_data.FUNCTION_METADATA if is_function else aux_data.VARIABLE_METADATA
    for kind, node in owner.metadata.items():
        ids = [
            out.string(each) if isinstance(each, str) else symbols.constant(each, {})
            for each in node.operands
            if isinstance(each, str)
            or (isinstance(each, NUMBERS) and symbols.type_rules.is_legal(each.type))
        ]
        if aux_data.is_carried(kind) and len(ids) == len(node.operands):  # the set has no nesting
            _add(symbols, number, owner, kind, ids)


def write(symbols: Symbols) -> None:
    """Once all functions are written."""
    for owner in symbols.out.module.globals.values():
        if owner in symbols.ids:
            _describe(symbols, owner)
