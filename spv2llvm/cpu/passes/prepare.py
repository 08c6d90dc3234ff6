"""Makes an entry point one function in SSA form."""

from __future__ import annotations

from spv2llvm.cpu.forms.source import Unwritten, private_label
from spv2llvm.cpu.forms.unit import CANONICAL, DIRECT, INLINED, REDUCIBLE, TOKENLESS, Unit
from spv2llvm.ir import constants
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.instructions import Alloca, Store
from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.transforms import loop_form, ssa
from spv2llvm.ir.transforms.inline import inline_calls
from spv2llvm.mapping.opencl.from_opencl import Rewriter


@as_pass("inline", DIRECT, INLINED)
def inline(unit: Unit) -> None:
    """Inlines every call of a defined function."""
    inline_calls(unit.source.function, notes_calls=True)


@as_pass("rename-builtins", INLINED, CANONICAL)
def rename_builtins(unit: Unit) -> None:
    """Replaces OpenCL C's built-in functions with SPIR-V's, which the library is written for."""
    source = unit.source
    Rewriter(source.module, source.calls).rewrite(source.function)


@as_pass("promote", CANONICAL)
def promote(unit: Unit) -> None:
    """Puts the variables that are only loaded and stored whole in registers.

    They start as 0, unless the checker is to see that they have not been written.
    """
    function = unit.source.function
    Graph(function).prune()
    variables = ssa.promotable(function)
    for block in function.blocks if "uninitialised" in unit.source.checks else ():
        original, block.instructions = block.instructions, []
        for inst in original:
            block.instructions.append(inst)
            if isinstance(inst, Alloca) and inst in variables:
                start = Unwritten(inst.allocated, private_label(inst))
                block.instructions.append(Store(start, inst))
    ssa.promote(function, variables, constants.zero)


@as_pass("make-reducible", TOKENLESS, REDUCIBLE)
def make_reducible(unit: Unit) -> None:
    """Gives each cycle with several entries one header."""
    loop_form.make_reducible(unit.source.function)
