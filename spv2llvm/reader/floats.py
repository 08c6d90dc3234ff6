"""What the execution modes and decorations let LLVM do with a function's float arithmetic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from spv2llvm.ir.builder import Builder
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Flags, Inst, Module, Value
from spv2llvm.mapping import opcodes
from spv2llvm.mapping.calls import Calls
from spv2llvm.mapping.declarations import Decoration, first, has
from spv2llvm.mapping.entries import MODE, EntryPoint
from spv2llvm.spirv.module import Instruction

# With these, arithmetic does not round to nearest with denormals, as LLVM assumes that it does.
ENVIRONMENT_MODES = (
    "RoundingModeRTZ", "RoundingModeRTPINTEL", "RoundingModeRTNINTEL", "DenormFlushToZero",
    "FloatingPointModeALTINTEL",
)  # fmt: skip
ENVIRONMENT_DECORATIONS = (
    "FunctionRoundingModeINTEL", "FunctionDenormModeINTEL", "FunctionFloatingPointModeINTEL",
)  # fmt: skip


def changes_environment(modes: Iterable[Instruction]) -> bool:
    """Whether any of these OpExecutionModes does."""
    return any(MODE.name(inst[2]) in ENVIRONMENT_MODES for inst in modes)


def flags_of(mask: int) -> Flags:
    return tuple(flag for flag, bit in opcodes.FAST_MATH.items() if mask & bit)


def _default_mask(entry: EntryPoint, type: Type) -> int:
    """An entry point's FPFastMathMode for a type. One that is an open spec constant counts as 0."""
    defaults = {
        mode[1].type: mode[2] for mode in entry.modes if mode[0] == MODE["FPFastMathDefault"]
    }
    if defaults:
        return defaults[type] if isinstance(defaults.get(type), int) else 0
    return opcodes.FAST_MATH["contract"] if entry.mode("ContractionOff") is None else 0


class Controls:
    """The float controls of one function. They must suit every entry point that reaches it."""

    def __init__(self, entries: Sequence[EntryPoint], mode_says_all: bool) -> None:
        """`mode_says_all`: FPFastMathMode also decides on fusing, unlike in old kernels."""
        self.entries, self.mode_says_all = entries, mode_says_all
        self.defaults: dict[Type, Flags] = {}

    def default(self, scalar: Type) -> Flags:
        """The fast-math flags of an operation that has no decorations."""
        if scalar not in self.defaults:
            mask = -1 if self.entries else opcodes.FAST_MATH["contract"]
            for entry in self.entries:
                mask &= _default_mask(entry, scalar)
            self.defaults[scalar] = flags_of(mask)
        return self.defaults[scalar]

    def flags(self, type: Type, decorations: Sequence[Decoration] | None) -> Flags:
        """The fast-math flags of an operation on this type."""
        if not decorations:
            return self.default(type.scalar)
        default = () if has(decorations, "NoContraction") else self.default(type.scalar)
        mask = first(decorations, "FPFastMathMode")
        if mask is None:
            return default
        flags = flags_of(mask)
        return flags if self.mode_says_all or "contract" in flags else flags + default

    def has_own_environment(self, decorations: Iterable[Decoration]) -> bool:
        """Whether the function, with these decorations, rounds or flushes in another way."""
        return any(has(decorations, name) for name in ENVIRONMENT_DECORATIONS) or any(
            entry.mode(name) is not None for entry in self.entries for name in ENVIRONMENT_MODES
        )


class CallingBuilder(Builder):
    """Makes a call of each operation that rounds or sees denormals, so LLVM cannot evaluate it."""

    def __init__(self, module: Module, calls: Calls) -> None:
        super().__init__(module)
        self.calls = calls

    def pure(self, inst: Inst) -> Value:
        name = opcodes.float_operation(inst)
        if not name:
            return self.emit(inst)
        flags = inst.flags if inst.type.scalar.kind == "float" else ()  # no other call has flags
        return self.calls.call(self, name, inst.type, inst.operands, flags=flags)
