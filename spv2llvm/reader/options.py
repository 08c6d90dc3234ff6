"""What the caller chooses about reading a module."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class Options(NamedTuple):
    """The defaults give the LLVM form that docs/llvm-form.md describes."""

    spec_constants: Mapping[int | str, Any] = {}
    specialise_all: bool = False  # those not given take their defaults
    target_env: str = "SPV-IR"
    entry: str | None = None  # if the module has it, other functions are left out
    built_ins_as_calls: bool = False  # a kernel's built-in variables become `__spirv_` functions
    keeps_aux_data: bool = False  # whether NonSemantic.AuxData is read
    has_debug_info: bool = True  # otherwise, only lines are read
    guards_divisions: bool = True  # the JIT does that itself, and may report a zero divisor
    keeps_remainders: bool = False  # OpSMod and OpSRem stay calls, unless the divisor is constant

    @property
    def atomics_as_calls(self) -> bool:
        return self.target_env != "SPV-IR"
