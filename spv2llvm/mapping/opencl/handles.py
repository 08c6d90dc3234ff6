"""Gives images, samplers and events their target types, where the IR has plain pointers for them.

Clang did that before version 17, and other front ends still do. Only mangled names and a kernel's
metadata then say which pointers are handles; that is spread to every value that they flow into.
In SPIR 1.2 a sampler is an `i32`, whose constants are OpenCL C's `CLK_` flags.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import constants, op, types
from spv2llvm.ir.instructions import Alloca, Call, Load, Store
from spv2llvm.ir.text.printer import describe
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import Function, Inst, Module, Value, Variable
from spv2llvm.mapping.mangling import demangle
from spv2llvm.mapping.opencl.names import ACCESSES, opaque_type

RESULTS = {
    "__translate_sampler_initializer": "sampler", "async_work_group_copy": "event",
    "async_work_group_strided_copy": "event", "create_user_event": "clkevent",
    "get_default_queue": "queue",
}  # fmt: skip
PASS_ON = (op.PHI, op.SELECT, op.CALL, op.RET, op.STORE)


def _as_mangled(type: str, access: str) -> str:
    """Such as `image2d_ro`, for `image2d_t` and `read_only` in a kernel's metadata."""
    if not type.endswith("_t"):
        return ""
    return type.removesuffix("_t") + (f"_{ACCESSES[access]}" if access in ACCESSES else "")


def _may_carry(value: Value, name: str = "sampler") -> bool:
    return value.type.kind == "pointer" or (value.type is I32 and name == "sampler")


def _stated(function: Function) -> Iterator[tuple[Value, Type]]:
    """The arguments that its name or metadata says are handles, and itself if it returns one."""
    name, parameters = demangle(function.name)
    names = [each.code.partition("ocl_")[2] for each in parameters]
    spelled, access = (function.metadata.get(f"kernel_arg_{k}") for k in ("type", "access_qual"))
    if spelled and access:
        names = [
            _as_mangled(str(type), how) for type, how in zip(spelled.operands, access.operands)
        ]
    for argument, each in zip(function.args, names if len(names) == len(function.args) else ()):
        if _may_carry(argument, each) and (type := opaque_type(each)):
            yield argument, type
    if function.ftype.return_type.kind == "pointer" and (
        type := opaque_type(RESULTS.get(name, ""))
    ):
        yield function, type


def _flows(function: Function, inst: Inst) -> list[tuple[Hashable, Value]]:
    """Pairs that must have the same type. `(pointer,)` stands for the memory behind a pointer."""
    if inst.opcode in (op.PHI, op.SELECT):
        return [(inst, each) for each in inst.operands]
    if isinstance(inst, Call) and inst.callee.name.startswith("llvm."):
        return []
    if isinstance(inst, Call):
        return [(inst.callee, inst), *zip(inst.callee.args, inst.operands)]
    if inst.opcode is op.RET:
        return [(function, each) for each in inst.operands]
    if isinstance(inst, (Load, Store)):
        return [((inst.pointer,), inst if isinstance(inst, Load) else inst.operands[0])]
    return []


def _spread(found: dict[Hashable, Type], functions: list[Function]) -> None:
    """Adds every value that a known handle flows into or comes from."""
    neighbours: dict[Hashable, list[Hashable]] = {}
    for function in functions:
        for inst in function.each():
            for place, value in _flows(function, inst):
                if _may_carry(value) and not value.is_constant:
                    neighbours.setdefault(place, []).append(value)
                    neighbours.setdefault(value, []).append(place)
    pending = list(found)
    for each in pending:  # which grows meanwhile
        for other in neighbours.get(each, ()):
            if other not in found:
                found[other] = found[each]
                pending.append(other)
            elif found[other] is not found[each]:
                raise UnsupportedError(
                    f"one pointer is used as both {found[other]} and {found[each]}"
                )


def _fold_constant_loads(function: Function) -> None:
    """A sampler at program scope is a constant variable that holds its flags."""
    changes: dict[Value, Value] = {}
    for inst in function.each():
        source = inst.operands[0] if isinstance(inst, Load) and inst.type is I32 else None
        if not isinstance(source, Variable) or source.externally_initialized:
            continue
        if source.global_constant and source.initializer and source.value_type is I32:
            changes[inst] = source.initializer
    ssa.replace(function, changes)


def _constant_sampler(function: Function, flags: Value, type: Type) -> Value:
    """Makes a sampler from its flags at the top of the function, as later clangs do."""
    maker = function.parent.declare("__translate_sampler_initializer", types.function(type, [I32]))
    made = Call(maker, [flags])
    function.blocks[0].instructions.insert(0, made)
    return made


def _retype_instruction(function: Function, inst: Inst, found: dict[Hashable, Type]) -> None:
    handles = [each for each in inst.operands if each in found and not each.is_constant]
    is_made = inst in found and inst.opcode not in PASS_ON and inst.opcode is not op.LOAD
    is_address = isinstance(inst, Store) and inst.pointer in handles
    if is_made or is_address or (handles and inst.opcode not in PASS_ON):
        raise UnsupportedError(
            f"in {function.ref}: `{describe(inst)}`: it uses an OpenCL object as an address"
        )
    if (
        isinstance(inst, Load)
        and inst.type is I32
        and inst in found
        and not isinstance(inst.pointer, Alloca)
    ):
        raise UnsupportedError(f"in {function.ref}: a sampler is a number that is not constant")
    wanted: list[Type | None] = [found.get(inst)] * len(inst.operands)
    if isinstance(inst, Call):
        wanted = [found.get(each) for each in inst.callee.args]
    elif inst.opcode in (op.RET, op.STORE):
        wanted = [found.get(function if inst.opcode is op.RET else (inst.operands[1],))]
    for at, (operand, type) in enumerate(zip(inst.operands, wanted)):
        if type and operand.is_constant and operand.type is I32:
            inst.operands[at] = _constant_sampler(function, operand, type)
        if type and operand.is_constant and operand.type.kind == "pointer":
            if not isinstance(operand, constants.Blank):
                raise UnsupportedError(f"in {function.ref}: {operand.ref} is used as {type}")
            inst.operands[at] = operand.of_type(type)
    if isinstance(inst, Alloca) and (inst.allocated.kind == "pointer" or inst.allocated is I32):
        inst.allocated = found.get((inst,), inst.allocated)
    inst.type = found.get(inst, inst.type)


def retype(module: Module, read_body: Callable[[Function], None]) -> None:
    functions = list(module.functions)
    found: dict[Hashable, Type] = {v: type for each in functions for v, type in _stated(each)}
    if not found:
        return
    for function in functions:
        read_body(function)
        _fold_constant_loads(function)
    _spread(found, functions)
    for function in functions:
        for inst in list(function.each()):
            _retype_instruction(function, inst, found)
        for argument in function.args:
            argument.type = found.get(argument, argument.type)
            if argument in found:
                argument.attributes = ()
        function.ftype = types.function(
            found.get(function, function.ftype.return_type),
            [argument.type for argument in function.args],
            function.ftype.var_arg,
        )
