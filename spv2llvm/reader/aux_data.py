"""Gives functions and variables the attributes and metadata that NonSemantic.AuxData holds."""

from __future__ import annotations

import re

from spv2llvm.errors import InvalidModuleError, located
from spv2llvm.ir.values import Global
from spv2llvm.mapping import aux_data
from spv2llvm.reader.checks import require
from spv2llvm.reader.context import ModuleContext, undefined
from spv2llvm.spirv.module import Instruction


def _restore(context: ModuleContext, inst: Instruction) -> None:
    require(len(inst) >= 7 and inst[6] in context.strings, "it needs a target and a name")
    number, owner, name, *rest = inst[4:]
    target = context.functions.get(owner) or context.values.get(owner)
    if not isinstance(target, Global):
        return
    values = [
        context.strings[id] if id in context.strings else context.values.get(id) or undefined(id)
        for id in rest
    ]
    kind = context.strings[name]
    if number in (aux_data.FUNCTION_ATTRIBUTE, aux_data.VARIABLE_ATTRIBUTE):
        texts = [each for each in values if isinstance(each, str)]
        require(texts == values, "an attribute's value is not a string")
        target.attributes = {*target.attributes, aux_data.attribute_text([kind, *texts])}
    elif kind not in target.metadata and aux_data.is_carried(kind):
        require(re.fullmatch(r"[-a-zA-Z$._][-\w$.]*", kind), f"{kind!r} cannot name metadata")
        target.set_metadata(kind, context.module.node(*values))


def restore(context: ModuleContext) -> None:
    for inst in context.debug.values():
        if context.sets.get(inst[3]) == aux_data.SET and inst[4] <= aux_data.VARIABLE_ATTRIBUTE:
            try:
                _restore(context, inst)
            except InvalidModuleError as error:
                raise located(error, context.source.locate(inst)) from None
