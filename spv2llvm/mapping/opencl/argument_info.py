"""What the `kernel_arg_*` metadata says about the source code of a kernel's arguments."""

from __future__ import annotations

import re

from spv2llvm.ir.types import DOUBLE, FLOAT, HALF, I8, I16, I32, I64, Type
from spv2llvm.ir.values import Function

SCALARS = {
    "char": I8, "short": I16, "int": I32, "long": I64,
    "half": HALF, "float": FLOAT, "double": DOUBLE,
}  # fmt: skip
# Such as `uint4*`, `_Atomic(int)*` or `float __attribute__((ext_vector_type(4)))*`.
POINTER = (
    rf"(?:_Atomic\(|atomic_)?(?:u|(?:un)?signed )?({'|'.join(SCALARS)})\d*\)?(?: __attr[^*]*)?\*"
)


def stated(function: Function, key: str, index: int) -> str:
    node = function.metadata.get(f"kernel_arg_{key}")
    return str(node.operands[index]) if node and index < len(node.operands) else ""


def pointee_scalar(function: Function, index: int) -> Type | None:
    """If the argument points to numbers, or to vectors of them."""
    match = re.fullmatch(POINTER, stated(function, "base_type", index))
    return SCALARS[match[1]] if match else None
