"""The layouts and views of SPV_NV_tensor_addressing, as arrays of words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from spv2llvm.cpu.matrices.expansion import Expansion
from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir import types
from spv2llvm.ir.constants import i32
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import I32, Type
from spv2llvm.ir.values import Value

LAYOUT, VIEW = "spirv.TensorLayoutNV", "spirv.TensorViewNV"
MOST_DIMENSIONS = 5
Words = list[Expr]


class Layout(NamedTuple):
    """Each field but the last has a word for each dimension, the outermost first."""

    block: Words
    dimension: Words
    stride: Words
    offset: Words
    span: Words
    clamp_value: Words


class View(NamedTuple):
    """The clip is the rows' offset and span, and then the columns'."""

    dimension: Words
    stride: Words
    clip: Words


def _lengths(type: Type) -> list[int]:
    """Of each field."""
    if len(type.numbers) < 2 or not 0 < type.numbers[0] <= MOST_DIMENSIONS:
        raise InvalidModuleError(f"{type} does not have 1 to {MOST_DIMENSIONS} dimensions")
    count = type.numbers[0]
    if type.name == VIEW and sorted(type.numbers[2:]) != list(range(count)):
        raise InvalidModuleError(f"{type} does not have a permutation of its dimensions")
    return [count] * 5 + [1] if type.name == LAYOUT else [count, count, 4]


def as_words(type: Type) -> Type:
    """What stands for a layout's or a view's type."""
    return types.array(I32, sum(_lengths(type)))


def stated_type(e: Expansion, operand: int, name: str) -> Type:
    """The type that an operand had before it became words."""
    fields = e.inst.callee.ftype.fields
    e.require(operand < len(fields) and fields[operand].name == name, f"needs a {name}")
    return fields[operand]


def _fields(e: Expansion, operand: int, name: str) -> list[Words]:
    lengths = _lengths(stated_type(e, operand, name))
    words = iter(e.b.parts(e.inst.operands[operand]))
    return [[e.expr(next(words)) for _ in range(length)] for length in lengths]


def layout(e: Expansion, operand: int) -> Layout:
    return Layout(*_fields(e, operand, LAYOUT))


def view(e: Expansion, operand: int) -> View:
    return View(*_fields(e, operand, VIEW))


def packed_strides(sizes: Words) -> Words:
    """Of a tensor of these sizes that has no gaps."""
    strides = [sizes[0].lift(1)]
    for size in reversed(sizes[1:]):
        strides.insert(0, strides[0] * size)
    return strides


def _with_dimensions(old: Layout, sizes: Words) -> Layout:
    blocks = [
        size.udiv(block) + size.urem(block).ne(0).to(I32) for size, block in zip(sizes, old.block)
    ]
    zeros = [size.lift(0) for size in sizes]
    return old._replace(dimension=sizes, span=sizes, offset=zeros, stride=packed_strides(blocks))


def _sliced(old: Layout, pairs: Words) -> Layout:
    offsets = [start + more for start, more in zip(old.offset, pairs[::2])]
    return old._replace(offset=offsets, span=pairs[1::2])


# Each gives the new state, from the old one and the instruction's other operands.
LAYOUT_SETTERS: dict[str, Callable[[Layout, Words], Layout]] = {
    "TensorLayoutSetBlockSizeNV": lambda old, words: old._replace(block=words),
    "TensorLayoutSetDimensionNV": _with_dimensions,
    "TensorLayoutSetStrideNV": lambda old, words: old._replace(stride=words),
    "TensorLayoutSliceNV": _sliced,
    "TensorLayoutSetClampValueNV": lambda old, words: old._replace(clamp_value=words),
}
VIEW_SETTERS: dict[str, Callable[[View, Words], View]] = {
    "TensorViewSetDimensionNV": lambda old, words: View(words, packed_strides(words), old.clip),
    "TensorViewSetStrideNV": lambda old, words: old._replace(stride=words),
    "TensorViewSetClipNV": lambda old, words: old._replace(clip=words),
}


def _result(e: Expansion, name: str, fields: Sequence[Words]) -> Value:
    type = e.inst.callee.ftype.return_type
    fits = type.name == name and list(map(len, fields)) == _lengths(type)
    e.require(fits, "has operands that do not fit its result")
    return e.b.compose(e.inst.type, [word.value for word in chain(*fields)])


def create(e: Expansion) -> Value:
    type, name = e.inst.callee.ftype.return_type, LAYOUT if "Layout" in e.name else VIEW
    e.require(type.name == name, f"has to give a {name}")
    fields = [[e.expr(i32(0))] * length for length in _lengths(type)]
    if name == LAYOUT:
        fields[0] = [e.expr(i32(1))] * len(fields[0])
    else:
        fields[2] = [e.expr(i32(each)) for each in (0, -1, 0, -1)]
    return _result(e, name, fields)


def change(e: Expansion) -> Value:
    words = [e.expr(each) for each in e.inst.operands[1:]]
    e.require(words and all(each.type is I32 for each in words), "needs 32-bit integers")
    if e.name in LAYOUT_SETTERS:
        return _result(e, LAYOUT, LAYOUT_SETTERS[e.name](layout(e, 0), words))
    return _result(e, VIEW, VIEW_SETTERS[e.name](view(e, 0), words))
