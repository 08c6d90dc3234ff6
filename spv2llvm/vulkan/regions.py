"""The pieces of memory that a kernel can point into."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Variable
from spv2llvm.mapping.declarations import Decl

# `data` is a program-scope variable. A region's number ends in the index of its kind.
Kind = Literal["private", "local", "buffer", "data"]
KINDS: tuple[Kind, ...] = ("private", "local", "buffer", "data")


@dataclass(eq=False)
class Region:
    """A buffer or a variable, and what the kernels do with it."""

    number: int  # which is never 0, as that stands for the null pointer
    kind: Kind
    name: str
    size: int | Decl = 0  # in bytes; a spec constant if the launch decides; 0 for a buffer
    binding: int = 0  # of a buffer
    is_restrict: bool = False  # whether no other buffer can be the same memory
    declared: Type | None = None  # a buffer's 32-bit scalar, as the kernel's source has it
    source: Variable | None = None  # of data

    types: dict[Type, None] = field(default_factory=dict)  # in which it is accessed
    is_written: bool = False
    is_coherent: bool = False  # whether an invocation may read what another has written
    is_aliased: bool = False
    atomic_widths: set[int] = field(default_factory=set)
