"""A kernel as a Python callable."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spv2llvm import float_mode, sources
from spv2llvm.cpu.abi import BOUNDS, SUBGROUP_SIZES
from spv2llvm.cpu.check.options import kinds
from spv2llvm.cpu.launch.arguments import Array
from spv2llvm.cpu.launch.binder import Binder
from spv2llvm.cpu.launch.launcher import Launcher
from spv2llvm.cpu.loading import load
from spv2llvm.cpu.runtime import machine
from spv2llvm.errors import LaunchError
from spv2llvm.ir.values import Variable


class Kernel:
    """What `spv2llvm.jit` returns. Code is compiled when a launch first needs it."""

    def __init__(
        self,
        source: sources.Input,
        entry: str | None,
        spec_constants: dict[Any, Any],
        subgroup_size: int | None,
        bounds: str,
        threads: int | None,
        check: bool | str | Iterable[str] | None = None,
        target: machine.Machine | None = None,
    ) -> None:
        if subgroup_size not in (None, *SUBGROUP_SIZES):
            raise LaunchError(f"subgroup_size is one of {SUBGROUP_SIZES}, not {subgroup_size!r}")
        if bounds not in BOUNDS:
            raise LaunchError(f"bounds is 'error', 'robust' or 'off', not {bounds!r}")
        if threads is not None and not (hasattr(threads, "__index__") and 1 <= threads <= 4096):
            raise LaunchError(f"threads is a number from 1 to 4096, or None; not {threads!r}")
        checks, constants = kinds(check), copy.deepcopy(spec_constants)
        self._recipe = source, entry, constants, subgroup_size, bounds, threads, checks
        with sources.translating():
            program, initialisers, digest = load(source, entry, spec_constants, checks)
            self.entry = program.entry
            """Its arguments, bindings, inputs and outputs, as `spv2llvm.info` has them."""
            self.subgroup_size: int = program.subgroup_size(subgroup_size and int(subgroup_size))
            data: dict[Variable, Array] = {}
            self._launcher, *self._initialisers = [
                Launcher(
                    Binder(each, data),
                    each.settings(bounds, self.subgroup_size),
                    target or machine.chosen(),
                    threads and int(threads),
                    digest,
                    source,
                )
                for each in (program, *initialisers)
            ]
        self._initialising = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """The module and the options travel. The other side compiles for its own CPU."""
        return Kernel, self._recipe

    def __repr__(self) -> str:
        return f"<spv2llvm.Kernel {self.entry.name!r} ({self.entry.stage})>"

    def ir(self) -> str:
        """The optimised LLVM IR for the latest launch, or before any, for a typical one."""
        return self._launcher.listing("ir")

    def assembly(self) -> str:
        """The same, as assembly."""
        return self._launcher.listing("assembly")

    def __call__(
        self,
        *args: Any,
        global_size: Any = None,
        local_size: Any = None,
        global_offset: Any = None,
        bindings: Mapping[Any, Any] | None = None,
        push_constants: Any = None,
        groups: Any = None,
        size: Any = None,
        inputs: Mapping[Any, Any] | None = None,
        addressable: Sequence[Any] = (),
        timeout: float | None = None,
    ) -> Any:
        """Runs to the end. Fragment and vertex shaders return their outputs."""
        launcher, mode = self._launcher, float_mode.reset()
        try:
            bound = launcher.binder.bind(args, bindings, push_constants, inputs, size, addressable)
            if self._initialisers:
                self._initialise(timeout)
            launcher.run(bound, (global_size, local_size, global_offset, groups), timeout)
        finally:
            float_mode.restore(mode)
        return bound.outputs

    def _initialise(self, timeout: float | None) -> None:
        """Runs the module's global constructors, once each."""
        with self._initialising:
            while self._initialisers:
                launcher = self._initialisers[0]
                bound = launcher.binder.bind((), None, None, None, None, ())
                launcher.run(bound, (1, None, None, None), timeout)
                del self._initialisers[0]
