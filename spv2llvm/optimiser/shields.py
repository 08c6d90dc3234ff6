"""Hides from LLVM what it would run ahead of its guard, and brings that back afterwards.

LLVM takes a conversion or a lane's index that is out of range to give poison, and a variable to be
always there. In SPIR-V the first two are undefined behaviour, and a descriptor has to be valid only
if it is used. Divisions are hidden too, so that a shader's need no guard against zero.
"""

from __future__ import annotations

from collections.abc import Hashable

from spv2llvm.ir import op, types
from spv2llvm.ir.constants import is_safe_divisor
from spv2llvm.ir.instructions import Call, ExtractElement, InsertElement, callee_name
from spv2llvm.ir.values import Function, Inst, Module, Node
from spv2llvm.mapping.storage import storage_class

NAME = "spv2llvm.shield"
ATTRIBUTES = ("nounwind", "willreturn", "nosync", "nofree", "memory(none)")  # not `speculatable`
BOUND = ("Uniform", "UniformConstant", "StorageBuffer")  # the storage classes of descriptors
MAY_BE_NULL = "extern_weak"


def _is_partial(inst: Inst) -> bool:
    """Whether it is undefined for some operands, and may have those."""
    if inst.opcode in op.DIVISIONS:
        return not is_safe_divisor(inst.operands[1], inst.opcode in op.SIGNED)
    is_indexed = isinstance(inst, (ExtractElement, InsertElement))
    is_risky = is_indexed or inst.opcode in (op.FPTOSI, op.FPTOUI)
    return is_risky and not inst.operands[-1].is_constant


class Shields:
    """Each such instruction becomes a call, which LLVM may still merge, move or delete."""

    def __init__(self, module: Module) -> None:
        self._models: dict[str, Inst] = {}
        self._linkages: dict[str, str] = {}
        callees: dict[Hashable, Function] = {}
        for inst in [i for function in module.functions for i in function.each() if _is_partial(i)]:
            signature = types.function(inst.type, [each.type for each in inst.operands])
            if (key := (inst.opcode, signature)) not in callees:
                callees[key] = Function(module, signature, NAME)
                callees[key].attributes.update(ATTRIBUTES)
                self._models[callees[key].name] = inst.copy()
            metadata = inst.metadata
            inst.become(Call(callees[key], inst.operands))
            inst.metadata = metadata
        for variable in module.variables:
            if not variable.initializer and storage_class(variable.addrspace) in BOUND:
                self._linkages[variable.name], variable.linkage = variable.linkage, MAY_BE_NULL

    def remove(self, module: Module) -> None:
        """From the module that LLVM has made of the first."""
        for inst in [inst for function in module.functions for inst in function.each()]:
            if model := self._models.get(callee_name(inst)):
                metadata: dict[str, Node] = inst.metadata
                inst.become(model.like(inst.type, inst.operands))
                inst.metadata = metadata
        for name in self._models:
            module.globals.pop(name, None)
        for variable in module.variables:
            variable.linkage = self._linkages.get(variable.name, variable.linkage)
