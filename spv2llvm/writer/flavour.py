"""The facts in which OpenCL kernels and Vulkan shaders differ.

The steps in which they differ are in the packages `kernel` and `shader`.
"""

from __future__ import annotations

from typing import NamedTuple

from spv2llvm.ir.types import I8, I32, Type
from spv2llvm.mapping.opcodes import SEMANTICS


class Flavour(NamedTuple):
    """What one of SPIR-V's two environments has."""

    name: str
    capability: str
    # Whether a pointer is an address in memory that is laid out as in C. It can then be cast,
    # compared and moved by bytes. Otherwise it can only lead into a variable, by indices.
    has_addresses: bool
    can_select_images: bool

    # Numbers
    vector_lanes: tuple[int, ...]
    least_unit: Type  # the narrowest integer that can be used without being asked for
    half_capability: str  # for just naming the type
    has_bit_counts_of_any_width: bool
    has_negative_remainders: bool  # whether OpSRem is defined for a negative operand

    # Floats
    extended_set: str
    fma_may_round_twice: bool
    marks_each_contraction: bool  # with NoContraction; otherwise an entry point says it for all
    rounds_any_conversion: bool  # otherwise only OpFConvert may have an FPRoundingMode

    # Atomics
    has_narrow_atomics: bool  # on halves and on integers of less than 32 bits
    has_private_atomics: bool
    has_sequential_consistency: bool
    widest_scope: str
    narrowest_ordered_scope: str
    memories: int  # the MemorySemantics bits for every kind of memory

    image_capability: str  # the one that all images need, if it does not depend on their shape


KERNEL = Flavour(
    name="kernel",
    capability="Kernel",
    has_addresses=True,
    can_select_images=False,
    vector_lanes=(2, 3, 4, 8, 16),
    least_unit=I8,
    half_capability="Float16Buffer",
    has_bit_counts_of_any_width=True,
    has_negative_remainders=True,
    extended_set="OpenCL.std",
    fma_may_round_twice=False,
    marks_each_contraction=False,
    rounds_any_conversion=True,
    has_narrow_atomics=False,
    has_private_atomics=True,
    has_sequential_consistency=True,
    widest_scope="CrossDevice",
    narrowest_ordered_scope="Invocation",
    memories=SEMANTICS["WorkgroupMemory"] | SEMANTICS["CrossWorkgroupMemory"],
    image_capability="ImageBasic",
)
SHADER = Flavour(
    name="shader",
    capability="Shader",
    has_addresses=False,
    can_select_images=True,
    vector_lanes=(2, 3, 4),
    least_unit=I32,
    half_capability="Float16",
    has_bit_counts_of_any_width=False,
    has_negative_remainders=False,
    extended_set="GLSL.std.450",
    fma_may_round_twice=True,
    marks_each_contraction=True,
    rounds_any_conversion=False,
    has_narrow_atomics=True,
    has_private_atomics=False,
    has_sequential_consistency=False,
    widest_scope="Device",
    narrowest_ordered_scope="QueueFamily",
    memories=SEMANTICS["WorkgroupMemory"] | SEMANTICS["UniformMemory"] | SEMANTICS["ImageMemory"],
    image_capability="",
)
