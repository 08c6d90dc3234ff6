"""Decides which of a shader's functions stay functions, and inlines the others."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.ir import constants
from spv2llvm.ir.instructions import Alloca, Call, Store
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import bottom_up, inline_calls
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Value, Variable
from spv2llvm.writer.emit.symbols import Symbols
from spv2llvm.writer.instructions import is_logical
from spv2llvm.writer.legalise.type_rules import nested_types
from spv2llvm.writer.shader import pointer_tables
from spv2llvm.writer.shader.pointers import is_handle


def _holds_pointer(type: Type) -> bool:
    """Whether it is or holds a pointer or a handle."""
    return any(is_logical(part) or is_handle(part) for part in nested_types(type))


def _variable_type(values: list[Value]) -> Type | None:
    """What they all hold, if they are local variables of one type."""
    found = {
        value.allocated if isinstance(value, Alloca) and not value.operands else None
        for value in values
    }
    return found.pop() if len(found) == 1 else None


def _can_stay(function: Function, calls: list[Call], symbols: Symbols) -> bool:
    """Whether calls to it can be written as calls. Notes what its pointers point at."""
    pointers = [(at, each) for at, each in enumerate(function.args) if _holds_pointer(each.type)]
    stated = symbols.out.decoder.type_of(function)
    if stated and not function.is_local:
        _, *parameters = symbols.signature(function).operands
        for at, argument in pointers:
            if is_logical(argument.type) and parameters[at].op == "TypePointer":
                symbols.parameters[argument] = parameters[at].element
        return False
    held: dict[Value, Type] = {}
    for at, argument in pointers:
        type = _variable_type([call.operands[at] for call in calls])
        if not type or not symbols.type_rules.is_storable(type) or _holds_pointer(type):
            return False
        held[argument] = type
    symbols.parameters |= {argument: symbols.out.decl(type) for argument, type in held.items()}
    is_copied = any(argument.by_value for argument in function.args)
    return not (stated or is_copied or _holds_pointer(function.ftype.return_type))


def _pointer_variables(function: Function) -> list[Alloca]:
    return [
        inst for inst in function.each() if type(inst) is Alloca and _holds_pointer(inst.allocated)
    ]


def _keep_in_values(function: Function, holders: list[Variable], layout: DataLayout) -> None:
    """Removes the variables that hold pointers or handles. `holders` are the global ones."""
    function.blocks[0].instructions[:0] = [
        Store(each.initializer, each) for each in holders if each.initializer
    ]
    held: dict[Value, Type] = {each: each.value_type for each in holders}
    held |= {
        each: each.allocated for each in _pointer_variables(function) if each.allocated.is_aggregate
    }
    pointer_tables.split(function, layout, held)
    if pointers := _pointer_variables(function):
        ssa.promote(function, ssa.promotable(function) & set(pointers), constants.Undef)


def inline_where_needed(roots: Sequence[Function], symbols: Symbols) -> None:
    """Inlines what takes or gives an image, or a pointer that is not a whole variable."""
    order, is_root = bottom_up(roots), set(roots).__contains__
    calls: dict[Function, list[Call]] = {}
    for inst in [inst for function in order for inst in function.each() if isinstance(inst, Call)]:
        calls.setdefault(inst.callee, []).append(inst)
    # A Private variable that holds a pointer has to become a value, so it needs one function.
    holders = [
        each
        for each in symbols.out.module.variables
        if each.is_local and _holds_pointer(each.value_type)
    ]
    inlined = {
        function
        for function in order
        if not _can_stay(function, calls.get(function, []), symbols) or is_root(function) or holders
    }
    for function in order:
        if function not in inlined or is_root(function):
            inline_calls(function, inlined.__contains__, notes_calls=True)
            _keep_in_values(function, holders, symbols.type_rules.layout)
