"""The CPU, and the environment in which each runtime is timed on it."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from runtimes import driver_variables

HELD_TO_AVX2 = {
    "spv2llvm": {"SPV2LLVM_CPU": "x86-64-v3"},
    "PoCL": {"POCL_LLVM_CPU_NAME": "haswell", "POCL_KERNELLIB_NAME": "avx2"},
    "Intel": {"CL_CONFIG_CPU_TARGET_ARCH": "core-avx2"},
    "lavapipe": {"GALLIUM_OVERRIDE_CPU_CAPS": "avx"},  # to Mesa, this takes in AVX2 and FMA
}
VECTORS = {"avx512f": ("AVX-512", 512), "avx2": ("AVX2", 256)}  # by the CPU's flag, widest first


def _cpu():
    return Path("/proc/cpuinfo").read_text()


@dataclass
class Machine:
    rivals: Path  # holds a conda prefix for each
    is_held_to_avx2: bool

    def vectors(self):
        """The name and the bits of the widest vectors that the runtimes may use."""
        flags = ["avx2"] if self.is_held_to_avx2 else _cpu().split()
        return next((VECTORS[flag] for flag in VECTORS if flag in flags), ("128-bit vectors", 128))

    def subgroup_size(self):
        """lavapipe's, which is one vector of floats."""
        return self.vectors()[1] // 32

    def prefix(self, rival):
        return self.rivals / rival.lower()

    def environment(self, runtime):
        """Every cache on disk is off."""
        variables = {"SPV2LLVM_CACHE": "", "LP_NATIVE_VECTOR_WIDTH": str(self.vectors()[1])}
        if runtime != "spv2llvm":
            variables |= driver_variables(self.prefix(runtime))
        return os.environ | variables | (HELD_TO_AVX2[runtime] if self.is_held_to_avx2 else {})

    def __str__(self):
        """Virtual machines often have a vague name for the CPU, so its numbers follow."""
        fields = dict(re.findall(r"(?m)^(model name|cpu family|model)\s*: (.+)", _cpu()))
        name = fields.get("model name", platform.machine())
        if {"cpu family", "model"} <= fields.keys():
            name += f" (family {fields['cpu family']}, model {fields['model']})"
        vectors = "held to " * self.is_held_to_avx2 + self.vectors()[0]
        return f"{len(os.sched_getaffinity(0))} cores of {name}, {vectors}"
