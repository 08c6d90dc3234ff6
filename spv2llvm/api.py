"""The functions of the Python API. Each imports only what it needs, to keep starting quick."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from spv2llvm import sources
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.native import process, verifier
from spv2llvm.spirv import module as spirv
from spv2llvm.workers import Task
from spv2llvm.writer.target import Target

if TYPE_CHECKING:
    from llvmlite import binding, ir

    from spv2llvm.cpu.kernel import Kernel
    from spv2llvm.ir.values import Module
    from spv2llvm.reflection import Info

    Source = (
        os.PathLike[str]
        | bytes
        | bytearray
        | memoryview
        | str
        | ir.Module
        | binding.ModuleRef
        | sources.Input
    )

SpecConstants = Mapping[Any, Any]
TARGET_ENVS = ("SPV-IR", "CL1.2", "CL2.0")


def read(
    given: sources.Input,
    spec_constants: SpecConstants | None = None,
    target_env: str = "SPV-IR",
    specialise_all: bool = False,
    entry: str | None = None,
) -> Module:
    """SPIR-V as LLVM IR that has not been verified. With `entry`, only what that one needs."""
    from spv2llvm.reader import module as reader
    from spv2llvm.reader.context import Options

    options = Options(spec_constants or {}, specialise_all, target_env, entry)
    return reader.read(given.spirv(), options)


def parse(given: sources.Input) -> Module:
    from spv2llvm.ir.text import parser

    return parser.parse(verifier.canonical(given.content))


def read_verified(
    given: sources.Input, spec_constants: SpecConstants | None, target_env: str, keeps_bodies: bool
) -> tuple[Module, str]:
    """The module and its text. LLVM IR goes through SPIR-V, which is where the options apply."""
    process.start()
    from spv2llvm.reader import text
    from spv2llvm.reader.context import Options
    from spv2llvm.reader.module import Reader

    source = given if given.is_spirv else sources.load(to_spirv(given))
    reader = Reader(source.spirv(), Options(spec_constants or {}, target_env=target_env))
    return reader.module, text.verified(reader, keeps_bodies)


def write(given: sources.Input, target: Target, jobs: int = 1) -> bytes:
    """With several `jobs`, this process may be forked."""
    if given.is_spirv:
        return spirv.encode(given.spirv(target.max_version))
    process.start()
    printout = partial(verifier.canonical, given.content)
    wait = Task(printout).result if jobs > 1 else printout  # LLVM works during the import
    from spv2llvm.writer import pipeline as writer

    return writer.write(wait(), target, jobs)


def to_llvm(
    source: Source, spec_constants: SpecConstants | None = None, *, target_env: str = "SPV-IR"
) -> ir.Module:
    """Translates SPIR-V to LLVM IR that passes LLVM's verifier.

    `spec_constants` gives values by id or by name; the others stay open. `target_env` may be
    "CL1.2" or "CL2.0", for OpenCL C's built-in names in place of the `__spirv_` ones.
    """
    if target_env not in TARGET_ENVS:
        raise UnsupportedError(f"target_env is one of {', '.join(TARGET_ENVS)}, not {target_env!r}")
    with sources.translating():
        given = sources.load(source)
        if not given.is_spirv and not spec_constants and target_env == "SPV-IR":
            module = parse(given)
        else:
            module = read_verified(given, spec_constants, target_env, keeps_bodies=True)[0]
        module.set_parents()
        return module


def to_spirv(
    source: Source,
    max_version: str | tuple[int, int] | None = None,
    extensions: Iterable[str] | None = None,
) -> bytes:
    """Translates LLVM IR to a SPIR-V binary: a shader if the triple says Vulkan, else a kernel.

    `max_version` is such as "1.3". `extensions` lists those that may be used; by default, all.
    SPIR-V in any form is just encoded.
    """
    target = Target.of(max_version, extensions)
    with sources.translating():
        return write(sources.load(source), target)


def info(source: Source) -> Info:
    """Entry points, their arguments and bindings, spec constants and capabilities."""
    from spv2llvm.reflection import describe

    with sources.translating():
        given = sources.load(source)
        return describe(read(given) if given.is_spirv else parse(given))


def jit(
    source: Source,
    entry: str | None = None,
    spec_constants: SpecConstants | None = None,
    subgroup_size: int | None = None,
    bounds: str = "error",
    threads: int | None = None,
) -> Kernel:
    """An entry point as a function that runs on the CPU. See docs/running.md."""
    process.start()  # so that the helper loads LLVM during the import
    from spv2llvm.cpu.kernel import Kernel

    return Kernel(
        sources.load(source), entry, dict(spec_constants or {}), subgroup_size, bounds, threads
    )
