"""Which arrays fit a buffer, by the types that the module declares for its elements.

An array is used in place, so one of another type would be read as garbage. Bytes and records are
taken as raw memory, and signedness does not matter.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from spv2llvm.cpu.program import Program, Slot
from spv2llvm.errors import LaunchError
from spv2llvm.ir import op, types
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import I8, Type
from spv2llvm.ir.values import Inst, Value
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.opencl.argument_info import pointee_scalar, stated
from spv2llvm.reflection import Binding

DType = np.dtype[Any]
RAW_BLOCK = "ByteAddressBuffer"  # HLSL's untyped buffer, which is declared as words


def _dtype(scalar: Type) -> DType:
    """A float that NumPy lacks is given as its bits, and a pointer as its address."""
    is_float = scalar.kind == "float" and scalar is not types.BFLOAT
    return np.dtype(f"{'f' if is_float else 'i'}{-(-(scalar.width or 64) // 8)}")


class Elements:
    """Checks arrays against the scalar types of one buffer. With none, any numbers fit."""

    def __init__(self, scalars: set[Type]) -> None:
        are_usual = all(each.width in (0, 1, 8, 16, 32, 64) for each in scalars)
        self.wanted = {_dtype(each) for each in scalars} if are_usual else set()
        self.fitting: set[DType] = set()  # those that have passed

    def _fits(self, dtype: DType) -> bool:
        if dtype.kind == "V" or (dtype.kind in "iuS" and dtype.itemsize == 1):
            return True
        if dtype.kind == "c":  # a pair of floats
            return dtype.isnative and self._fits(np.dtype(f"f{dtype.itemsize // 2}"))
        if not self.wanted or dtype.kind not in "biuf":
            return dtype.isnative and (not self.wanted or dtype.kind == "S")
        scalar = np.dtype(f"{'f' if dtype.kind == 'f' else 'i'}{dtype.itemsize}")
        is_words = len(self.wanted) > 1 and scalar == np.int32
        return dtype.isnative and (scalar in self.wanted or is_words)

    def check(self, dtype: DType, label: str) -> None:
        if not self._fits(dtype):
            names = ["bytes" if each == np.int8 else str(each) for each in self.wanted]
            wanted = " or ".join(sorted(names)) or "native byte order"
            raise LaunchError(
                f"{label} takes an array of {wanted}, not of {dtype}; convert it with astype, "
                "or pass its bytes with view(numpy.uint8)"
            )
        self.fitting.add(dtype)


def _in_block(memory: Memory) -> Iterator[Type]:
    if memory.element:
        yield from _in_block(memory.element)
    elif not memory.members and memory.type.kind in ("int", "float", "pointer"):
        yield memory.type
    for _, member in memory.members:
        yield from _in_block(member)


def _in_struct(type: Type) -> set[Type]:
    if not type.is_aggregate:
        return {type.scalar}
    return set[Type]().union(*map(_in_struct, set(type.member_types)))


def _accessed(users: dict[Value, list[Inst]], pointer: Value) -> set[Type]:
    """The types that are loaded and stored through a pointer. Any other use counts as void."""
    found, seen, pending = set(), {pointer}, [pointer]
    while pending:
        value = pending.pop()
        for user in users.get(value, ()):
            if user.opcode in (op.GEP, op.ADDRSPACECAST, op.BITCAST, op.PHI, op.SELECT):
                pending += [] if user in seen else [user]
                seen.add(user)
            elif user.opcode is op.LOAD:
                found.add(user.type.scalar)
            elif user.opcode is op.STORE and user.operands[0] is not value:
                found.add(user.operands[0].type.scalar)
            elif user.opcode is not op.ICMP:
                found.add(types.VOID)
    return found


def _of_argument(program: Program, index: int, users: dict[Value, list[Inst]]) -> set[Type]:
    """A translator has to guess a pointer's type, so how the kernel uses it counts too.

    Where llvm-spirv has no guess it says `char*`, and a `void*` is written in the same way.
    """
    if not (declared := pointee_scalar(program.function, index)):
        spelled = stated(program.function, "base_type", index)
        name = "struct." + spelled.removeprefix("struct ").removesuffix("*")
        struct = program.module.structs.get(name)
        return _in_struct(struct) if struct and spelled.endswith("*") else set()
    used = _accessed(users, program.function.args[index])
    if declared is I8:
        return used if used == {I8} else set()
    return {declared, *(each for each in used if each.width == declared.width)}


def _of_binding(program: Program, binding: Binding) -> set[Type]:
    """Several variables may be views of one binding."""
    place = binding.set, binding.binding
    views = [
        each._memory
        for each in program.reflection.bindings.values()
        if each is binding or (binding.binding is not None and place == (each.set, each.binding))
    ]
    if any(RAW_BLOCK in view.decl.name for view in views):
        return set()
    return {scalar for view in views for scalar in _in_block(view)}


def elements_by_slot(program: Program, slots: list[Slot]) -> list[Elements]:
    users = ssa.users(program.function) if program.function.args else {}
    found = []
    for index, slot in enumerate(slots):
        if isinstance(slot.about, Binding):
            found.append(Elements(_of_binding(program, slot.about)))
        elif index < len(program.function.args) and slot.kind == "buffer":
            found.append(Elements(_of_argument(program, index, users)))
        else:
            found.append(Elements(set()))
    return found
