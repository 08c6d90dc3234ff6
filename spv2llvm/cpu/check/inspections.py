"""The checks that need a source instruction's types: of indices, alignment, divisors and NaNs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.analysis.cooperation import is_collective
from spv2llvm.cpu.check import marks
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.cpu.library.maths.floats import is_finite
from spv2llvm.ir import op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, Alloca, Call, Gep
from spv2llvm.ir.types import I64
from spv2llvm.ir.values import Inst, Value, Variable
from spv2llvm.mapping.storage import SPACE

Scalars = Callable[[Value], list[Expr]]
ARITHMETIC = {op.FADD, op.FSUB, op.FMUL, op.FDIV, op.FREM, op.FPTRUNC, op.SITOFP, op.UITOFP}


def _inner_indices(kernel: KernelBuilder, pointer: Value) -> Iterator[tuple[Value, int]]:
    """Each index into an array that is only a part of its variable or buffer, with the length.

    Arithmetic on a pointer may bring it back from past an end, so the search stops there. C code
    also takes an array of one as open-ended, and walks a whole matrix from its first row.
    """
    is_c, size = not kernel.program.is_shader, kernel.layout.size
    while pointer.opcode in (op.GEP, op.ADDRSPACECAST):
        base = pointer.operands[0]
        if isinstance(pointer, Gep) and pointer.operands[1:]:
            whole = base.allocated if isinstance(base, Alloca) else None
            whole = base.value_type if isinstance(base, Variable) else whole
            type, is_first_row = pointer.source, False
            for index in pointer.operands[2:]:
                is_whole = whole is not None and size(whole) == size(type)
                if type.count > is_c and not is_whole and not (is_c and is_first_row):
                    yield index, type.count
                is_first_row = type.kind == "array" and index.known == 0
                type = type.member(index.known or 0) if type.kind == "struct" else type.element
            if pointer.operands[1].known != 0:
                return
        pointer = base


def _access(kernel: KernelBuilder, inst: Access, scalars: Scalars) -> None:
    for index, length in _inner_indices(kernel, inst.pointer):
        if index.known is None or index.known >= length:
            at = scalars(index)[0].to(I64)
            kernel.require(at.below(length), Site("index", length=length), at)
    is_physical = inst.pointer.type.addrspace == SPACE["PhysicalStorageBuffer"]
    if inst.align > 1 and (is_physical or not kernel.program.is_shader):
        offset = marks.offset_of(kernel, scalars(inst.pointer)[0].value)
        kernel.require(
            (offset & (inst.align - 1)).eq(0), Site("alignment", length=inst.align), offset
        )


def _division(kernel: KernelBuilder, inst: Inst, scalars: Scalars) -> None:
    for left, right in zip(*map(scalars, inst.operands)):
        kernel.require(right.ne(0), Site("divided an integer by zero", finding="undefined"), right)
        if inst.opcode in op.SIGNED:
            overflows = right.eq(-1) & left.eq(1 << (left.width - 1))
            kernel.require(
                ~overflows, Site("divided the least integer by -1", finding="undefined"), right
            )


def _makes_floats(inst: Inst, operands: list[list[Expr]]) -> bool:
    """Whether it computes them from its own operands, and does not just fetch or reinterpret."""
    if not isinstance(inst, Call):
        return inst.opcode in ARITHMETIC
    first = inst.operands[0].type.scalar if operands else inst.type
    return bool(operands) and first.kind == "float" and not is_collective(inst)


def _finite(kernel: KernelBuilder, inst: Inst, scalars: Scalars) -> None:
    operands, results = [scalars(each) for each in inst.operands], scalars(inst)
    if not _makes_floats(inst, operands):
        return
    for at, result in [pair for pair in enumerate(results) if pair[1].is_float]:
        is_lanewise = not isinstance(inst, Call)
        given = [each for row in operands for each in (row[at : at + 1] if is_lanewise else row)]
        excuses = [~is_finite(each) for each in given if each.is_float]
        holds = reduce(lambda x, y: x | y, excuses, is_finite(result))
        kernel.require(holds, Site("nan"), result.is_nan)


def before(kernel: KernelBuilder, inst: Inst, scalars: Scalars) -> None:
    if "undefined" in kernel.settings.checks:
        if isinstance(inst, Access):
            _access(kernel, inst, scalars)
        elif inst.opcode in op.DIVISIONS:
            _division(kernel, inst, scalars)


def after(kernel: KernelBuilder, inst: Inst, scalars: Scalars) -> None:
    if "nan" in kernel.settings.checks and (isinstance(inst, Call) or inst.opcode in ARITHMETIC):
        _finite(kernel, inst, scalars)
