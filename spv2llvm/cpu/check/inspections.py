"""The checks that need a source instruction's types: of indices, alignment, divisors and NaNs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

from spv2llvm.cpu.abi import Site
from spv2llvm.cpu.analysis.cooperation import is_collective
from spv2llvm.cpu.check import marks
from spv2llvm.cpu.kernel_builder import KernelBuilder
from spv2llvm.ir import op
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.instructions import Access, Alloca, Call, ExtractElement, Gep, InsertElement
from spv2llvm.ir.types import I64
from spv2llvm.ir.values import Inst, Value, Variable
from spv2llvm.library.maths.floats import is_finite
from spv2llvm.mapping.calls import name_of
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


def _index(kernel: KernelBuilder, index: Expr, length: int) -> None:
    kernel.require(index.to(I64).below(length), Site("index", length=length), index)


def _access(kernel: KernelBuilder, pointer: Value, alignment: int, scalars: Scalars) -> None:
    for index, length in _inner_indices(kernel, pointer):
        _index(kernel, scalars(index)[0], length)
    is_physical = pointer.type.addrspace == SPACE["PhysicalStorageBuffer"]
    if alignment > 1 and (is_physical or not kernel.program.is_shader):
        offset = marks.offset_of(kernel, scalars(pointer)[0].value)
        is_aligned = (offset & (alignment - 1)).eq(0)
        kernel.require(is_aligned, Site("alignment", length=alignment), offset)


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
    """An optimiser may index a vector ahead of its guard, so a kernel's lanes are not checked."""
    if "undefined" not in kernel.settings.checks:
        return
    if isinstance(inst, Access):
        _access(kernel, inst.pointer, inst.align, scalars)
    elif name_of(inst).startswith("Atomic") and inst.operands:
        moved = inst.type if inst.type.width else inst.operands[-1].type
        _access(kernel, inst.operands[0], moved.scalar.width // 8, scalars)
    elif isinstance(inst, (ExtractElement, InsertElement)) and kernel.program.is_shader:
        _index(kernel, scalars(inst.operands[-1])[0], inst.operands[0].type.lanes)
    elif inst.opcode in op.DIVISIONS:
        _division(kernel, inst, scalars)


def after(kernel: KernelBuilder, inst: Inst, scalars: Scalars) -> None:
    if "nan" in kernel.settings.checks and (isinstance(inst, Call) or inst.opcode in ARITHMETIC):
        _finite(kernel, inst, scalars)
