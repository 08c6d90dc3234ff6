"""Keeps lookup tables out of private memory, where every invocation would fill its own copy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from spv2llvm.cpu.forms.unit import CANONICAL, Unit
from spv2llvm.ir import op
from spv2llvm.ir.constants import Aggregate, Bytes, Expression, Undefined
from spv2llvm.ir.instructions import Alloca, Cast, Load, Store, callee_name
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Function, Inst, Value, Variable
from spv2llvm.mapping.storage import SPACE

LARGE = 64  # scalars: a larger constant is copied in a loop, and not stored one scalar at a time
Users = Mapping[Value, Sequence[Value]]


def _users(function: Function) -> Users:
    """Constant expressions count as users too."""
    found: dict[Value, list[Value]] = {}
    pending: list[Value] = list(function.each())
    for user in pending:  # which grows meanwhile
        for operand in user.operands:
            if isinstance(operand, Expression) and operand not in found:
                pending.append(operand)
            found.setdefault(operand, []).append(user)
    return found


def _writers(pointer: Value, users: Users) -> list[Value]:
    """The users that may write through it."""
    found, pending = [], [pointer]
    while pending:
        for user in users.get(pending.pop(), ()):
            if (user.inst if isinstance(user, Expression) else user).opcode is op.GEP:
                pending.append(user)
            elif not (isinstance(user, Load) or callee_name(user).startswith("llvm.lifetime")):
                found.append(user)
    return found


def _contents(pointer: Value) -> Value | None:
    is_table = isinstance(pointer, Variable) and pointer.global_constant
    return pointer.initializer if isinstance(pointer, Variable) and is_table else None


def _written(writer: Value, variable: Value, layout: DataLayout) -> Value | None:
    """The constant that it puts at the start of the variable, if that is all it does."""
    found = None
    if isinstance(writer, Store) and writer.pointer is variable:
        value = writer.value
        whole = _contents(value.pointer) if isinstance(value, Load) else value
        found = whole if whole and whole.type is value.type else None
    elif callee_name(writer).startswith("llvm.memcpy") and writer.operands[0] is variable:
        whole = _contents(writer.operands[1])
        found = whole if whole and writer.operands[2].known == layout.size(whole.type) else None
    return found if found and _is_plain(found) else None


def _is_plain(value: Value) -> bool:
    """Whether it is an array or a struct of numbers alone."""
    pending = [value.type]
    for type in pending:  # which grows meanwhile
        pending += type.fields if type.kind == "struct" else [type.element] if type.count else []
    has_numbers = all(type.kind not in ("pointer", "target") for type in pending)
    return isinstance(value, (Aggregate, Bytes)) and value.type.is_aggregate and has_numbers


def _table(function: Function, value: Value, name: str) -> Variable:
    made = Variable(function.parent, value.type, name, SPACE["UniformConstant"])
    made.initializer, made.global_constant = value, True
    return made


def _copy_large_constants(function: Function) -> None:
    tables: dict[str, Variable] = {}
    for block in function.blocks:
        insts: list[Inst] = []
        for inst in block.instructions:
            value = inst.value if isinstance(inst, Store) else None
            if value and value.is_constant and value.type.leaves > LARGE and _is_plain(value):
                key = f"{value.type} {value.ref}"
                tables[key] = tables.get(key) or _table(function, value, "")
                insts.append(Load(value.type, tables[key]))
                inst.operands[0] = insts[-1]
            insts.append(inst)
        block.instructions = insts


@as_pass("share-tables", CANONICAL)
def share_tables(unit: Unit) -> None:
    """Replaces a variable that only ever holds one constant with one copy for all lanes.

    GLSL copies a constant array into a variable each time that it indexes it.
    """
    function = unit.source.function
    users, layout = _users(function), DataLayout(function.parent.data_layout)
    variables: list[Alloca | Variable] = [
        *(each for each in function.each() if isinstance(each, Alloca) and not each.operands),
        *(each for each in function.parent.variables if each.addrspace == SPACE["Private"]),
    ]
    needless: dict[Value, Value] = {}
    casts: dict[Value, Inst] = {}
    for variable in [each for each in variables if each in users]:
        writers = _writers(variable, users)
        values = [_written(writer, variable, layout) for writer in writers]
        if isinstance(variable, Variable) and not isinstance(
            variable.initializer, Undefined | None
        ):
            values.append(variable.initializer)
        type = variable.allocated if isinstance(variable, Alloca) else variable.value_type
        value = values[0] if values else None
        if not (value and _is_plain(value) and layout.size(value.type) == layout.size(type)):
            continue
        if not all(each and each.type is value.type and each.ref == value.ref for each in values):
            continue
        if isinstance(variable, Alloca):
            table = _table(function, value, variable.name)
            casts[variable] = Cast(op.ADDRSPACECAST, table, variable.type)
        else:
            variable.initializer, variable.global_constant = value, True
        needless |= dict.fromkeys(writers, variable)
    ssa.replace(function, needless)
    ssa.substitute(function, casts)
    _copy_large_constants(function)
