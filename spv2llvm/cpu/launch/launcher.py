"""Runs one program: compiles the variants that its launches need, and calls the runtime."""

from __future__ import annotations

import ctypes
import math
import struct
import sys
import threading
import time
from contextlib import closing
from typing import Any

import numpy as np

from spv2llvm import sources
from spv2llvm.cpu import library
from spv2llvm.cpu.abi import Settings, Tuning, Variant
from spv2llvm.cpu.launch import findings, grids, tiers
from spv2llvm.cpu.launch.binder import Binder, Bound
from spv2llvm.cpu.launch.checking import Shadows
from spv2llvm.cpu.launch.compiled import Compiler
from spv2llvm.cpu.launch.findings import Teller
from spv2llvm.cpu.launch.grids import Grid, Piece
from spv2llvm.cpu.launch.regions import place_locals
from spv2llvm.cpu.launch.reports import Reports
from spv2llvm.cpu.launch.source_text import SourceText
from spv2llvm.cpu.launch.tasks import Step, Task
from spv2llvm.cpu.launch.tiers import Tiers
from spv2llvm.cpu.runtime import machine
from spv2llvm.cpu.runtime.pool import OUT_OF_MEMORY, OUT_OF_TIME, runtime
from spv2llvm.errors import Finding, KernelError, LaunchError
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
START = struct.Struct("12Q")  # the header's words that change from call to call


class Run:
    """One call, which may need several launches of the runtime."""

    __slots__ = ("bound", "checker", "left", "printed", "timeout")

    def __init__(self, bound: Bound, timeout: float | None) -> None:
        self.bound, self.timeout = bound, timeout
        self.left = NEVER if timeout is None else _nanoseconds(timeout)  # compiling is not counted
        self.printed: list[tuple[tuple[int, ...], str]] = []
        self.checker = 0  # the address of its state


