"""The instructions of the addressed form, in which memory is reached by region and index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from spv2llvm.ir import types
from spv2llvm.ir.instructions import AtomicOperation, Call
from spv2llvm.ir.op import Opcode
from spv2llvm.ir.transforms import ssa
from spv2llvm.ir.types import VOID, Type
from spv2llvm.ir.values import Function, Inst, Phi, Value

READ: Final = Opcode("read")
WRITE: Final = Opcode("write")
ATOMIC: Final = Opcode("atomic")
PART: Final = Opcode("part")
SPILL: Final = Opcode("spill")
RELOAD: Final = Opcode("reload")
NEXT_STAGE: Final = Opcode("next_stage")

Update = AtomicOperation | Literal["cmpxchg"]


class RegionAccess(Inst):
    """Touches a scalar at `start + (index * scale) + position`, for each of its positions.

    The operands are the region's start, the index, the count of valid indices, the region's
    number, and then any values. Its only flag is `volatile`.
    """

    type = VOID
    is_checked = False  # whether the index has to be compared with the count
    is_bounded = False  # whether the count is true, even if the access needs no check
    is_narrow = False  # whether its offsets fit 32 bits
    streams = False  # whether what lies beyond it will soon be needed too
    region = 0  # 0 if that is not known when compiling
    location = ""  # in the source, for messages

    def __init__(
        self, operands: Sequence[Value], element: Type, positions: Sequence[int], scale: int
    ) -> None:
        self.operands, self.element = list(operands), element
        self.positions, self.scale = tuple(positions), scale

    @property
    def size(self) -> int:
        """The bytes of one scalar."""
        return self.element.width // 8

    @property
    def span(self) -> int:
        """The bytes from its first position to its last."""
        return self.positions[-1] - self.positions[0]

    def is_dense(self, step: int, longest_stride: int) -> bool:
        """Whether lanes this many bytes apart are best served by whole vectors."""
        scalars, rest = divmod(step, self.size)
        if rest or abs(scalars) <= 1:
            return not rest
        return 0 < scalars <= min(longest_stride, 4 * len(self.positions)) and self.span < step


class Read(RegionAccess):
    """Loads its scalars. Each is then taken by a `Part`."""

    opcode = READ

    def __init__(
        self, operands: Sequence[Value], element: Type, positions: Sequence[int], scale: int
    ) -> None:
        super().__init__(operands, element, positions, scale)
        self.set_positions(positions)

    def set_positions(self, positions: Sequence[int]) -> None:
        self.positions, self.type = tuple(positions), types.array(self.element, len(positions))


class Write(RegionAccess):
    """Stores one value at each position."""

    opcode = WRITE


class Atomic(RegionAccess):
    """Updates one scalar, and gives what was there."""

    opcode = ATOMIC

    def __init__(
        self,
        operation: Update,
        operands: Sequence[Value],
        element: Type,
        positions: Sequence[int],
        scale: int,
    ) -> None:
        super().__init__(operands, element, positions, scale)
        self.type, self.operation = element, operation


class Part(Inst):
    """The scalar that a `Read` found at one of its positions, counted from 0."""

    opcode = PART

    def __init__(self, type: Type, read: Value, index: int) -> None:
        self.type, self.operands, self.index = type, [read], index


class Saved(NamedTuple):
    """The place in which each vector keeps one value across a barrier."""

    number: int
    type: Type
    varies: bool


class Spill(Inst):
    """Saves a value for a later stage."""

    opcode = SPILL
    type = VOID

    def __init__(self, value: Value, saved: Saved) -> None:
        self.operands, self.saved = [value], saved


class Reload(Inst):
    """The value that an earlier stage has saved."""

    opcode = RELOAD

    def __init__(self, saved: Saved) -> None:
        self.type, self.operands, self.saved = saved.type, [], saved


class NextStage(Inst):
    """Names the stage that runs when this one has returned for the whole work-group."""

    opcode = NEXT_STAGE
    type = VOID

    def __init__(self, stage: int) -> None:
        self.operands, self.stage = [], stage


BetweenStages = Spill | Reload | NextStage


def is_pure(inst: Inst) -> bool:
    """Whether it may run where the kernel would not have run it."""
    if isinstance(inst, Call):
        return inst.callee.name.startswith(("llvm.", "jit.native", "jit.peek", "jit.lookup"))
    return not isinstance(inst, (RegionAccess, Part, Phi, Spill, Reload, NextStage))


def _is_needed(inst: Inst) -> bool:
    if isinstance(inst, Call):
        return inst.type is VOID
    return isinstance(inst, (Write, Atomic, Spill, NextStage)) or ssa.has_effect(inst)


def remove_dead(function: Function) -> None:
    ssa.remove_dead(function, _is_needed)
