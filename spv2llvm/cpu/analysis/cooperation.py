"""Tells the built-in functions in which invocations work together."""

from __future__ import annotations

from spv2llvm.ir.values import Inst
from spv2llvm.mapping import calls, facts
from spv2llvm.mapping.opcodes import SCOPE
from spv2llvm.spirv.grammar import table

# By how their names start.
ON_MATRICES = ("CooperativeMatrix", "CompositeConstruct")
IN_SUBGROUPS = ("Subgroup", "glsl_InterpolateAtOffset", *ON_MATRICES)
BIAS = table("ImageOperands")["Bias"]


def _is_for_work_group(inst: Inst) -> bool:
    return any(scope.known == SCOPE["Workgroup"] for scope in inst.operands[:1])


def is_subgroup_operation(inst: Inst) -> bool:
    """Whether it involves the other invocations of its subgroup or its quad."""
    name = calls.name_of(inst)
    if name in facts.SCOPED:
        return "NonUniform" in name or not _is_for_work_group(inst)
    if name.startswith("Image") and name.endswith("Gather"):  # a bias needs derivatives
        return any((mask.known or 0) & BIAS for mask in inst.operands[3:4])
    return name.startswith(IN_SUBGROUPS) or name in facts.ACROSS_LANES


def is_collective(inst: Inst) -> bool:
    """Whether it involves any other invocations."""
    name = calls.name_of(inst)
    return name in facts.SCOPED or (is_subgroup_operation(inst) and name not in facts.PURE)


def needs_everyone(inst: Inst, is_shader: bool) -> bool:
    """Whether all the invocations of its scope must reach it, and not just the active ones."""
    name = calls.name_of(inst)
    if name.startswith("CooperativeMatrix"):
        return name not in facts.PURE
    if name not in facts.SCOPED or "NonUniform" in name:
        return False
    return not is_shader or _is_for_work_group(inst)
