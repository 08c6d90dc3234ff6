"""What LLVM says about globals that SPIR-V says otherwise: aliases, constructors and linkage."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.text.parser import Alias
from spv2llvm.ir.types import VOID
from spv2llvm.ir.values import Function, Module, Value, Variable
from spv2llvm.mapping.entries import MODE, EntryPoint
from spv2llvm.mapping.storage import is_shader

CONSTRUCTORS = {"llvm.global_ctors": "Initializer", "llvm.global_dtors": "Finalizer"}


def uncast(value: Value) -> Value:
    """The pointer that is left without the casts around it, be they constant or not."""
    inst = value.inst if isinstance(value, constants.Expression) else value
    return uncast(inst.operands[0]) if inst.opcode in (op.ADDRSPACECAST, op.BITCAST) else value


def _forwarder(alias: Alias, target: Function) -> Function:
    """A function with the alias's name that calls its target."""
    made = Function(target.parent, target.ftype, alias.name)
    made.linkage, made.calling_convention = alias.linkage, target.calling_convention
    made.metadata = {key: node for key, node in target.metadata.items() if key != "dbg"}
    made.args = [each.copy() for each in target.args]
    b = Builder(made.parent, made.append_basic_block())
    result = b.call(target, made.args)
    b.ret(None if result.type is VOID else result)
    return made


def export_aliases(aliases: Sequence[Alias], entries: list[EntryPoint]) -> dict[Variable, Alias]:
    """Adds a function for each alias of one. Gives the variables that take an alias's name.

    A variable can have only one name. So any other alias into one serves only this module, and is
    refused if the module is nothing but a library.
    """
    renamed: dict[Variable, Alias] = {}
    for alias in aliases:
        target = uncast(alias.target)
        if isinstance(target, Function):
            made = _forwarder(alias, target)
            same = [entry for entry in entries if entry.function is target]
            entries += [entry._replace(name=alias.name, function=made) for entry in same]
        elif isinstance(target, Variable) and target.is_local and target not in renamed:
            renamed[target] = alias
        elif not entries:
            raise UnsupportedError(
                f"the alias @{alias.name} cannot be exported: SPIR-V has one name for a variable, "
                "and none for a part of one"
            )
    return renamed


def _in_order(listed: Variable) -> list[Function]:
    """Constructors run by rising priority, and destructors in the opposite order."""
    initialiser = listed.initializer
    rows = [constants.parts(row) for row in constants.parts(initialiser)] if initialiser else []
    rows.sort(key=lambda row: row[0].known or 0)
    called = [uncast(row[1]) for row in rows if not isinstance(row[1], constants.Zero)]
    functions = [each for each in called if isinstance(each, Function) and not each.args]
    if functions != called:
        raise UnsupportedError(f"{listed.ref} lists what is not a function without parameters")
    return functions[::-1] if CONSTRUCTORS[listed.name] == "Finalizer" else functions


def add_constructors(module: Module, entries: list[EntryPoint]) -> None:
    """One entry point calls them all, as SPIR-V does not say in which order several would run."""
    for name, mode in CONSTRUCTORS.items():
        listed = module.globals.get(name)
        functions = _in_order(listed) if isinstance(listed, Variable) else []
        if not functions:
            continue
        if is_shader(module.triple):
            raise UnsupportedError(f"a shader cannot have @{name}")
        entry = next((each for each in entries if [each.function] == functions), None)
        if not entry:
            kernel = Function(module, types.function(VOID, []), name.replace("llvm.", "__"))
            b = Builder(module, kernel.append_basic_block())
            for function in functions:
                b.call(function, [])
            b.ret()
            entries.append(entry := EntryPoint(kernel.name, "Kernel", kernel, [], []))
        entry.modes.append((MODE[mode],))


def kept(module: Module) -> list[Value]:
    """What `llvm.used` and `llvm.compiler.used` list. The host finds these by name."""
    lists = [module.globals.get(name) for name in ("llvm.used", "llvm.compiler.used")]
    return [
        uncast(each)
        for listed in lists
        if isinstance(listed, Variable) and listed.initializer
        for each in listed.initializer.operands
    ]


def _holds_function(value: Value) -> bool:
    return isinstance(value, Function) or any(map(_holds_function, value.operands))


def is_discardable(variable: Variable) -> bool:
    """Whether it is a vtable that every module which uses it defines, so an unused one may go.

    That matters because writing a function's address takes a vendor's extension.
    """
    value = variable.initializer
    return variable.linkage.startswith("linkonce") and value is not None and _holds_function(value)


def localise(module: Module) -> None:
    """An `available_externally` definition is a copy of another module's, and is no export."""
    for value in module.globals.values():
        if value.linkage == "available_externally" and isinstance(value, Variable):
            value.linkage, value.initializer = "", None
        elif value.linkage == "available_externally":
            value.linkage = "internal"
