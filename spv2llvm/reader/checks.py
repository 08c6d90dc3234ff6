"""What handlers demand of the types of their operands and results.

The demands are those that LLVM's instructions make, so signedness and a pointer's pointee do not
count. The operands of an instruction that becomes a call are not checked.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.types import I1, Type


class TypeClass(NamedTuple):
    """A set of types, with the words for it in an error."""

    description: str
    holds: Callable[[Type], bool]


def _is_float_vector(type: Type) -> bool:
    return bool(type.lanes) and type.scalar.kind == "float"


INTEGER = TypeClass("an integer", lambda type: type.kind == "int")
POINTER = TypeClass("a pointer", lambda type: type.kind == "pointer")
VECTOR = TypeClass("a vector", lambda type: type.kind == "vector")
FLOAT_VECTOR = TypeClass("a vector of floats", _is_float_vector)
MATRIX = TypeClass(
    "a matrix",
    lambda type: type.kind == "array" and 2 <= type.count <= 4 and _is_float_vector(type.element),
)
# A scalar, or a vector of such scalars.
BOOLS = TypeClass("a bool or a vector of them", lambda type: type.scalar is I1)
INTEGERS = TypeClass("an integer or a vector of them", lambda type: type.scalar.kind == "int")
FLOATS = TypeClass("a float or a vector of them", lambda type: type.scalar.kind == "float")
NUMBERS = TypeClass("a number or a vector of them", lambda type: type.scalar.width > 1)
POINTERS = TypeClass("a pointer or a vector of them", lambda type: type.scalar.kind == "pointer")
INTEGERS_OR_POINTERS = TypeClass(
    "an integer, a pointer or a vector of them", lambda type: type.scalar.kind in ("int", "pointer")
)
NUMBERS_OR_POINTERS = TypeClass(
    "a number, a pointer or a vector of them",
    lambda type: type.scalar.kind in ("int", "float", "pointer"),
)


def require(holds: object, problem: str) -> None:
    if not holds:
        raise InvalidModuleError(problem)


def wrong_type(what: str, type: Type, wanted: Type | TypeClass) -> InvalidModuleError:
    needed = wanted.description if isinstance(wanted, TypeClass) else wanted
    return InvalidModuleError(f"{what} has the type {type}, where {needed} is needed")


def check_result(declared: Type, computed: Type) -> None:
    """The result type that an instruction states must be the one that its operands give."""
    if declared is not computed:
        raise wrong_type("its result", declared, computed)
