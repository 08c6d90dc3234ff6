"""Compiles the variants of a program, and loads them ready to launch."""

from __future__ import annotations

import time
from typing import Any

from spv2llvm import sources
from spv2llvm.cpu import abi, pipeline
from spv2llvm.cpu.abi import Plan, Region, Settings, Site, Tuning, Variant
from spv2llvm.cpu.program import Program
from spv2llvm.cpu.runtime import cache, machine
from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.cpu.runtime.pool import runtime


def _plan_from_json(fields: list[Any]) -> Plan:
    plan = Plan(*fields)
    return plan._replace(
        regions=[Region(*each) for each in plan.regions],
        assumed=tuple((byte, value) for byte, value in plan.assumed),
        sites=[Site(*each) for each in plan.sites],
        origins=[Site(*each) for each in plan.origins],
    )


class Compiled:
    """The code of one variant. It is right for a launch if `given & mask == values`.

    `given` is the launch's bytes from `abi.FIRST_GIVEN` on, as one number.
    """

    def __init__(self, entry: cache.Entry, variant: Variant, target: Machine) -> None:
        self.code, (fields, seconds, *_) = entry
        self.plan, self.seconds = _plan_from_json(fields), float(seconds)  # that compiling took
        self.variant = variant
        if variant.tuning:
            self.variant = variant._replace(tuning=Tuning(self.plan.assumed, self.plan.width))
        shifts = [(8 * (byte - abi.FIRST_GIVEN), value) for byte, value in self.plan.assumed]
        self.mask = sum(0xFFFFFFFF << shift for shift, _ in shifts)
        self.values = sum(value << shift for shift, value in shifts)
        self.library = runtime().link(self.code, target)
        self.run: int = self.library["run"]


class Compiler:
    """For one program. The cache holds each variant's quick code, and its best hot code so far."""

    def __init__(self, program: Program, settings: Settings, target: Machine, digest: str) -> None:
        self._program, self._settings, self._target = program, settings, target
        self._key = (digest, program.entry.name, settings, target)

    def output(self, variant: Variant, form: str) -> tuple[bytes, Plan]:
        """As `object` code, `assembly` or `ir`."""
        with machine.LOCK, sources.translating():
            text, plan = pipeline.vectorise(self._program, variant, self._settings, self._target)
            is_quick = not variant.tuning
            return pipeline.optimised(text, self._target, form, is_quick, plan.width), plan

    def _build(self, variant: Variant) -> cache.Entry:
        start = time.perf_counter()
        code, plan = self.output(variant, "object")
        return code, (plan, time.perf_counter() - start)

    def quick(self, variant: Variant) -> Compiled:
        entry = cache.cached((self._key, variant), lambda: self._build(variant))
        return Compiled(entry, variant, self._target)

    def hot(self, variant: Variant, tuning: Tuning) -> Compiled:
        tuned = variant._replace(tuning=tuning)
        return Compiled(self._build(tuned), tuned, self._target)

    def keep_best(self, best: Compiled, tried: set[int]) -> None:
        """`tried` are the widths that it has been timed against."""
        key = (self._key, best.variant._replace(tuning=Tuning()))
        cache.keep(key, (best.code, (best.plan, best.seconds, sorted(tried))))

    def kept_best(self, variant: Variant) -> tuple[Compiled, set[int]] | None:
        tuned = variant._replace(tuning=Tuning())
        entry = cache.find((self._key, tuned))
        return (Compiled(entry, tuned, self._target), set(entry[1][2])) if entry else None
