"""The forms that the IR takes between the writer's passes, each with its verifier.

llvm        anything that LLVM's verifier accepts
legal       only the types and operations that SPIR-V has; a kernel is emitted from this
chains      legal, and each access of a shader goes through an access chain of its own
structured  chains, with nested constructs; a shader is emitted from this
"""

from __future__ import annotations

from spv2llvm.ir import op
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import Expression
from spv2llvm.ir.instructions import Access, Binary, Call, CmpXchg, Compare, Gep, Load, Select
from spv2llvm.ir.passes import Form
from spv2llvm.ir.types import I1, TOKEN
from spv2llvm.ir.values import Block, Inst, Phi
from spv2llvm.ir.verify import require, verify_function
from spv2llvm.writer.instructions import Chain, CompareExchange, is_logical
from spv2llvm.writer.legalise.builder import ORDER_TESTS
from spv2llvm.writer.target import Target
from spv2llvm.writer.units import Program, Unit


def _verify_module(program: Program) -> None:
    for function in program.module.functions:
        if function.blocks:
            verify_function(function)


def _verify_llvm(unit: Unit) -> None:
    verify_function(unit.function)


def _is_legal_operation(inst: Inst, target: Target) -> bool:
    if isinstance(inst, Call):
        name = inst.callee.name
        is_function = not name.startswith("llvm.") or name.startswith(target.imported_intrinsics)
        return is_function or inst.type is TOKEN
    if isinstance(inst, Compare):
        return inst.predicate not in ORDER_TESTS
    if isinstance(inst, CmpXchg):
        return isinstance(inst, CompareExchange)
    if isinstance(inst, Binary) and inst.type.scalar is I1:
        return inst.opcode in op.BITWISE
    return inst.opcode not in (op.FREEZE, op.PTRTOADDR)


def _verify_legal(unit: Unit) -> None:
    verify_function(unit.function)
    is_legal, target = unit.program.type_rules.is_legal, unit.program.out.target
    for inst in unit.function.each():
        values = (inst, *inst.operands)
        require(all(is_legal(each.type) for each in values), inst, "SPIR-V lacks one of its types")
        require(_is_legal_operation(inst, target), inst, "SPIR-V lacks this operation")
        is_computed = any(isinstance(each, Expression) for each in inst.operands)
        require(not is_computed, inst, "an operand is a constant expression")


def _verify_chains(unit: Unit) -> None:
    _verify_legal(unit)
    for inst in unit.function.each():
        if isinstance(inst, Access):
            require(isinstance(inst.pointer, Chain), inst, "its pointer is not a chain")
        is_computed = isinstance(inst, (Phi, Select, Load)) and is_logical(inst.type)
        require(not (is_computed or isinstance(inst, Gep)), inst, "it computes a pointer")


def _verify_structured(unit: Unit) -> None:
    _verify_chains(unit)
    graph, constructs = Graph(unit.function), unit.constructs
    for source, target in graph.retreating():
        is_latch = target in constructs and constructs[target].latch is source
        require(is_latch, source.terminator, "it leads back, and is not its loop's latch")
    merges: set[Block] = set()
    for block in graph.order:
        last = block.terminator
        require(len(set(last.targets)) < 2 or block in constructs, last, "it heads no construct")
        if block in constructs and (merge := constructs[block].merge):
            require(merge not in merges, last, "its merge block is also another's")
            is_inside = merge in graph.index and graph.dominates(block, merge)
            require(is_inside, last, "it does not dominate its merge block")
            merges.add(merge)


MODULE = Form("llvm", _verify_module)  # the same as `LLVM`, for the passes on a whole module
LLVM = Form("llvm", _verify_llvm)
LEGAL = Form("legal", _verify_legal)
CHAINS = Form("chains", _verify_chains)
STRUCTURED = Form("structured", _verify_structured)
ALL = (LLVM, LEGAL, CHAINS, STRUCTURED)
