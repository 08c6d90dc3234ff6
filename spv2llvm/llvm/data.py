"""The bytes of program-scope variables."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.llvm.layout import DataLayout
from spv2llvm.llvm.values import Value, Variable

# Where it is stored, the variable that it points into, and how far.
Pointer = tuple[int, Variable, int]


def _address(value: Value, layout: DataLayout) -> tuple[Value, int]:
    offset = 0
    while value.opname == "expression":
        inst = value.detail
        if inst.opname == "getelementptr":
            offset += layout.steps(inst.detail, inst.operands[1:])[0]
        elif len(inst.operands) > 1 or inst.opname == "trunc":
            raise UnsupportedError(f"an initialiser that uses {inst.opname} cannot be run")
        value = inst.operands[0]
    if value.opname == "function":
        raise UnsupportedError(f"the address of the function {value.ref} cannot be run")
    return value, offset


def initial_bytes(variable: Variable, layout: DataLayout) -> tuple[bytearray, list[Pointer]]:
    data, pointers = bytearray(layout.size(variable.value_type)), []
    pending = [(0, variable.initializer)]
    while pending:
        at, value = pending.pop()
        if value.opname == "aggregate":
            pending += [
                (at + layout.offset(value.type, i), part) for i, part in enumerate(value.operands)
            ]
        elif value.opname == "bytes":
            data[at : at + len(value.detail)] = value.detail
        elif value.opname not in ("zero", "undef", "poison"):
            target, offset = _address(value, layout)
            if isinstance(target, Variable):
                pointers.append((at, target, offset))
            else:
                size = layout.store_size(value.type)
                bits = ((target.detail or 0) + offset) % (1 << 8 * size)
                data[at : at + size] = bits.to_bytes(size, "little")
    return data, pointers
