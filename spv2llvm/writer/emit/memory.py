"""What all loads, stores and copies have in common."""

from __future__ import annotations

from typing import Final

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.instructions import MemoryInst
from spv2llvm.ir.values import Value
from spv2llvm.spirv.grammar import table
from spv2llvm.writer.emit.code import Code

ACCESS: Final = table("MemoryAccess")
ALIGNED: Final = ACCESS["Aligned"]


def access_operands(inst: MemoryInst) -> tuple[int, ...]:
    """The MemoryAccess mask and what follows it, if there is anything to say."""
    mask = ACCESS["Volatile"] if inst.flags else 0
    if inst.metadata and "nontemporal" in inst.metadata:
        mask |= ACCESS["Nontemporal"]
    if inst.align:
        return mask | ALIGNED, inst.align
    return (mask,) if mask else ()


def check_writable(c: Code, pointer: Value) -> None:
    storage = c.storage_of(pointer)
    if storage in ("UniformConstant", "Input", "PushConstant"):
        raise UnsupportedError(f"{storage} storage cannot be written")
