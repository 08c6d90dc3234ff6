"""From a module in any form to the programs that one of its entry points needs."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from typing import Any, NamedTuple

from spv2llvm import sources, translate
from spv2llvm.cpu import pipeline
from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.cpu.program import STAGES, Program
from spv2llvm.cpu.runtime import machine
from spv2llvm.entry import select
from spv2llvm.errors import InvalidModuleError, LaunchError, UnsupportedError
from spv2llvm.ir.debug import Described
from spv2llvm.ir.instructions import Alloca, DebugRecord
from spv2llvm.ir.native import verifier
from spv2llvm.ir.text import parser, printer
from spv2llvm.ir.values import Module
from spv2llvm.mapping import linkage
from spv2llvm.mapping.entries import EntryPoint
from spv2llvm.mapping.opencl import handles, leftovers
from spv2llvm.mapping.storage import is_shader
from spv2llvm.reader.options import Options
from spv2llvm.reflection import Reflection


class Loaded(NamedTuple):
    """An entry point, ready to have its variants compiled."""

    program: Program
    initialisers: list[Program]  # which construct program-scope variables before it first runs
    digest: str  # of the module with its spec constants settled, for the cache


def _verify(module: Module, text: str) -> None:
    if module.named("llvm.dbg.cu"):  # with debug information, a broken module ends LLVM's process
        verifier.verify_translation(text)
        return
    try:
        machine.verify(text)
    except RuntimeError as error:
        raise verifier.translation_error(verifier.explain(str(error)), text) from None


def _has_spec_constants(module: Module) -> bool:
    declared = (str(node.operands[0]) for node in module.named("spirv.Declarations"))
    is_used = any("__spirv_SpecConstant" in name for name in module.globals)
    return is_used or any(op.startswith("SpecConstant") for op in declared)


def _name_variables(module: Module) -> Module:
    """Gives each the name that its debug record has, and removes the records."""
    for block in [block for function in module.functions for block in function.blocks]:
        records = [inst for inst in block.instructions if isinstance(inst, DebugRecord)]
        for record in records:
            if isinstance(record.value, Alloca) and record.is_address:
                record.value.name = Described(record.variable).text("name") or record.value.name
        if records:
            block.instructions = [i for i in block.instructions if not isinstance(i, DebugRecord)]
    return module


def _read(source: sources.Input, options: Options) -> tuple[Module, str]:
    module = _name_variables(translate.read(source, options))
    _verify(module, text := printer.module_text(module))
    return module, text


def load_module(
    source: sources.Input, entry: str | None, spec_constants: dict[Any, Any]
) -> tuple[Module, str]:
    """The input as verified LLVM IR with its spec constants settled, and the text of that."""
    if not source.is_spirv:
        text = translate.printout(source)
        module = _name_variables(parser.parse(leftovers.mended(text), keeps_records=True))
        # Specialising is the reader's work, so IR with spec constants goes back through it.
        if not (spec_constants or _has_spec_constants(module)):
            if not is_shader(module.triple):
                handles.retype(module, lambda _: None)
            return module, text
        source = translate.as_spirv(source)
    options = Options(spec_constants, True, entry=entry, guards_divisions=False)
    with suppress(InvalidModuleError, RecursionError):  # the debug information may be at fault
        return _read(source, options)
    return _read(source, options._replace(has_debug_info=False))


def _load_entry(
    source: sources.Input, entry: str | None, spec_constants: dict[Any, Any]
) -> tuple[Module, str]:
    """In IR, the entry may be any function, and what it does not reach may be anything."""
    if entry is None or source.is_spirv:
        return load_module(source, entry, spec_constants)
    with suppress(UnsupportedError):
        module, text = load_module(source, entry, spec_constants)
        if any(each.name == entry for each in Reflection(module).entry_points()):
            return module, text
    return load_module(select(source, entry), entry, spec_constants)


def _has_mode(entry: EntryPoint, name: str) -> bool:
    return entry.mode(name) is not None


def _choose(found: list[EntryPoint], name: str | None) -> EntryPoint:
    if name is None:
        found = [e for e in found if not (_has_mode(e, "Initializer") or _has_mode(e, "Finalizer"))]
    names = ", ".join(repr(entry.name) for entry in found)
    if not found:
        raise LaunchError("the module has no entry point")
    if name is None and len(found) > 1:
        raise LaunchError(f"say which entry point to run: {names}")
    matching = [entry for entry in found if name in (None, entry.name)]
    if not matching:
        raise LaunchError(f"the module has no entry point {name!r}; it has {names}")
    for entry in matching:
        if entry.model in STAGES:
            return entry
    raise UnsupportedError(
        f"{matching[0].name!r} is a {matching[0].model} shader; "
        "only kernels and compute, fragment and vertex shaders can be run"
    )


def source_kernels(module: Module, name: str | None, checks: tuple[str, ...]) -> list[SourceKernel]:
    """That of the entry point, and then those of the initialisers."""
    reflection = Reflection(module)
    found = reflection.entry_points()
    linkage.add_constructors(module, found)
    entries = [_choose(found, name)]
    if not _has_mode(entries[0], "Initializer"):
        entries += [entry for entry in found if _has_mode(entry, "Initializer")]
    functions = [entry.function for entry in entries]
    return [SourceKernel(reflection, entry, functions, checks) for entry in entries]


def load(
    source: sources.Input,
    entry: str | None,
    spec_constants: dict[Any, Any],
    checks: tuple[str, ...],
) -> Loaded:
    module, text = _load_entry(source, entry, spec_constants)
    program, *initialisers = pipeline.programs(source_kernels(module, entry, checks))
    return Loaded(program, initialisers, hashlib.sha256(text.encode()).hexdigest())
