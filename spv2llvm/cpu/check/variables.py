"""Tells the checker which variables are the source's own, and which values start undefined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.check import marks
from spv2llvm.cpu.forms.kernel import Declared
from spv2llvm.cpu.forms.source import Unwritten
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.ir.constants import Undefined
from spv2llvm.ir.layout import DataLayout
from spv2llvm.ir.types import I1, I8, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping.storage import SPACE

LONGEST_PERIOD = 256  # bytes
ALL_PADDING = Declared(1, (0,))


def _has_padding(layout: DataLayout, type: Type) -> bool:
    if type.kind == "array":
        return _has_padding(layout, type.element)
    if type.kind != "struct":
        return layout.store_size(type) < layout.size(type)
    filled = sum(map(layout.size, type.fields))
    return filled < layout.size(type) or any(_has_padding(layout, each) for each in type.fields)


def _spare(layout: DataLayout, type: Type, start: int = 0) -> Iterator[int]:
    if type.lanes:
        yield from range(start + layout.store_size(type), start + layout.size(type))
    for index in range(type.size) if type.is_aggregate else ():
        yield from _spare(layout, type.member(index), start + layout.offset(type, index))


def _padding(layout: DataLayout, type: Type) -> Declared:
    """In a very long struct that has any, all bytes are taken to be padding."""
    while type.kind == "array":
        type = type.element
    if not _has_padding(layout, type):
        return Declared()
    if layout.size(type) > LONGEST_PERIOD:
        return ALL_PADDING
    used = {at + k for at, leaf in layout.leaves(type) for k in range(layout.store_size(leaf))}
    padding = tuple(at for at in range(layout.size(type)) if at not in used)
    return Declared(layout.size(type), padding, tuple(_spare(layout, type)))


def declare(kernel: KernelBuilder, address: Value, type: Type | None) -> None:
    """A private or a local variable. Without a type, any of its bytes may be padding."""
    checks, found = kernel.settings.checks, None
    if checks and (found := kernel.origins.get(address) or kernel.region_of(address)):
        padding = _padding(kernel.layout, type) if type else ALL_PADDING
        kernel.declared[found[0]] = padding if "uninitialised" in checks else None


def begin(kernel: KernelBuilder, values: Mapping[Value, list[Value]]) -> None:
    """Where an invocation starts. `values` has the address of each variable and argument."""
    program = kernel.program
    if not kernel.settings.checks:
        return
    marks.hook(kernel, "begin")
    uses = Counter(values[each][0] for each in program.variables)
    for variable in program.variables:
        (address,) = values[variable]
        is_own = variable.addrspace in (SPACE["Private"], SPACE["Workgroup"])
        if is_own and variable not in program.slots:
            declare(kernel, address, variable.value_type if uses[address] == 1 else None)
    for slot in program.slots_of("local"):
        declare(kernel, kernel.region(slot.region), I8)
    if program.cooperates and marks.follows_values(kernel.settings.checks):
        kernel.barrier()  # for the mirrors of local memory, which `track-undefined` fills before it


def _are_numbers(type: Type) -> list[bool]:
    """For each of its scalars."""
    if type.lanes or type.is_aggregate:
        return [each for index in range(type.size) for each in _are_numbers(type.member(index))]
    return [type.kind in ("int", "float")]


def unwritten(kernel: KernelBuilder, value: Value, zeros: list[Value]) -> list[Value]:
    """The scalars of a constant, marked if it is undefined."""
    if not isinstance(value, Undefined) or "uninitialised" not in kernel.settings.checks:
        return zeros
    name, are_marked = (
        value.variable if isinstance(value, Unwritten) else "",
        _are_numbers(value.type),
    )
    if value.type.lanes == 4 and not name and not kernel.program.is_shader:
        are_marked[3] = False  # clang stores a vector of three as one of four
    origin, always = Site("uninitialised", words=(name,) if name else ()), kernel.number(I1, 1)
    return [
        marks.undefined(kernel, kernel.expr(zero), always, origin).value if is_marked else zero
        for zero, is_marked in zip(zeros, are_marked)
    ]
