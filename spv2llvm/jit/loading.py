"""From a module in any form to the program of one of its entry points."""

from __future__ import annotations

from typing import Any

from spv2llvm import api, sources
from spv2llvm.errors import MISFITS, InvalidModuleError
from spv2llvm.jit import machine
from spv2llvm.jit.program import Program
from spv2llvm.llvm import native, parser
from spv2llvm.llvm.values import Module
from spv2llvm.mapping import leftovers


def _verify(module: Module) -> None:
    text = str(module)
    if module.named("llvm.dbg.cu"):  # with debug information, a broken module ends LLVM's process
        native.verify_translation(text)
        return
    try:
        machine.verify(text)
    except RuntimeError as error:
        raise native.translation_error(native.explain(str(error)), text) from None


def load_program(
    source: sources.Input, entry: str | None, spec_constants: dict[Any, Any]
) -> Program:
    if not source.is_spirv:
        module = parser.parse(leftovers.mended(native.canonical(source.content)))
        # Specialising is the reader's work, so IR with spec constants goes back through it.
        if spec_constants or _has_spec_constants(module):
            source = sources.load(api.to_spirv(source))
    if source.is_spirv:
        module = api.read(source, spec_constants, specialise_all=True, entry=entry)
        _verify(module)
    try:
        return Program(module, entry)
    except MISFITS as error:
        raise InvalidModuleError(
            "the entry point's interface has types or metadata that make no sense"
        ) from error


def _has_spec_constants(module: Module) -> bool:
    declared = (str(node.operands[0]) for node in module.named("spirv.Declarations"))
    is_used = any("__spirv_SpecConstant" in name for name in module.globals)
    return is_used or any(op.startswith("SpecConstant") for op in declared)
