"""The instructions that apply a function of the module to a matrix's elements."""

from __future__ import annotations

from collections.abc import Callable

from spv2llvm.cpu.matrices.expansion import Element, Expansion
from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value
from spv2llvm.spirv.grammar import table

REDUCE = table("CooperativeMatrixReduce")
ROW, COLUMN, SQUARES = REDUCE["Row"], REDUCE["Column"], REDUCE["2x2"]


def _made(e: Expansion, type: Type, compute: Callable[[Element], Value]) -> Value:
    """A matrix with these elements."""
    variable = e.b.alloca(type)
    with e.each_element(type) as element:
        e.put(variable, element, compute(element))
    return e.b.load(type, variable)


def per_element(e: Expansion) -> Value:
    matrix, function, *others = e.inst.operands
    shape, operands = e.shape(matrix.type), [matrix, *others]
    shapes = [e.shapes.of(each.type) for each in operands]
    e.require(matrix.type is e.inst.type, "has to give its matrix's type")
    e.require(all(each.extent == shape.extent for each in shapes if each), "mixes sizes or scopes")

    def compute(element: Element) -> Value:
        arguments = [e.get(each, element) if own else each for each, own in zip(operands, shapes)]
        place = [element.row.value, element.column.value]
        return e.call_back(function, shape.component, [*place, *arguments])

    return _made(e, matrix.type, compute)


def _combined(e: Expansion, matrix: Value, down: int, across: int) -> Value:
    """A matrix with one element for each window of so many rows and columns, combined in order."""
    b, shape, function = e.b, e.shape(matrix.type), e.inst.operands[2]
    total = b.alloca(shape.component)

    def compute(window: Element) -> Value:
        def element(at: Expr) -> Value:
            row, column = window.row * down, window.column * across
            return e.peek(matrix, row + at.udiv(across), column + at.urem(across))

        b.store(element(e.expr(i32(0))), total)
        with b.count(i32(1), down * across) as at:
            pair = [b.load(shape.component, total), element(e.expr(at))]
            b.store(e.call_back(function, shape.component, pair), total)
        return b.load(shape.component, total)

    e.meet(shape)
    return _made(e, shape.resized(shape.rows // down, shape.columns // across), compute)


def reduce(e: Expansion) -> Value:
    matrix, mode = e.inst.operands[0], e.literal(e.inst.operands[1], "mode")
    source, result = e.shape(matrix.type), e.shape(e.inst.type)
    if mode not in (ROW, COLUMN, ROW | COLUMN, SQUARES):
        raise InvalidModuleError(f"{e.name} cannot have the mode {mode}")
    step = 2 if mode == SQUARES else 1
    fits = (result.component, result.scope) == (source.component, source.scope)
    fits &= bool(mode & COLUMN) or result.rows * step == source.rows
    fits &= bool(mode & ROW) or result.columns * step == source.columns
    e.require(fits, "has a result that does not fit its matrix")
    if mode & (ROW | SQUARES):
        matrix = _combined(e, matrix, step, source.columns if mode & ROW else step)
    if mode & COLUMN:
        matrix = _combined(e, matrix, source.rows, 1)

    def spread(at: Element) -> Value:
        return e.peek(matrix, at.row * (not mode & COLUMN), at.column * (not mode & ROW))

    e.meet(source)
    made = _made(e, e.inst.type, spread)
    e.meet(source)
    return made
