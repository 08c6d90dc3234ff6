"""The passes that kernels and shaders share."""

from __future__ import annotations

from spv2llvm.ir.passes import as_pass
from spv2llvm.mapping import linkage
from spv2llvm.spirv.grammar import OP
from spv2llvm.writer import forms
from spv2llvm.writer.legalise import products, traps
from spv2llvm.writer.units import Program, Unit


@as_pass("resolve-linkage", forms.MODULE)
def resolve_linkage(program: Program) -> None:
    """Turns aliases and lists of constructors into functions and entry points."""
    linkage.localise(program.module)
    aliases = program.parser.exported_aliases()
    program.symbols.aliases = linkage.export_aliases(aliases, program.entries)
    linkage.add_constructors(program.module, program.entries)


@as_pass("return-at-traps", forms.MODULE)
def return_at_traps(program: Program) -> None:
    """Ends the invocation at a trap, unless OpAbortKHR is asked for."""
    if not program.needs.is_asked_for("SPV_KHR_abort", "AbortKHR", OP.by_name["AbortKHR"]):
        traps.lower(program.module, program.roots(), program.parser.body)


@as_pass("extended-products", forms.LLVM)
def extended_products(unit: Unit) -> None:
    """Finds the high halves of products, which need no integer of twice the width."""
    products.find_wide(unit.function, unit.program.calls, unit.program.type_rules)


@as_pass("legalise", forms.LLVM, forms.LEGAL)
def legalise(unit: Unit) -> None:
    """Replaces the types, operations and intrinsics that SPIR-V lacks."""
    unit.program.legaliser.run(unit.function)
