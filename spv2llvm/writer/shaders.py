"""Decides which of a shader's functions stay functions."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.llvm import constants, ssa
from spv2llvm.llvm.inline import bottom_up, inline_calls
from spv2llvm.llvm.types import Type
from spv2llvm.llvm.values import Function, Inst, Value
from spv2llvm.writer.pointers import is_handle, is_logical
from spv2llvm.writer.symbols import Symbols


def _is_special(type: Type) -> bool:
    return is_logical(type) or is_handle(type) or any(map(_is_special, type.member_types))


def _variable_type(values: list[Value]) -> Type | None:
    found = {
        value.detail if value.opname == "alloca" and not value.operands else None
        for value in values
    }
    return found.pop() if len(found) == 1 else None


def inline_where_needed(roots: Sequence[Function], symbols: Symbols) -> None:
    """Inlines what takes or gives an image, or a pointer that is not a whole variable."""
    order = bottom_up(roots)
    calls: dict[Function, list[Inst]] = {}
    for inst in [inst for function in order for inst in function.each() if inst.opname == "call"]:
        calls.setdefault(inst.detail, []).append(inst)
    # A Private variable that holds a pointer has to become a value, so it needs one function.
    holders = [
        each
        for each in symbols.out.module.variables
        if each.is_local and _is_special(each.value_type)
    ]
    inlined = set(order if holders else ())
    for function in order:
        special = [at for at, argument in enumerate(function.args) if _is_special(argument.type)]
        held = [
            _variable_type([call.operands[at] for call in calls.get(function, ())])
            for at in special
        ]
        fits = all(
            type and symbols.kinds.is_storable(type) and not _is_special(type) for type in held
        )
        stated = symbols.out.decoder.type_of(function)
        if stated and not function.is_local:
            symbols.parameters |= {
                function.args[at]: stated.operands[at + 1].element
                for at in special
                if is_logical(function.args[at].type)
            }
        elif fits:
            symbols.parameters |= {
                function.args[at]: symbols.out.decl(type) for at, type in zip(special, held) if type
            }
        if (
            stated
            or not fits
            or _is_special(function.ftype.return_type)
            or function in roots
            or any(a.by_value for a in function.args)
        ):
            inlined.add(function)
    for function in order:
        if function not in inlined or function in roots:
            inline_calls(function, inlined.__contains__)
            own: dict[Value, Inst] = {
                each: Inst("alloca", each.type, [], each.value_type) for each in holders
            }
            function.blocks[0].instructions[:0] = own.values()
            ssa.replace(function, own)
            special_variables = {
                each for each in ssa.promotable(function) if _is_special(each.detail)
            }
            ssa.promote(function, special_variables, constants.undef)
