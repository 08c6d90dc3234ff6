"""What is known, while a kernel is scalarised, about its buffers, images and samplers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from spv2llvm.cpu.abi import Format, Variant
from spv2llvm.cpu.program import Program, Slot
from spv2llvm.cpu.resources import Sampler
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value

Choices = tuple[Sequence[int], Sequence[int]]  # the images, and the samplers


class Descriptor(NamedTuple):
    """An image, a sampler, or both. A sampler that the kernel itself states has no slot."""

    slot: Slot | None
    format: Format | None
    sampler: Sampler | None


class Descriptors:
    """A variant's images and samplers, and which of them each handle may stand for."""

    def __init__(self, program: Program, variant: Variant) -> None:
        self.choices: dict[Value, Choices] = {}  # a handle that is not here may stand for any
        self.table = [  # in the order of the launch's table
            Descriptor(slot, None, each)
            if isinstance(each, Sampler)
            else Descriptor(slot, each, each.sampler)
            for slot, formats in zip(program.textures, variant.formats)
            for each in formats
        ]


# What a pointer is known to point at, where that is more than bytes


class Buffer(NamedTuple):
    """The start of a buffer."""

    size: Expr


class BufferArray(NamedTuple):
    """An array of descriptors of buffers."""

    slot: Slot


class Holder(NamedTuple):
    """A variable of images or samplers, or a part of one."""

    handle: Expr  # the first, if it has several
    slot: Slot
    type: Type


class Texel(NamedTuple):
    """A texel, which under robust access may be outside its image."""

    is_inside: Expr


Pointee = Buffer | BufferArray | Holder | Texel
