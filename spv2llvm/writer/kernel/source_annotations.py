"""Turns what `__attribute__((annotate))` and SYCL's properties leave in the IR into decorations."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from spv2llvm.ir import constants
from spv2llvm.ir.instructions import Call
from spv2llvm.ir.values import Function, Global, Inst, Module, Value, Variable
from spv2llvm.mapping.linkage import uncast
from spv2llvm.spirv.grammar import DECORATION, version_word
from spv2llvm.writer.capabilities.requirements import Requirements

INTRINSICS = ("llvm.var.annotation", "llvm.ptr.annotation")
# SYCL spells a decoration as its number and its operands: {6442:"0,1"}.
PROPERTY = re.compile(r'\{(\d{1,9})(?::"?(\d{1,9}(?:"?,"?\d{1,9})*)"?)?\}')
INDIRECT = "ReferencedIndirectlyINTEL"


def decorate(module: Module, value: Value, decorations: Sequence[tuple[Any, ...]]) -> None:
    """Adds to those in its metadata."""
    earlier = value.metadata.get("spirv.Decorations")
    if decorations:
        listed = [*(earlier.operands if earlier else ()), *decorations]
        value.set_metadata("spirv.Decorations", module.node(*listed))


def _text(pointer: Value) -> str:
    variable = uncast(pointer)
    data = variable.initializer if isinstance(variable, Variable) else None
    if not isinstance(data, constants.Bytes):
        return ""
    return data.data.partition(b"\0")[0].decode(errors="surrogateescape")


def _decorations(text: str, needs: Requirements) -> list[tuple[Any, ...]]:
    """An annotation changes no result, so it is written only as far as the target allows."""
    stated = [
        (int(number), *map(int, re.findall(r"\d+", operands)))
        for number, operands in PROPERTY.findall(text)
    ]
    entries = [DECORATION.by_number.get(each[0]) for each in stated]
    if not PROPERTY.sub("", text) and all(entry and needs.permits(entry) for entry in entries):
        return list(stated)
    if needs.target.max_version < version_word("1.4"):
        return []
    needs.version("1.4", "an annotation")  # and not the extension, which is Vulkan's
    return [(DECORATION["UserSemantic"], text)]


def _annotate_globals(module: Module, needs: Requirements) -> None:
    listed = module.globals.get("llvm.global.annotations")
    if isinstance(listed, Variable) and listed.initializer:
        for row in constants.parts(listed.initializer):
            if len(row.operands) > 1 and isinstance(owner := uncast(row.operands[0]), Global):
                decorate(module, owner, _decorations(_text(row.operands[1]), needs))
    for function in module.functions:
        is_indirect = '"referenced-indirectly"' in function.attributes
        if is_indirect and needs.permits(DECORATION.by_name[INDIRECT]):
            decorate(module, function, [(DECORATION[INDIRECT],)])


def resolve(module: Module, needs: Requirements, read_body: Callable[[Function], None]) -> None:
    """The calls stay, and are removed with the other hints."""
    _annotate_globals(module, needs)
    if not any(name.startswith(INTRINSICS) for name in module.globals):
        return
    for function in module.functions:
        read_body(function)
        for inst in function.each():
            if isinstance(inst, Call) and inst.callee.name.startswith(INTRINSICS):
                pointer, text = uncast(inst.operands[0]), _text(inst.operands[1])
                if isinstance(pointer, Inst):
                    decorate(module, pointer, _decorations(text, needs))
