"""DebugExpression, as the operations of a `DIExpression`."""

from __future__ import annotations

from spv2llvm.mapping.debug_info import OPERATIONS
from spv2llvm.reader.debug.entities import Entities

Operation = tuple[str, list[int]]  # its name without `DW_OP_`, and its operands
FRAGMENT = "LLVM_fragment"


def operations(entities: Entities, id: int) -> list[Operation] | None:
    """None if LLVM has no such expression."""
    found: list[Operation] = []
    for each in map(entities.__getitem__, entities[id].rest):
        name, count = OPERATIONS.get(each["operation"], ("", -1))
        operands = [w if each.has_literals else entities.constant(w) or 0 for w in each.rest]
        if each.kind != "Operation" or len(operands) != count:
            return None
        if name == "consts" and operands[0] >> 31 == 1:
            operands[0] += (1 << 64) - (1 << 32)
        found.append((name, operands))
    if found[:1] == [("LLVM_arg", [0])]:
        del found[0]
    names = [name for name, _ in found]
    for last in (FRAGMENT, "stack_value"):  # which may stand only at the end
        if names[-1:] == [last]:
            names.pop()
    is_valid = {FRAGMENT, "stack_value", "LLVM_arg"}.isdisjoint(names) and found != [("swap", [])]
    return found if is_valid else None


def text(found: list[Operation]) -> str:
    words = [word for name, operands in found for word in (f"DW_OP_{name}", *map(str, operands))]
    return f"!DIExpression({', '.join(words)})"
