"""Loads pool.ll and lanes.ll, once for each process, and links kernels against it."""

from __future__ import annotations

import ctypes
import string
import threading
import time
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from spv2llvm import limits, system
from spv2llvm.cpu.check import runtime as checks
from spv2llvm.cpu.runtime import cache as disk
from spv2llvm.cpu.runtime import machine, support
from spv2llvm.ir.native.backend import O2, Job
from spv2llvm.ir.native.compiler import compile_text

MOVERS = {f"{way}{bits}": (way, bits) for way in ("read", "write") for bits in (8, 16, 32, 64)}
FOR_KERNELS = tuple(f"spv2llvm_{name}" for name in ("now", "lookup", "reserve", "poll", *MOVERS))
FOR_PYTHON = tuple(f"spv2llvm_{name}" for name in ("launch", "release", "new_pool"))
FROM_PYTHON = ("PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals")
OUT_OF_TIME, OUT_OF_MEMORY = 1, 3


@cache
def _compiled(name: str, target: machine.Machine) -> bytes:
    """One of the `SOURCES`, or one of the routines in `support`."""

    def build() -> disk.Entry:
        where = target.triple, machine.data_layout(target)
        text = SOURCES[name](*where) if name in SOURCES else support.text(name, *where)
        job = Job(target, [], "object", 0 if name == "runtime" else 2)
        return compile_text(text, job), None

    return disk.cached((name, target), build)[0]


def _text(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _pool(triple: str, layout: str) -> str:
    template = string.Template(_text("pool.ll") + _text(system.RUNTIME))
    return template.substitute(
        TRIPLE=triple,
        LAYOUT=layout,
        CLOCK=getattr(time, "CLOCK_MONOTONIC", 0),
        MOST_OUTPUT=limits.PRINTED_BYTES,
    )


def _lanes(triple: str, layout: str) -> str:
    template = string.Template(_text("lanes.ll"))
    parts = [f'target triple = "{triple}"', f'target datalayout = "{layout}"']
    for name, (way, bits) in MOVERS.items():
        source, target = ("memory", "vector") if way == "read" else ("vector", "memory")
        names = {"NAME": f"spv2llvm_{name}", "TYPE": f"i{bits}", "FROM": source, "TO": target}
        parts.append(template.substitute(names))
    return "\n".join([*parts, '!0 = !{!"branch_weights", i32 4000, i32 1}'])


SOURCES = {"runtime": _pool, "lanes": _lanes}


class Runtime:
    def __init__(self) -> None:
        python = {
            name: ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0
            for name in FROM_PYTHON
        }
        self.library = library = machine.link(
            [_compiled(name, machine.host()) for name in SOURCES], python, FOR_KERNELS + FOR_PYTHON
        )
        library._dispose = lambda: None  # the pool's threads run this code until the process ends
        # It keeps the GIL and lets go of it itself, so that it can run signal handlers.
        self.launch = ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p)(
            library["spv2llvm_launch"]
        )
        self.release = ctypes.PYFUNCTYPE(None, ctypes.c_uint64)(library["spv2llvm_release"])
        self._new_pool = ctypes.PYFUNCTYPE(ctypes.c_uint64)(library["spv2llvm_new_pool"])
        self._start_afresh()
        system.at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        """A forked child has none of its parent's threads."""
        self.pool: int = self._new_pool()
        self.main_thread = threading.main_thread().ident

    def link(self, code: bytes, target: machine.Machine) -> Any:
        routines: dict[str, bytes] = {}
        while names := support.needed(b"".join([code, *routines.values()])) - routines.keys():
            routines |= {name: _compiled(name, target) for name in names}
        imports = {name: self.library[name] for name in FOR_KERNELS}
        if checks.PREFIX.encode() in code:
            imports |= {name: self.checker[name] for name in checks.SYMBOLS}
        return machine.link([code, *routines.values()], imports, ["run"])

    @cached_property
    def checker(self) -> Any:
        """The checker's runtime."""
        host = machine.host()

        def build() -> disk.Entry:
            text = checks.text(host.triple, machine.data_layout(host))
            return compile_text(text, Job(host, [O2], "object", 2)), None

        return machine.link([disk.cached(("checker", host), build)[0]], {}, checks.SYMBOLS)


@cache
def runtime() -> Runtime:
    return Runtime()
