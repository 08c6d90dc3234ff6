"""A target for each family of CPUs: its costs, its thresholds and its native operations."""

from __future__ import annotations

from spv2llvm.cpu.runtime.machine import X86_LEVELS, Machine, x86_level
from spv2llvm.cpu.targets import avx2, avx512, baseline, neon
from spv2llvm.cpu.targets.target import Target

X86 = "x86_64-unknown-linux-gnu"
LEVELS = {name: x86_level(name, X86) for name in X86_LEVELS}
# CPUs that code can be made for on any host.
MACHINES = {
    "avx512": LEVELS["x86-64-v4"],
    "avx2": LEVELS["x86-64-v3"],
    "neon": Machine("aarch64-unknown-linux-gnu", "generic", "+neon"),
    "baseline": LEVELS["x86-64"],
    **LEVELS,
}


def target_for(machine: Machine) -> Target:
    if not machine.triple.startswith("x86"):
        return neon.Neon(machine)
    if machine.has(*avx512.FEATURES):
        return avx512.Avx512(machine)
    return avx2.Avx2(machine) if machine.has("avx2") else baseline.Baseline(machine)
