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
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.values import Function, Inst, Module, Value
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
        self._callees: dict[Hashable, Function] = {}
        for function in module.functions:
            partial = [inst for inst in function.each() if _is_partial(inst)]
            ssa.substitute(function, {inst: self._call(module, inst) for inst in partial})
        for variable in module.variables:
            if not variable.initializer and storage_class(variable.addrspace) in BOUND:
                self._linkages[variable.name], variable.linkage = variable.linkage, MAY_BE_NULL

    def _call(self, module: Module, inst: Inst) -> Inst:
        signature = types.function(inst.type, [each.type for each in inst.operands])
        if (key := (inst.opcode, signature)) not in self._callees:
            self._callees[key] = callee = Function(module, signature, NAME)
            callee.attributes.update(ATTRIBUTES)
            self._models[callee.name] = inst.copy()
        call = Call(self._callees[key], inst.operands)
        call.metadata = inst.metadata
        return call

    def remove(self, module: Module) -> None:
        """From the module that LLVM has made of the first."""
        for function in module.functions:
            restored: dict[Value, Inst] = {}
            for inst in function.each():
                if model := self._models.get(callee_name(inst)):
                    restored[inst] = model.like(inst.type, inst.operands)
                    restored[inst].metadata = inst.metadata
            ssa.substitute(function, restored)
        for name in self._models:
            module.globals.pop(name, None)
        for variable in module.variables:
            variable.linkage = self._linkages.get(variable.name, variable.linkage)
