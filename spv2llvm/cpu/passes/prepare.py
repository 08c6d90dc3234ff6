"""Makes an entry point one function in SSA form."""

from __future__ import annotations

from spv2llvm.cpu.forms.unit import CANONICAL, DIRECT, INLINED, REDUCIBLE, TOKENLESS, Unit
from spv2llvm.ir import constants
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import loop_form, ssa
from spv2llvm.ir.transforms.inline import inline_calls
from spv2llvm.mapping.opencl.from_opencl import Rewriter


@as_pass("inline", DIRECT, INLINED)
def inline(unit: Unit) -> None:
    """Inlines every call of a defined function."""
    inline_calls(unit.source.function)


@as_pass("rename-builtins", INLINED, CANONICAL)
def rename_builtins(unit: Unit) -> None:
    """Replaces OpenCL C's built-in functions with SPIR-V's, which the library is written for."""
    source = unit.source
    Rewriter(source.module, source.calls).rewrite(source.function)


@as_pass("promote", CANONICAL)
def promote(unit: Unit) -> None:
    """Puts the variables that are only loaded and stored whole in registers. They start as 0."""
    function = unit.source.function
    Graph(function).prune()
    ssa.promote(function, ssa.promotable(function), constants.zero)


@as_pass("make-reducible", TOKENLESS, REDUCIBLE)
def make_reducible(unit: Unit) -> None:
    """Gives each cycle with several entries one header."""
    loop_form.make_reducible(unit.source.function)
