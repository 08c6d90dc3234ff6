"""Checks that a `__spirv_` call has the operands that the passes are about to take apart.

LLVM's verifier only sees that a call fits its declaration, which may have been written by hand.
`emit.call_types` checks the finer rules, once the types are legal.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from spv2llvm.errors import InvalidModuleError, UnsupportedError
from spv2llvm.ir.types import I1, Type
from spv2llvm.ir.values import Value
from spv2llvm.mapping import facts
from spv2llvm.mapping.calls import DECLARED, Builtin

# Where a call does not have the grammar's operands: the least and the most that it has.
COUNTS = {"SpecConstant": (2, 2), "Select": (3, 3), "AbortKHR": (1, 2), DECLARED: (1, 1)}
TAKES_POINTER = ("AccessChain", "Load", "Store", "ImageTexelPointer")


def _check_count(found: Builtin, count: int) -> None:
    if found.name in COUNTS:
        least, most = COUNTS[found.name]
    else:
        assert found.entry
        kinds = found.entry.operands if found.imported else found.entry.arguments
        least, most = sum(kind[-1] not in "?*" for kind in kinds), count  # a mask may add more
    if not least <= count <= most:
        wanted = f"at least {least}" if count < least else f"at most {most}"
        raise InvalidModuleError(f"{found.name} takes {wanted} operands, not {count}")


def _is_number(type: Type) -> bool:
    return type.scalar.width > 0


def _is_made_of(whole: Type, parts: Sequence[Type]) -> bool:
    """A bool may stand for the byte that holds it."""
    if not (whole.lanes or whole.is_aggregate):
        return len(parts) == 1 and parts[0] is whole
    return len(parts) == whole.size and all(
        part is whole.member(at) or (part is I1 and whole.member(at).kind == "int")
        for at, part in enumerate(parts)
    )


def _problem(name: str, result: Type, given: Sequence[Type]) -> str:
    if name in TAKES_POINTER and given[0].kind != "pointer":
        return "needs a pointer first"
    if name in ("AccessChain", "ImageTexelPointer") and result.kind != "pointer":
        return "must give a pointer"
    if name == "AccessChain" and any(each.kind != "int" for each in given[1:]):
        return "needs integers as its indices"
    if name in ("Any", "All", "Select") and given[0].scalar.kind != "int":
        return "needs bools or integers first"
    if name == "Select":
        fits = given[1] is given[2] is result and given[0].lanes in (0, result.lanes)
        return "" if fits else "must choose between two values of its result's type"
    if name in facts.GIVES_BOOL and not (result.scalar.kind == "int" and _is_number(given[0])):
        return "must give bools or integers, for numbers"
    if name == "ocl_nan" and not (result.scalar.kind == "float" and _is_number(given[0])):
        return "must give floats, for numbers"
    if name == "SpecConstant" and not result.width:
        return "must give a number or a bool"
    if name == "SpecConstantComposite" and not _is_made_of(result, given):
        return "needs one operand for each member of its result"
    if name in facts.GIVES_TEXEL and "Sparse" in name and len(result.member_types) != 2:
        return "must give a struct of a code and a texel"
    if re.search("ToWorld|ToObject", name) and result.kind != "array":
        return "must give a matrix, as an array"
    return ""


def check(found: Builtin, result: Type, operands: Sequence[Value]) -> None:
    _check_count(found, len(operands))
    if problem := _problem(found.name, result, [each.type for each in operands]):
        raise UnsupportedError(f"{found.name} {problem}")