class Launcher:
    """Divides each call into tasks, and has the runtime run them."""

    def __init__(
        self,
        binder: Binder,
        settings: Settings,
        target: machine.Machine,
        threads: int | None,
        digest: str,
        source: sources.Input,
    ) -> None:
        self.binder, self._program = binder, binder.program
        self._settings, self._threads = settings, 1 if settings.checks else threads
        self._teller = Teller(SourceText(source, self._program.module), self._program.has_groups)
        self._entry = self._program.entry
        for callee in self._program.callees:
            if callee.ftype.return_type is not TOKEN:
                library.name_of(callee)
        self._cares_for_local = not NEED_LOCAL_SIZE.isdisjoint(self._program.built_ins)
        self._compiler = Compiler(self._program, settings, target, digest)
        self._tier = tiers.setting()
        self._runtime = runtime()
        self._variants: dict[Variant, Tiers] = {}
        self._tasks: dict[Any, list[Task]] = {}
        self._latest: list[Task] = []

    # Planning

    def _tiers(self, variant: Variant) -> Tiers:
        with machine.LOCK:
            found = self._variants.pop(variant, None) or Tiers(self._compiler, variant, self._tier)
            self._variants[variant] = found  # last, as the one most recently used
            if len(self._variants) > MOST_VARIANTS:
                del self._variants[next(iter(self._variants))]
                self._tasks = {}
        return found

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

    def _plan(self, grid: Grid, bound: Bound, local_is_given: bool) -> list[Task]:
        if not all(grid.size):
            return []
        self._check_subgroup_count(grid)
        is_large, may_overlap = bound.memory.facts()
        is_large, has_offset = is_large or grid.is_large, any(grid.offset)
        general = Variant(None, True, grid.row, has_offset, is_large, may_overlap, bound.formats)
        if self._settings.cooperates:
            tasks = []
            for local, first, counts in grid.pieces():
                variant = general._replace(local=local, whole_groups=local == grid.local, row=64)
                tasks.append(
                    Task(self._tiers(variant), grid, Piece(grid, local, first, counts, []))
                )
            return tasks
        sizes = {variant.local for variant in list(self._variants)} | {grid.local}
        is_fixed = (local_is_given or self._entry.local_size) and len(sizes) <= MOST_LOCAL_SIZES
        fixes_local = self._cares_for_local and is_fixed and grid.is_even
        variant = general._replace(local=grid.local) if fixes_local else general
        return [Task(self._tiers(variant), grid, None)]

    def listing(self, form: str) -> str:
        """The hot code of the latest launch, as `ir` or `assembly`.

        If that launch ran quick code, it is hot code that relies on none of the launch's values.
        """
        step = self._latest[0].latest if self._latest else None
        if step:
            variant = step.compiled.variant
        elif self._program.textures:
            raise LaunchError("the code depends on the images' formats, so launch the kernel first")
        else:
            x, y, z = self._entry.local_size or (grids.LARGEST_DEFAULT_GROUP, 1, 1)
            variant = Variant((x, y, z), True, 64, False, False, False)
        if not variant.tuning and self._tier != "quick":
            variant = variant._replace(tuning=Tuning())
        return self._compiler.output(variant, form)[0].decode()

    # Launching

    def run(self, bound: Bound, sizes: tuple[Any, Any, Any, Any], timeout: float | None) -> None:
        """`sizes` are a call's global_size, local_size, global_offset and groups."""
        key = (sizes, bound.size, bound.memory.facts(), bound.formats) if _is_plain(sizes) else None
        tasks = self._tasks.get(key)
        if not tasks:
            grid = grids.requested(self._entry, *sizes, bound.size)
            tasks = self._plan(grid, bound, sizes[1] is not None)
            if key:
                self._tasks = self._tasks if len(self._tasks) < MOST_GRIDS else {}
                self._tasks[key] = tasks
        self._latest, run = tasks, Run(bound, timeout)
        try:
            if self._settings.checks:
                self._run_checked(tasks, run)
            else:
                for task in tasks:
                    self._run_task(task, run)
        finally:
            if run.printed:
                run.printed.sort(key=lambda pair: pair[0])
                sys.stdout.write("".join(text for _, text in run.printed))

    def _prepared(self, task: Task, run: Run) -> tuple[Step, bytes]:
        given = task.shape + self.binder.layout.pack(*run.bound.words)
        return task.step(task.tiers.code(int.from_bytes(given, "little"), len(given))), given

    def _run_checked(self, tasks: list[Task], run: Run) -> None:
        """A task keeps its code to the end, because the checker's records name its sites."""
        prepared = [self._prepared(task, run) for task in tasks]
        steps, size = [step for step, _ in prepared], self._settings.subgroup_size
        found: list[Finding] = []
        with closing(Shadows(steps, size)) as shadows:
            run.checker = shadows.address
            for number, (task, (step, given)) in enumerate(zip(tasks, prepared)):
                shadows.start(number)
                stopped: list[Finding] = []
                try:
                    seconds = self._launch(step, given, run, 0, step.units)
                    task.tiers.record(step.compiled, seconds, task.invocations)
                except KernelError as error:
                    stopped = error.findings
                if faults := list(shadows.faults()):
                    rows = self.binder.table(step.plan, run.bound).rows
                    found += [self._teller.finding(each, rows) for each in faults]
                found += stopped
                if stopped:
                    break
        if found:
            raise findings.error(found)

    def _run_task(self, task: Task, run: Run) -> None:
        step, given = self._prepared(task, run)
        compiled = step.compiled
        if compiled.variant.tuning or not task.tiers.may_heat or step.units == 1:
            seconds = self._launch(step, given, run, 0, step.units)
        else:
            done, patience = ctypes.c_uint64(), int(1e9 * tiers.HOT_SHARE * compiled.seconds)
            seconds = self._launch(
                step, given, run, 0, step.units, patience, ctypes.addressof(done)
            )
            if done.value < step.units:
                seconds += self._resume(task, step, given, run, done.value, seconds)
        task.tiers.record(compiled, seconds, task.invocations)

    def _resume(
        self, task: Task, step: Step, given: bytes, run: Run, done: int, seconds: float
    ) -> float:
        """Runs the rest of a launch that quick code has begun: with hot code, if enough is left."""
        seam, hot = step.piece.seam(done), None
        if seconds * (step.units - seam) > done * tiers.LONG_LAUNCH * step.compiled.seconds:
            hot = task.tiers.heat(int.from_bytes(given, "little"), len(given))
        if not hot:
            return self._launch(step, given, run, done, step.units)
        self._launch(step, given, run, done, seam)
        rest = task.step(hot)
        self._launch(rest, given, run, rest.piece.unit_at(step.piece, seam), rest.units)
        return 0

    def _launch(
        self,
        step: Step,
        given: bytes,
        run: Run,
        first_unit: int,
        last_unit: int,
        patience: int = NEVER,
        progress: int = 0,
    ) -> float:
        """Gives the seconds that it took. The last two arguments are as pool.ll describes them."""
        binder, plan, native, bound = self.binder, step.plan, self._runtime, run.bound
        memory, scratch = bound.memory, plan.scratch
        if memory.read_only:
            binder.refuse_read_only(plan, bound)
        if binder.locals:
            scratch = place_locals(plan, bound.words, binder.locals)
            given = given[: -binder.layout.size] + binder.layout.pack(*bound.words)
        table = memory.keep(binder.table(plan, bound).words()) if plan.needs_table else 0
        threads = 1 if step.most_threads == 1 else min(self._threads or cores(), step.most_threads)
        is_main = threading.get_ident() == native.main_thread
        start = START.pack(
            native.pool, threads, run.left, is_main, scratch, table, bound.images, first_unit,
            last_unit, patience, progress, run.checker,
        )  # fmt: skip
        before = time.perf_counter_ns()
        result: int = native.launch(start + step.header + given)
        taken = time.perf_counter_ns() - before
        run.left = max(run.left - taken, 0)
        if result:
            self._report(step, run, result & ~3, result & 3)
        return 1e-9 * taken

    def _report(self, step: Step, run: Run, first: int, outcome: int) -> None:
        """Takes what the workers have printed, and raises what went wrong."""
        try:
            rows = self.binder.table(step.plan, run.bound).rows
            reports = Reports(first, step.plan, step.piece, rows, self._program.is_shader)
            if outcome == OUT_OF_MEMORY:
                raise KernelError(
                    "there is not enough memory for the kernel's variables, or for what it prints"
                )
            run.printed += reports.printed()
            if fault := reports.fault(of_timeout=False):
                raise findings.error([self._teller.finding(fault, rows)])
        finally:
            self._runtime.release(first)
        if outcome == OUT_OF_TIME:
            problem = f"was stopped by its timeout of {run.timeout:g} s"
            found = Finding("timeout", (), f"the kernel {problem}")
            if fault := reports.fault(of_timeout=True):
                site = fault.site._replace(kind=f"was running when the kernel {problem}")
                found = self._teller.finding(fault._replace(site=site), rows)
            raise findings.error([found])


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
