"""The CPU to compile for, and the calls to LLVM that compile and link for it."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from llvmlite import binding

from spv2llvm import system
from spv2llvm.errors import LaunchError, UnsupportedError
from spv2llvm.ir.native import backend

LOCK = threading.RLock()  # llvmlite locks single calls, and a target machine needs more
LIBRARIES_PER_LINKER = 32
# The levels of the x86-64 ABI, each with the features that it adds to the one before.
X86_LEVELS = {
    "x86-64": "sse2",
    "x86-64-v2": "cx16 popcnt sahf sse3 ssse3 sse4.1 sse4.2",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512f avx512bw avx512cd avx512dq avx512vl",
}
_library_numbers = itertools.count()


class Machine(NamedTuple):
    """A CPU, as LLVM names it."""

    triple: str
    cpu: str
    features: str = ""  # such as "+avx2,+fma"

    def has(self, *features: str) -> bool:
        return all(f"+{feature}," in self.features + "," for feature in features)


def x86_level(name: str, triple: str) -> Machine:
    levels = list(X86_LEVELS)[: list(X86_LEVELS).index(name) + 1]
    features = [f"+{each}" for level in levels for each in X86_LEVELS[level].split()]
    return Machine(triple, name, ",".join(features))


@cache
def host() -> Machine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # where LLVM cannot ask, the CPU's name implies them
        features = ""
    return Machine(
        system.jit_triple(binding.get_process_triple()), binding.get_host_cpu_name(), features
    )


@cache
def _runnable() -> dict[str, Machine]:
    """The host, and each level of x86-64 that it has all the features of, the highest first."""
    own = host()
    names = list(itertools.takewhile(lambda name: own.has(*X86_LEVELS[name].split()), X86_LEVELS))
    return {own.cpu: own, **{name: x86_level(name, own.triple) for name in reversed(names)}}


def runnable_cpus() -> list[str]:
    """A name for each kind of vector code that the host can run, starting with its own."""
    kinds: dict[tuple[bool, ...], str] = {}
    for name, machine in _runnable().items():
        kinds.setdefault(tuple(map(machine.has, ("sse4.1", "avx2", "avx512vl"))), name)
    return list(kinds.values())


def chosen() -> Machine:
    """The CPU that SPV2LLVM_CPU names, or else the host."""
    name = os.environ.get("SPV2LLVM_CPU") or host().cpu
    if name not in _runnable():
        raise LaunchError(
            f"SPV2LLVM_CPU is {name!r}; this machine can run code for {', '.join(_runnable())}"
        )
    return _runnable()[name]


def data_layout(machine: Machine) -> str:
    return str(backend.target_machine(*machine).target_data)


def verify(text: str) -> None:
    """In a context of its own, so that closing it frees all its types and constants."""
    with LOCK, binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.verify()


@lru_cache(1)
def _linker(generation: int) -> Any:
    """One keeps some kilobytes for each library that it ever had, and lasts as long as they do."""
    host()
    return binding.create_lljit_compiler(use_jit_link=not system.IS_WINDOWS, suppress_errors=True)


def link(objects: Sequence[bytes], imports: Mapping[str, int], exports: Sequence[str]) -> Any:
    """`[name]` of the result is an address. The code is freed when the result is."""
    library = binding.JITLibraryBuilder().add_current_process()
    for code in objects:
        library.add_object_img(code)
    for name, address in imports.items():
        library.import_symbol(name, address)
    for name in exports:
        library.export_symbol(name)
    with LOCK:
        number = next(_library_numbers)
        try:
            return library.link(_linker(number // LIBRARIES_PER_LINKER), f"spv2llvm{number}")
        except RuntimeError as error:
            raise UnsupportedError(f"the compiled code cannot be linked: {error}") from None


# A child must not be forked while another thread is inside LLVM.
system.at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)
