"""The functions of the Python API. Each imports only what it needs, to keep starting quick."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from spv2llvm import sources
from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.native import process, versions
from spv2llvm.languages import Build
from spv2llvm.reader.options import Options
from spv2llvm.requests import prepared
from spv2llvm.translate import (
    TARGET_ENVS,
    SpecConstants,
    for_version,
    parse,
    read,
    read_verified,
    write,
)
from spv2llvm.writer.target import DEBUG_INFO, Target

if TYPE_CHECKING:
    from llvmlite import binding, ir

    from spv2llvm.cpu.kernel import Kernel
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


def _build(options: Sequence[str], entry: str | None = None) -> Build:
    """`options` go to the compiler of a source file. A string is split as a shell would."""
    if isinstance(options, str):
        import shlex

        options = shlex.split(options)
    return Build([os.fspath(each) for each in options], entry)


def to_llvm(
    source: Source,
    spec_constants: SpecConstants | None = None,
    *,
    target_env: str = "SPV-IR",
    llvm_version: int | None = None,
    optimise: bool = False,
    options: Sequence[str] = (),
) -> ir.Module:
    """Translates SPIR-V to LLVM IR that passes LLVM's verifier.

    `spec_constants` gives values by id or by name; the others stay open. `target_env` may be
    "CL1.2" or "CL2.0", for OpenCL C's built-in names in place of the `__spirv_` ones. With
    `llvm_version`, the module's text is what that older LLVM reads.
    `optimise` is as for `to_spirv`.
    """
    if target_env not in TARGET_ENVS:
        raise UnsupportedError(f"target_env is one of {', '.join(TARGET_ENVS)}, not {target_env!r}")
    given, version = sources.load(source, _build(options)), versions.checked(llvm_version)
    process.start()
    from spv2llvm.ir.text.printer import module_text
    from spv2llvm.ir.to_llvmlite.module import Module

    with sources.translating():
        reading = Options(spec_constants or {}, target_env=target_env)
        if optimise:
            from spv2llvm.optimiser import levels

            given, reading = levels.to_llvm(given, reading), Options()
        if given.is_spirv or reading != Options():
            module, text = read_verified(given, reading, keeps_bodies=True)
        else:
            module = parse(given)
            text = module_text(module)
        return Module(module, for_version(text, version), version)


def to_spirv(
    source: Source,
    max_version: str | tuple[int, int] | None = None,
    extensions: Iterable[str] | None = None,
    *,
    debug_info: str | None = None,
    optimise: bool = False,
    target: str | None = None,
    entry: str | None = None,
    options: Sequence[str] = (),
) -> bytes:
    """Translates LLVM IR to a SPIR-V binary: a shader if the triple says Vulkan, else a kernel.

    `max_version` is such as "1.3". `extensions` lists those that may be used; by default, all.
    `debug_info` names the debug instruction set, or is "lines". `optimise` runs LLVM's optimiser,
    set up for GPUs. Without it, SPIR-V in any form is just encoded. With `target="vulkan"`, each
    kernel becomes a compute shader. `entry` keeps one entry point, which may be any function.
    """
    if debug_info and debug_info not in DEBUG_INFO:
        raise UnsupportedError(f"debug_info is one of {', '.join(DEBUG_INFO)}, not {debug_info!r}")
    given = sources.load(source, _build(options, entry))
    allowed = Target.of(max_version, extensions)._replace(debug_info=debug_info or "")
    with sources.translating():
        given = prepared(given, entry, target, allowed)
        if optimise:
            from spv2llvm.optimiser import levels

            given = levels.to_spirv(given, allowed)
        return write(given, allowed)


def info(
    source: Source,
    *,
    target: str | None = None,
    entry: str | None = None,
    options: Sequence[str] = (),
) -> Info:
    """Entry points, their arguments and bindings, spec constants and capabilities.

    With `target` or `entry`, they are those of what `to_spirv` would write.
    """
    from spv2llvm.reflection import describe

    given = sources.load(source, _build(options, entry))
    with sources.translating():
        given = prepared(given, entry, target, Target())
        return describe(
            read(given, Options(has_debug_info=False)) if given.is_spirv else parse(given)
        )


def jit(
    source: Source,
    entry: str | None = None,
    spec_constants: SpecConstants | None = None,
    subgroup_size: int | None = None,
    bounds: str = "error",
    threads: int | None = None,
    check: bool | str | Iterable[str] | None = None,
    *,
    options: Sequence[str] = (),
) -> Kernel:
    """An entry point as a function that runs on the CPU. See docs/running.md."""
    process.start()  # so that the helper loads LLVM during the import
    from spv2llvm.cpu.check.options import kinds
    from spv2llvm.cpu.kernel import Kernel

    checks = kinds(check)
    build = _build(options, entry)._replace(is_run=True, is_checked=bool(checks))
    return Kernel(
        sources.load(source, build),
        entry,
        dict(spec_constants or {}),
        subgroup_size,
        bounds,
        threads,
        checks,
    )
