"""Makes an entry point one function in SSA form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from spv2llvm.cpu.forms.unit import CANONICAL, DIRECT, INLINED, REDUCIBLE, TOKENLESS, Unit
from spv2llvm.ir import constants, op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import Aggregate
from spv2llvm.ir.instructions import Alloca, Cast, Gep, Load, Store
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import loop_form, ssa
from spv2llvm.ir.transforms.inline import inline_calls
from spv2llvm.ir.values import Inst, Value, Variable
from spv2llvm.mapping.opencl.from_opencl import Rewriter
from spv2llvm.mapping.storage import SPACE


@as_pass("inline", DIRECT, INLINED)
def inline(unit: Unit) -> None:
    """Inlines every call of a defined function."""
    inline_calls(unit.source.function)


@as_pass("rename-builtins", INLINED, CANONICAL)
def rename_builtins(unit: Unit) -> None:
    """Replaces OpenCL C's built-in functions with SPIR-V's, which the library is written for."""
    source = unit.source
    Rewriter(source.module, source.calls).rewrite(source.function)


@as_pass("promote", CANONICAL)
def promote(unit: Unit) -> None:
    """Puts the variables that are only loaded and stored whole in registers. They start as 0."""
    function = unit.source.function
    Graph(function).prune()
    ssa.promote(function, ssa.promotable(function), constants.zero)


def _writers(pointer: Value, users: Mapping[Value, Sequence[Inst]]) -> list[Inst]:
    """The instructions that may write through it."""
    found, pending = [], [pointer]
    while pending:
        for user in users.get(pending.pop(), ()):
            if isinstance(user, Gep):
                pending.append(user)
            elif not isinstance(user, Load):
                found.append(user)
    return found


@as_pass("share-tables", CANONICAL)
def share_tables(unit: Unit) -> None:
    """Replaces a variable that only ever holds one constant array with one copy for all lanes.

    GLSL copies a constant array into a variable to index it.
    """
    function = unit.source.function
    users, changes = ssa.users(function), dict[Value, Value]()
    for inst in function.each():
        if not isinstance(inst, Alloca) or inst.operands:
            continue
        stores = _writers(inst, users)
        if len(stores) == 1 and isinstance(stores[0], Store) and stores[0].pointer is inst:
            value = stores[0].value
            if isinstance(value, Aggregate) and value.type is inst.allocated:
                made = Variable(function.parent, value.type, inst.name, SPACE["UniformConstant"])
                made.initializer, made.global_constant = value, True
                inst.become(Cast(op.ADDRSPACECAST, made, inst.type))
                changes[stores[0]] = made
    ssa.replace(function, changes)


@as_pass("make-reducible", TOKENLESS, REDUCIBLE)
def make_reducible(unit: Unit) -> None:
    """Gives each cycle with several entries one header."""
    loop_form.make_reducible(unit.source.function)
