"""SPIR-V's loop controls as LLVM's `llvm.loop` properties, in both directions.

Some controls are promises about the number of iterations, which unrolling makes false. Their names
start with `llvm.loop.unroll.`, as LLVM removes all such properties from a loop that it unrolls.
"""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.values import Node
from spv2llvm.spirv.grammar import Entry, table

CONTROL = table("LoopControl")
COUNTING = ("DependencyLength", "MinIterations", "MaxIterations", "IterationMultiple", "PeelCount")
PROPERTIES = {
    "Unroll": "llvm.loop.unroll.enable",
    "DontUnroll": "llvm.loop.unroll.disable",
    "DependencyInfinite": "llvm.loop.ivdep.enable",
    **{name: f"llvm.loop.unroll.spirv.{name}" for name in COUNTING},
    "PartialCount": "llvm.loop.unroll.count",
}  # in the order of their bits, which is that of their operands
# Other producers' names for the same.
SYNONYMS = {"llvm.loop.unroll.full": "Unroll", "llvm.loop.ivdep.safelen": "DependencyLength"}
BITS = [(CONTROL.by_name[name], property) for name, property in PROPERTIES.items()]
CONTROLS = {property: name for name, property in PROPERTIES.items()} | SYNONYMS
# LLVM leaves these on a loop whose iterations it has changed in other ways.
CHANGED = {"llvm.loop.peeled.count", "llvm.loop.isvectorized"}
Property = tuple[str] | tuple[str, int]


def properties(mask: int, operands: Sequence[int]) -> list[Property]:
    """The properties for an OpLoopMerge's controls. Those for FPGAs are left out."""
    found: list[Property] = []
    rest = list(operands)
    for entry, property in BITS:
        if mask & entry.number:
            if entry.operands and not rest:
                raise InvalidModuleError(f"the operand of {entry.name} is missing")
            found.append((property, rest.pop(0)) if entry.operands else (property,))
    return found


def controls(node: Node) -> dict[Entry, list[int]]:
    """What an `llvm.loop` node says, in the order of the bits, each with its operands."""
    rows = [each.plain for each in node.operands[1:] if isinstance(each, Node) and each.operands]
    found = {CONTROLS[name]: operands for name, *operands in rows if name in CONTROLS}
    left_out = set(COUNTING) if any(row[0] in CHANGED for row in rows) else set()
    if found.get("PartialCount") == [1] and "Unroll" not in found:
        found["DontUnroll"] = []
    if "DontUnroll" in found:  # which SPIR-V allows beside none of these
        left_out |= {"Unroll", "PeelCount", "PartialCount"}
    if found.get("IterationMultiple") == [0]:
        left_out.add("IterationMultiple")
    return {
        entry: found[entry.name]
        for entry, _ in BITS
        if entry.name in found.keys() - left_out
        and [type(each) for each in found[entry.name]] == [int] * len(entry.operands)
    }
