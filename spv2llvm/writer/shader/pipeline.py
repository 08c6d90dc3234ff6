"""The shader flavour: its passes in order, and what emits it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from spv2llvm.ir.passes import as_pass
from spv2llvm.ir.text.parser import Parser
from spv2llvm.ir.types import I64
from spv2llvm.ir.values import Value
from spv2llvm.writer import forms, passes
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.emit.initialisers import ConstantCode, stored
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.emit.symbols import Symbols, Used
from spv2llvm.writer.flavour import SHADER
from spv2llvm.writer.instructions import PHYSICAL
from spv2llvm.writer.legalise.type_rules import TypeRules
from spv2llvm.writer.shader import blocks, chains, inlining, narrow, rounding, structure, word_pairs
from spv2llvm.writer.shader.code import ShaderCode
from spv2llvm.writer.shader.symbols import ShaderSymbols
from spv2llvm.writer.units import Pipeline, Program, Unit


@as_pass("inline-pointers", forms.MODULE)
def inline_pointers(program: Program) -> None:
    """Inlines the functions, and removes the variables, that pass pointers or images on."""
    for function in program.parser.bodies:
        program.parser.body(function)
    inlining.inline_where_needed(program.roots(), program.symbols)


@as_pass("separate-blocks", forms.MODULE)
def separate_blocks(program: Program) -> None:
    """Keeps a read-only buffer from having the type of one that is written."""
    blocks.separate(program.module, program.out.decoder)


@as_pass("access-chains", forms.LEGAL, forms.CHAINS)
def access_chains(unit: Unit) -> None:
    """Traces each pointer to its variable, and gives each access a chain from there."""
    program = unit.program
    if "Shader64BitIndexingEXT" in program.needs.stated:
        chains.refuse_long_indices(unit.function)
    chains.Chains(unit.function, unit.builder(), program.out, program.symbols.pointee).run()


@as_pass("split-i64", forms.CHAINS)
def split_i64(unit: Unit) -> None:
    """Computes addresses and offsets in pairs of words, if the shader had no Int64."""
    if unit.program.out.has_address_pairs:
        used = {inst.type.scalar for inst in unit.function.each()}
        if I64 in used or PHYSICAL in used:
            word_pairs.split(unit.function, unit.builder())


@as_pass("widen-narrow", forms.CHAINS)
def widen_narrow(unit: Unit) -> None:
    """Computes in 32 bits, if the shader had no arithmetic on 8 or 16."""
    narrow.widen(unit.function, unit.program.calls, unit.program.needs)


@as_pass("expand-rounding", forms.CHAINS)
def expand_rounding(unit: Unit) -> None:
    """Computes a directed rounding where it cannot be a decoration."""
    rounding.spell_out(unit.function, unit.builder())


@as_pass("structurise", forms.CHAINS, forms.STRUCTURED)
def structurise(unit: Unit) -> None:
    """Nests the control flow into selections and loops, each with a merge block."""
    unit.constructs = structure.Structurer(unit.function).run()


def _emitters(
    out: Output, type_rules: TypeRules, parser: Parser
) -> tuple[Symbols, Callable[[], Code]]:
    def compound(value: Value, used: Used) -> int:
        return stored(ConstantCode(symbols), value, used)

    symbols = ShaderSymbols(out, type_rules, compound)
    return symbols, partial(ShaderCode, symbols)


PIPELINE = Pipeline(
    SHADER,
    [passes.resolve_linkage, passes.return_at_traps, separate_blocks, inline_pointers],
    [
        passes.extended_products,
        passes.legalise,
        access_chains,
        split_i64,
        widen_narrow,
        expand_rounding,
        structurise,
    ],
    _emitters,
)
