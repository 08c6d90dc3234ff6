"""Rewrites the instructions of SPV_NV_cooperative_matrix2 with those of the KHR extension.

It comes first, as some of them call functions of the module, which are then inlined as usual.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.cpu.forms.unit import LLVM, Unit
from spv2llvm.cpu.matrices import callbacks, tensor_access, tensors
from spv2llvm.cpu.matrices.expansion import Expansion
from spv2llvm.cpu.matrices.shapes import Shapes
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir import op, types
from spv2llvm.ir.constants import Aggregate, Blank, Expression
from spv2llvm.ir.instructions import Alloca, Call, Gep, callee_name
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.transforms.loop_form import split_block
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Global, Inst, Value, Variable
from spv2llvm.lazy import Lazy
from spv2llvm.library import signatures
from spv2llvm.mapping.calls import builtin

EXPANDERS: dict[str, Callable[[Expansion], Value]] = {
    "CooperativeMatrixPerElementOpNV": callbacks.per_element,
    "CooperativeMatrixReduceNV": callbacks.reduce,
    "CooperativeMatrixLoadTensorNV": tensor_access.access,
    "CooperativeMatrixStoreTensorNV": tensor_access.access,
    "CreateTensorLayoutNV": tensors.create,
    "CreateTensorViewNV": tensors.create,
    **dict.fromkeys([*tensors.LAYOUT_SETTERS, *tensors.VIEW_SETTERS], tensors.change),
}
HINT = re.compile("__spirv_(Cooperative|CreateTensor|Tensor)")  # in the name of any of them


class Retyping:
    """Puts arrays of words in the place of tensor layouts and views. Declarations stay the same."""

    def __init__(self) -> None:
        self.types: Lazy[Type, Type] = Lazy(self._type)
        self.grown: set[Value] = set()  # the variables that have changed

    def _type(self, type: Type) -> Type:
        if type.name in (tensors.LAYOUT, tensors.VIEW):
            return tensors.as_words(type)
        if all(self.types[each] is each for each in type.member_types):
            return type
        if type.kind == "array":
            return types.array(self.types[type.element], type.count)
        return types.struct([self.types[each] for each in type.fields], type.packed)

    def _operand(self, value: Value) -> Value:
        if isinstance(value, Expression):
            self._instruction(value.inst)
        if not value.is_constant or self.types[value.type] is value.type:
            return value
        if isinstance(value, Blank):
            return value.of_type(self.types[value.type])
        return Aggregate(self.types[value.type], [self._operand(v) for v in value.operands])

    def _instruction(self, inst: Inst) -> None:
        inst.type, inst.operands[:] = self.types[inst.type], map(self._operand, inst.operands)
        if isinstance(inst, Alloca) and self.types[inst.allocated] is not inst.allocated:
            inst.allocated = self.types[inst.allocated]
            self.grown.add(inst)
        elif isinstance(inst, Gep):
            inst.source = self.types[inst.source]

    def _refuse_bytes(self, inst: Inst) -> None:
        """LLVM's optimiser may have counted the bytes of a variable that has since grown."""
        unit = inst.source if isinstance(inst, Gep) else types.VOID
        counts_bytes = types.I8 in (unit, *unit.member_types[: unit.kind == "array"])
        if not (counts_bytes or callee_name(inst).startswith("llvm.mem")):
            return
        for pointer in inst.operands:
            while pointer.opcode is op.GEP:
                pointer = pointer.operands[0]
            if pointer in self.grown:
                raise UnsupportedError(
                    "tensor layouts or views that are reached by bytes cannot be run"
                )

    def run(self, used: Iterable[Global]) -> None:
        functions = [each for each in used if isinstance(each, Function) and each.blocks]
        for each in used:
            if isinstance(each, Variable) and self.types[each.value_type] is not each.value_type:
                each.value_type = self.types[each.value_type]
                each.initializer = each.initializer and self._operand(each.initializer)
                self.grown.add(each)
        for function in functions:
            for argument in function.args:
                argument.type = self.types[argument.type]
            result = self.types[function.ftype.return_type]
            function.ftype = types.function(result, [each.type for each in function.args])
            for inst in function.each():
                self._instruction(inst)
            for inst in function.each():
                self._refuse_bytes(inst)


def _expand(source: SourceKernel, shapes: Shapes, function: Function) -> None:
    changes: dict[Value, Value] = {}
    for block in list(function.blocks):
        for inst in block.instructions[::-1]:
            found = builtin(inst)
            if isinstance(inst, Call) and found and found.entry and found.name in EXPANDERS:
                signatures.check_count(found.name, found.entry, inst)
                after = split_block(block, block.instructions.index(inst) + 1)
                del block.instructions[-2:]
                expansion = Expansion(source, shapes, inst, block)
                changes[inst] = EXPANDERS[found.name](expansion)
                expansion.b.jump(after)
    ssa.replace(function, changes)


@as_pass("expand-matrices", LLVM)
def expand_matrices(unit: Unit) -> None:
    """Turns reductions, tensor accesses and per-element operations into loops over elements."""
    source = unit.source
    if not any(map(HINT.search, source.module.globals)):
        return
    reached = used_globals(source.roots)
    used = [each for each in source.module.globals.values() if each in reached]
    Retyping().run(used)
    shapes = Shapes(source.reflection)
    for function in used:
        if isinstance(function, Function):
            _expand(source, shapes, function)
