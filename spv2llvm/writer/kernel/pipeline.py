"""The kernel flavour: its passes in order, and what emits it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.text.parser import Parser
from spv2llvm.ir.values import Value
from spv2llvm.mapping.opencl import handles
from spv2llvm.writer import forms, passes
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.emit.initialisers import stored
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.emit.symbols import Symbols, Used
from spv2llvm.writer.flavour import KERNEL
from spv2llvm.writer.kernel import (
    accuracy,
    built_ins,
    loop_merges,
    sampled_images,
    source_annotations,
)
from spv2llvm.writer.kernel.code import KernelCode, KernelConstantCode
from spv2llvm.writer.kernel.symbols import KernelSymbols
from spv2llvm.writer.legalise.type_rules import TypeRules
from spv2llvm.writer.units import Pipeline, Program, Unit


@as_pass("retype-handles", forms.MODULE)
def retype_handles(program: Program) -> None:
    """Gives target types to the images, samplers and events that are plain pointers."""
    handles.retype(program.module, program.parser.body)


@as_pass("resolve-annotations", forms.MODULE)
def resolve_annotations(program: Program) -> None:
    """Turns annotations of variables, pointers and functions into decorations."""
    source_annotations.resolve(program.module, program.needs, program.parser.body)


@as_pass("lower-fpbuiltins", forms.MODULE)
def lower_fpbuiltins(program: Program) -> None:
    """Turns `llvm.fpbuiltin` calls into plain operations, decorated with their accuracy."""
    if any(name.startswith(accuracy.PREFIX) for name in program.module.globals):
        for function in program.module.functions:
            program.parser.body(function)
            accuracy.lower(function, program.calls, program.out.target)


@as_pass("rename-opencl-calls", forms.LLVM)
def rename_opencl_calls(unit: Unit) -> None:
    """Turns calls of OpenCL C's built-in functions into `__spirv_` calls."""
    unit.program.rewriter.rewrite(unit.function)


@as_pass("load-whole-built-ins", forms.LLVM)
def load_whole_built_ins(unit: Unit) -> None:
    """Reads each built-in variable whole, and in its own type."""
    if unit.program.has_built_ins:
        built_ins.load_whole(unit.function, unit.program.type_rules.layout)


@as_pass("sink-sampled-images", forms.LEGAL)
def sink_sampled_images(unit: Unit) -> None:
    """Makes each sampled image in the block that uses it."""
    if unit.program.has_sampled_images:
        sampled_images.remake(unit.function, unit.program.calls)


@as_pass("add-loop-merges", forms.LEGAL)
def add_loop_merges(unit: Unit) -> None:
    """Gives each loop that has controls the OpLoopMerge that carries them."""
    if unit.controls:
        unit.constructs = loop_merges.constructs(unit.function, unit.controls)


def _emitters(
    out: Output, type_rules: TypeRules, parser: Parser
) -> tuple[Symbols, Callable[[], Code]]:
    def compound(value: Value, used: Used) -> int:
        return stored(KernelConstantCode(symbols), value, used)

    symbols = KernelSymbols(out, type_rules, compound, parser.body)
    return symbols, partial(KernelCode, symbols)


PIPELINE = Pipeline(
    KERNEL,
    [
        retype_handles,
        passes.resolve_linkage,
        resolve_annotations,
        lower_fpbuiltins,
        passes.return_at_traps,
    ],
    [
        rename_opencl_calls,
        load_whole_built_ins,
        passes.extended_products,
        passes.legalise,
        sink_sampled_images,
        add_loop_merges,
    ],
    _emitters,
)
