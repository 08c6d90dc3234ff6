"""What the writer's passes work on: a whole module, or one of its functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spv2llvm.ir.passes import Pass
from spv2llvm.ir.text.parser import Parser
from spv2llvm.ir.values import Block, Function
from spv2llvm.mapping import entries, linkage
from spv2llvm.mapping.calls import Calls, built_in_name
from spv2llvm.mapping.opencl.from_opencl import Rewriter
from spv2llvm.writer.emit import loops
from spv2llvm.writer.emit.code import Code
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.emit.symbols import Symbols
from spv2llvm.writer.flavour import Flavour
from spv2llvm.writer.instructions import Construct
from spv2llvm.writer.legalise.builder import LegalBuilder
from spv2llvm.writer.legalise.legaliser import Legaliser
from spv2llvm.writer.legalise.type_rules import TypeRules
from spv2llvm.writer.target import Target

# Makes a flavour's symbol table, and a function that starts the code of each function.
Emitters = Callable[[Output, TypeRules, Parser], tuple[Symbols, Callable[[], Code]]]


class Program:
    """A module on its way to SPIR-V, with what all its functions share.

    A function's body is parsed only when it is needed, by `parser.body`.
    """

    def __init__(
        self, parser: Parser, target: Target, flavour: Flavour, emitters: Emitters
    ) -> None:
        self.parser, self.module, self.flavour = parser, parser.module, flavour
        self.out = Output(self.module, target, flavour)
        self.needs = self.out.needs
        self.type_rules, self.calls = TypeRules(self.module, flavour), Calls(self.module)
        self.rewriter = Rewriter(self.module, self.calls)
        self.legaliser = Legaliser(self.type_rules, self.calls, self.needs)
        self.symbols, self.new_code = emitters(self.out, self.type_rules, parser)
        self.entries = entries.entry_points(self.module, self.out.decoder)
        self.kept = set(linkage.kept(self.module) if flavour.has_addresses else ())
        # These let a pass see at once that it has nothing to do.
        self.has_built_ins = any(map(built_in_name, self.module.globals.values()))
        self.has_sampled_images = any(
            "SampledImage" in name or "read_image" in name for name in self.module.globals
        )

    def roots(self) -> list[Function]:
        """The functions that can be reached from outside the module."""
        started = {*self.kept, *(entry.function for entry in self.entries)}
        return [
            f for f in self.module.functions if f.is_defined and (f in started or not f.is_local)
        ]


class Unit:
    """A function on its way through the passes."""

    def __init__(self, program: Program, function: Function) -> None:
        self.program, self.function = program, function
        self.controls = loops.controls(function, program.needs)
        self.constructs: dict[Block, Construct] = {}  # by their headers

    def builder(self) -> LegalBuilder:
        """For a pass that keeps the function legal."""
        return self.program.legaliser.builder(self.function)


class Pipeline(NamedTuple):
    """How a flavour is written: passes on the module, passes on each function, and emission."""

    flavour: Flavour
    module_passes: Sequence[Pass[Program]]
    function_passes: Sequence[Pass[Unit]]
    emitters: Emitters
