"""Matrix operations, expanded on `[columns x <rows x T>]`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from itertools import cycle

from spv2llvm.ir import constants, op, types
from spv2llvm.ir.builder import Builder
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Flags, Value
from spv2llvm.reader.checks import FLOAT_VECTOR, MATRIX, check_result, require
from spv2llvm.reader.context import Body, name_of, reads
from spv2llvm.reader.ops import generic
from spv2llvm.spirv.module import Instruction


def _scaled(b: Builder, vector: Value, scalar: Value, flags: Flags) -> Value:
    return b.binary(op.FMUL, vector, b.splat(scalar, vector.type.lanes), flags)


def _sum(b: Builder, terms: Sequence[Value], flags: Flags) -> Value:
    return reduce(lambda total, term: b.binary(op.FADD, total, term, flags), terms)


def _combination(b: Builder, columns: Sequence[Value], weights: Value, flags: Flags) -> Value:
    """The sum of the columns, each times its weight."""
    pairs = zip(columns, b.parts(weights), strict=True)
    return _sum(b, [_scaled(b, column, weight, flags) for column, weight in pairs], flags)


def _factors(r: Body, name: str, first: int, second: int) -> tuple[Value, Value, Type]:
    """The operands of a product, whose shapes must fit, and the type that it has."""
    left = r.value(first, MATRIX if name.startswith("Matrix") else FLOAT_VECTOR)
    column = left.type.element if name.startswith("Matrix") else left.type
    scalar = column.scalar
    if name.endswith("Scalar"):
        return left, r.typed(second, scalar), left.type
    if name == "MatrixTimesVector":
        return left, r.typed(second, types.vector(scalar, left.type.count)), column
    right = r.value(second, FLOAT_VECTOR if name == "OuterProduct" else MATRIX)
    inner = scalar if name == "OuterProduct" else types.vector(scalar, left.type.count)
    require(right.type.element is inner, "the shapes or the types of its operands do not fit")
    if name == "VectorTimesMatrix":
        return left, right, types.vector(scalar, right.type.count)
    return left, right, types.array(column, right.type.count)


@reads(
    "VectorTimesScalar", "MatrixTimesScalar", "MatrixTimesVector", "VectorTimesMatrix",
    "MatrixTimesMatrix", "OuterProduct",
)  # fmt: skip
def product(r: Body, inst: Instruction) -> Value:
    _, type_id, id, first, second = inst
    b, name, type = r.b, name_of(inst), r.types[type_id]
    if type.kind == "target":
        return generic.read(r, inst)
    left, right, computed = _factors(r, name, first, second)
    check_result(type, computed)
    flags = r.flags(id, type.element if type.kind == "array" else type)
    if name == "VectorTimesScalar":
        return _scaled(b, left, right, flags)
    if name == "MatrixTimesVector":
        return _combination(b, b.parts(left), right, flags)
    if name == "MatrixTimesScalar":
        parts = [_scaled(b, column, right, flags) for column in b.parts(left)]
    elif name == "OuterProduct":
        parts = [_scaled(b, left, scalar, flags) for scalar in b.parts(right)]
    elif name == "VectorTimesMatrix":
        parts = [_sum(b, b.parts(b.binary(op.FMUL, left, c, flags)), flags) for c in b.parts(right)]
    else:
        columns = b.parts(left)
        parts = [_combination(b, columns, weights, flags) for weights in b.parts(right)]
    return b.compose(type, parts)


def _row(b: Builder, columns: list[Value], row: int, type: Type) -> Value:
    """One row as a vector. For 2x2 and 4x4, shuffles make it."""
    size = len(columns)
    if size == columns[0].type.lanes and size in (2, 4):
        pairs = zip(columns[::2], columns[1::2])
        halves = [b.shuffle(left, right, (row, row + size)) for left, right in pairs]
        return b.shuffle(halves[0], halves[1], range(4)) if size == 4 else halves[0]
    value: Value = constants.Poison(type)
    for index, column in enumerate(columns):
        value = b.insert(value, b.extract(column, row), index)
    return value


@reads("Transpose")
def transpose(r: Body, inst: Instruction) -> Value:
    _, type_id, _, matrix = inst
    type, value = r.types[type_id], r.value(matrix, MATRIX)
    column = value.type.element
    check_result(type, types.array(types.vector(column.scalar, value.type.count), column.lanes))
    columns = r.b.parts(value)
    result: Value = constants.Poison(type)
    for row in constants.members(type):
        result = r.b.insert(result, _row(r.b, columns, row, type.element), row)
    return result


def determinant_or_inverse(b: Builder, matrix: Value, flags: Flags, inverse: bool) -> Value:
    """By cofactors, each minor computed once."""
    cells = [b.parts(column) for column in b.parts(matrix)]
    every = tuple(range(len(cells)))

    def without(indices: tuple[int, ...], index: int) -> tuple[int, ...]:
        return tuple(each for each in indices if each != index)

    @cache
    def minor(columns: tuple[int, ...], rows: tuple[int, ...]) -> Value:
        first = cells[columns[0]]
        if len(rows) == 1:
            return first[rows[0]]
        terms = (
            b.binary(op.FMUL, first[row], minor(columns[1:], without(rows, row)), flags)
            for row in rows
        )
        total = next(terms)
        for opcode, term in zip(cycle((op.FSUB, op.FADD)), terms):
            total = b.binary(opcode, total, term, flags)
        return total

    determinant = minor(every, every)
    if not inverse:
        return determinant
    scale = b.binary(op.FDIV, constants.number(determinant.type, 1), determinant, flags)
    signs = [scale, b.fneg(scale)]

    def cell(column: int, row: int) -> Value:
        cofactor = minor(without(every, row), without(every, column))
        return b.binary(op.FMUL, cofactor, signs[(column + row) % 2], flags)

    columns = [b.compose(matrix.type.element, [cell(c, row) for row in every]) for c in every]
    return b.compose(matrix.type, columns)
