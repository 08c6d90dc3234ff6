"""Runs one program: compiles the variants that its launches need, and calls the runtime."""

from __future__ import annotations

import math
import struct
import sys
import threading
import time
from typing import Any

import numpy as np

from spv2llvm import sources
from spv2llvm.cpu import library, pipeline
from spv2llvm.cpu.abi import Settings, Variant
from spv2llvm.cpu.launch import grids
from spv2llvm.cpu.launch.binder import Binder, Bound
from spv2llvm.cpu.launch.compiled import Compiled, Step
from spv2llvm.cpu.launch.grids import Grid, Piece
from spv2llvm.cpu.launch.regions import place_locals
from spv2llvm.cpu.launch.reports import Reports
from spv2llvm.cpu.runtime import cache, machine
from spv2llvm.cpu.runtime.pool import OUT_OF_MEMORY, OUT_OF_TIME, runtime
from spv2llvm.errors import KernelError, LaunchError
from spv2llvm.ir.types import TOKEN
from spv2llvm.workers import cores

MOST_VARIANTS, MOST_GRIDS = 32, 256
MOST_LOCAL_SIZES = 4  # after which one variant serves them all, if the kernel allows it
NEVER = 1 << 62
NEED_LOCAL_SIZE = {
    "LocalInvocationId", "LocalInvocationIndex", "WorkgroupId", "WorkgroupSize",
    "EnqueuedWorkgroupSize",
}  # fmt: skip
WHOLE = (int, np.integer)
START = struct.Struct("7Q")  # the header's words that change from call to call


