"""What one instruction leaves for later ones while a kernel is flattened."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from spv2llvm.cpu.abi import Format, Variant
from spv2llvm.cpu.launch.resources import Sampler
from spv2llvm.cpu.program import Program, Slot
from spv2llvm.ir.expr import Expr
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Inst, Value

Choices = tuple[Sequence[int], Sequence[int]]  # the images, and the samplers


class Descriptor(NamedTuple):
    slot: Slot | None
    format: Format | None
    sampler: Sampler | None


class Holder(NamedTuple):
    """A variable of images or samplers, or a part of one."""

    handle: Expr  # the first, if it has several
    slot: Slot
    type: Type


class Notes:
    helper: Value  # the address of a fragment's flag

    def __init__(self, program: Program, variant: Variant) -> None:
        self.token: Inst | None = None  # for convergent calls
        self.is_discarded = False  # which makes the `unreachable` that follows a plain exit
        self.exchange: Value | None = None  # the local memory of work-group functions
        # By address:
        self.sizes: dict[Value, Expr] = {}  # of buffers
        self.buffer_arrays: dict[Value, Slot] = {}
        self.holders: dict[Value, Holder] = {}
        self.inside: dict[Value, Expr] = {}  # whether a texel is in its image

        self.choices: dict[Value, Choices] = {}  # what a handle may stand for
        self.descriptors = [  # in the order of the launch's table
            Descriptor(slot, None, each)
            if isinstance(each, Sampler)
            else Descriptor(slot, each, each.sampler)
            for slot, formats in zip(program.textures, variant.formats)
            for each in formats
        ]
