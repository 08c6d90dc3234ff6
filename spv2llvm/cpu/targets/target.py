"""What the JIT asks about a CPU. Each family's class lists only what differs from this one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.cpu.vector_builder import VectorBuilder
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value


class Target:
    """A CPU's costs, the thresholds that follow from them, and its native operations."""

    lanes = 4  # the floats in a register
    natives: Collection[str] = ()  # the operations that `jit.native.*` may name

    # The choice of width. Sizes count the instructions that differ between lanes.
    widest = 64
    most_rows = 4  # of a vector that covers several rows of the grid
    assumed_iterations = 16  # of any loop
    large_kernel = 600  # past this size, a vector is one register
    small_kernel = 200  # up to this size, it may be four
    small_gather_loop = 40  # up to this size, a loop mostly waits for its gathers
    few_carried_values = 4
    few_accesses = 8
    gather_cost = 40  # in arithmetic instructions
    uneven_gather_cost = 3  # the same, in a loop that lanes leave at different times

    # Memory
    longest_stride = 16  # scalars: up to here, whole vectors are loaded and taken apart
    has_cheap_masks = False  # whether a masked access is as quick as a plain one
    atomics_need_alignment = False  # whether a misaligned one would end the process
    crossing_cost = 0.0  # as in `moves.Request`
    cache_line = 64
    prefetch_distance = 1024  # bytes
    most_streams = 4  # accesses to one region that each get a prefetch
    row_piece = 32  # the bytes of its row that a lane loads at once

    # Code size, in instructions
    unrolled_loop = 600
    unrolled_array_loop = 5000  # where unrolling puts a private array in registers
    unrolled_row_loop = 400
    short_block = 12  # it costs less to run than to test whether a lane needs it

    # Cycles for each lane, of what is done lane by lane
    lane_costs: Mapping[str, int] = {
        "jit.libm": 100, "jit.print": 100, "jit.clock": 30, "atomic": 20, "read": 1, "write": 1,
    }  # fmt: skip

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    @property
    def has_fma(self) -> bool:
        return self.machine.has("fma")

    def can_mask(self, element: Type) -> bool:
        """Whether it has masked loads and stores."""
        return False

    def can_gather(self, element: Type) -> bool:
        """Whether its gather beats a load for each lane."""
        return False

    def permuted_lanes(self, element: Type) -> int:
        """The lanes of the registers that `permute_pair` takes, or 0 if it has no such thing."""
        return 0

    def permute_pair(self, b: VectorBuilder, low: Value, high: Value, lanes: Value) -> Value:
        """Chooses integers from two registers laid end to end, by the low bits of `lanes`."""
        raise NotImplementedError

    def avoid_miscompilation(self, b: VectorBuilder) -> None:
        """Called at the start of `run`, and again where it returns."""

    def native(self, b: VectorBuilder, name: str, operands: Sequence[Value]) -> Value:
        """One of its `natives`. Each operand fills one register."""
        raise NotImplementedError