class Launcher:
    def __init__(
        self,
        binder: Binder,
        settings: Settings,
        target: machine.Machine,
        threads: int | None,
        digest: str,
    ) -> None:
        self.binder, self._program = binder, binder.program
        self._settings, self._target, self._threads = settings, target, threads
        self._entry = self._program.entry
        for callee in self._program.callees:
            if callee.ftype.return_type is not TOKEN:
                library.name_of(callee)
        self._cares_for_local = not NEED_LOCAL_SIZE.isdisjoint(self._program.built_ins)
        self._key = (digest, self._entry.name, settings, target)
        self._runtime = runtime()
        self._variants: dict[Variant, Compiled] = {}
        self._steps: dict[Any, list[Step]] = {}
        self._latest: list[Step] = []

    # Compiling

    def _compiled(self, variant: Variant) -> Compiled:
        def build() -> cache.Entry:
            text, plan = pipeline.vectorise(self._program, variant, self._settings, self._target)
            return pipeline.optimised(text, self._target, "object"), plan

        with machine.LOCK, sources.translating():
            compiled = self._variants.pop(variant, None)
            if not compiled:
                compiled = Compiled(cache.cached((self._key, variant), build), self._target)
            self._variants[variant] = compiled  # last, as the one most recently used
            if len(self._variants) > MOST_VARIANTS:
                del self._variants[next(iter(self._variants))]
                self._steps = {}
        return compiled

    def _check_subgroup_count(self, grid: Grid) -> None:
        modes, size = self._entry.modes, self._settings.subgroup_size
        count = -(-math.prod(grid.local) // size)
        for required in modes.get(
            "SubgroupsPerWorkgroup", modes.get("SubgroupsPerWorkgroupId", ())
        ):
            if required != count:
                raise LaunchError(
                    f"the kernel requires {required} subgroups in a work-group; "
                    f"a local_size of {grid.local} has {count} of size {size}"
                )

    def _plan(self, grid: Grid, bound: Bound, local_is_given: bool) -> list[Step]:
        if not all(grid.size):
            return []
        self._check_subgroup_count(grid)
        is_large, may_overlap = bound.memory.facts()
        is_large, has_offset = is_large or grid.is_large, any(grid.offset)
        general = Variant(None, True, grid.row, has_offset, is_large, may_overlap, bound.formats)
        if self._settings.cooperates:
            steps = []
            for local, first, counts in grid.pieces():
                variant = general._replace(local=local, whole_groups=local == grid.local, row=64)
                piece = Piece(grid, local, first, counts, [])
                steps.append(Step(variant, self._compiled(variant), piece))
            return steps
        sizes = {variant.local for variant in list(self._variants)} | {grid.local}
        is_fixed = (local_is_given or self._entry.local_size) and len(sizes) <= MOST_LOCAL_SIZES
        fixes_local = self._cares_for_local and is_fixed and grid.is_even
        variant = general._replace(local=grid.local) if fixes_local else general
        compiled = self._compiled(variant)
        return [Step(variant, compiled, Piece.of_tiles(grid, compiled.plan))]

    def listing(self, form: str) -> str:
        """The code of the latest launch, as `ir` or `assembly`."""
        variant = self._latest[0].variant if self._latest else None
        if not variant:
            if self._program.textures:
                raise LaunchError(
                    "the code depends on the images' formats, so launch the kernel first"
                )
            x, y, z = self._entry.local_size or (grids.LARGEST_DEFAULT_GROUP, 1, 1)
            variant = Variant((x, y, z), True, 64, False, False, False)
        with machine.LOCK, sources.translating():
            text, _ = pipeline.vectorise(self._program, variant, self._settings, self._target)
            return pipeline.optimised(text, self._target, form).decode()

    # Launching

    def run(self, bound: Bound, sizes: tuple[Any, Any, Any, Any], timeout: float | None) -> None:
        """`sizes` are a call's global_size, local_size, global_offset and groups."""
        key = (sizes, bound.size, bound.memory.facts(), bound.formats) if _is_plain(sizes) else None
        steps = self._steps.get(key)
        if not steps:
            grid = grids.requested(self._entry, *sizes, bound.size)
            steps = self._plan(grid, bound, sizes[1] is not None)
            if key:
                self._steps = self._steps if len(self._steps) < MOST_GRIDS else {}
                self._steps[key] = steps
        self._latest = steps
        deadline = None if timeout is None else time.monotonic_ns() + _nanoseconds(timeout)
        printed: list[tuple[tuple[int, ...], str]] = []
        try:
            for step in steps:
                limit = NEVER if deadline is None else max(deadline - time.monotonic_ns(), 0)
                if not self._launch(step, bound, limit, printed):
                    raise KernelError(f"the kernel was stopped by its timeout of {timeout:g} s")
        finally:
            if printed:
                printed.sort(key=lambda pair: pair[0])
                sys.stdout.write("".join(text for _, text in printed))

    def _launch(
        self, step: Step, bound: Bound, limit: int, printed: list[tuple[tuple[int, ...], str]]
    ) -> bool:
        """Whether it ended within `limit` nanoseconds."""
        binder, plan, native = self.binder, step.plan, self._runtime
        words, memory = bound.words, bound.memory
        if memory.read_only:
            binder.refuse_read_only(plan, bound)
        scratch = place_locals(plan, words, binder.locals) if binder.locals else plan.scratch
        table = memory.keep(binder.table(plan, bound).words()) if plan.needs_table else 0
        threads = 1 if step.most_threads == 1 else min(self._threads or cores(), step.most_threads)
        is_main = threading.get_ident() == native.main_thread
        start = START.pack(native.pool, threads, limit, is_main, scratch, table, bound.images)
        result: int = native.launch(start + step.header + binder.layout.pack(*words))
        if not result:
            return True
        first, outcome = result & ~3, result & 3
        try:
            rows = binder.table(plan, bound).rows
            reports = Reports(first, plan, step.piece, rows, self._program.is_shader)
            if outcome == OUT_OF_MEMORY:
                raise KernelError(
                    "there is not enough memory for the kernel's variables, or for what it prints"
                )
            printed += reports.printed()
            if fault := reports.fault():
                raise fault
        finally:
            native.release(first)
        return outcome != OUT_OF_TIME


def _is_plain(sizes: tuple[Any, ...]) -> bool:
    """Whether they can be a key: a list has no hash, and 4.0 would find what 4 has left."""
    for each in sizes:
        if each is None or isinstance(each, WHOLE):
            continue
        if type(each) is not tuple or not _is_plain(each):
            return False
    return True


def _nanoseconds(timeout: Any) -> int:
    try:
        if timeout > 0:
            return int(min(timeout * 1e9, NEVER))
    except (TypeError, ValueError):  # not a number, or an array of them
        pass
    raise LaunchError(f"timeout is a positive number of seconds, not {timeout!r}")
