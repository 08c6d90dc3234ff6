"""Writes a whole module: each function through the passes, and then what stands before them."""

from __future__ import annotations

from itertools import chain

from spv2llvm.errors import MISFITS, Error, InvalidModuleError, located
from spv2llvm.ir.analysis.cfg import reverse_postorder
from spv2llvm.ir.text.parser import Parser
from spv2llvm.ir.types import HALF
from spv2llvm.ir.values import Block, Function, Value, Variable, source_name
from spv2llvm.mapping import entries, linkage, refused, storage
from spv2llvm.mapping.calls import Calls, built_in_name
from spv2llvm.mapping.opencl import handles, leftovers
from spv2llvm.mapping.opencl.from_opencl import Rewriter
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import OP
from spv2llvm.writer import shares
from spv2llvm.writer.emit import header, loops
from spv2llvm.writer.emit.code import Construct
from spv2llvm.writer.emit.functions import FunctionCode
from spv2llvm.writer.emit.output import Output
from spv2llvm.writer.emit.symbols import Symbols, is_defined
from spv2llvm.writer.kernel import built_ins, sampled_images
from spv2llvm.writer.legalise import traps
from spv2llvm.writer.legalise.legal_types import Types
from spv2llvm.writer.legalise.legaliser import Legaliser
from spv2llvm.writer.target import Target

MISFIT = "there are types, operands or `spirv.` metadata that make no sense for SPIR-V"


class Writer:
    def __init__(self, text: str, target: Target) -> None:
        refused.check(text)
        self.parser = Parser(leftovers.mended(text))
        self.module = module = self.parser.module
        if not module.data_layout:
            module.data_layout = storage.usual_layout(module.triple)
        self.out = out = Output(module, target)
        if not out.is_shader:
            handles.retype(module, self.parser.body)
        self.kinds, self.calls = Types(module), Calls(module)
        self.rewriter = Rewriter(module, self.calls)
        self.has_sampled_images = any(
            "SampledImage" in name or "read_image" in name for name in module.globals
        )
        self.has_built_ins = any(map(built_in_name, module.globals.values()))
        self.legaliser = Legaliser(self.kinds, self.calls, out.needs)
        self.symbols = Symbols(out, self.kinds, self.parser.body)
        self.entries = entries.entry_points(module, out.decoder)
        linkage.localise(module)
        self.symbols.aliases = linkage.export_aliases(self.parser.exported_aliases(), self.entries)
        linkage.add_constructors(module, self.entries)
        self.entry_functions = {entry.function for entry in self.entries}
        self.symbols.has_fast_math_default = any(
            entry.mode("FPFastMathDefault") for entry in self.entries
        )
        self.variables = [
            each
            for each in module.variables
            if not each.name.startswith("llvm.") and each.section != "llvm.metadata"
        ]
        out.zero_is_generic = not out.is_shader and any(
            not each.addrspace and not built_in_name(each) for each in self.variables
        )
        self.bodies: dict[Function, list[int]] = {}
        self.unfused: set[Value] = set()

    def _prepare(
        self, function: Function, controls: loops.Controls
    ) -> tuple[list[Block], dict[Block, Construct]]:
        """Runs the passes. Gives the blocks in order, and the constructs that they head."""
        if not self.out.is_shader:
            self.rewriter.rewrite(function)
            if self.has_built_ins:
                built_ins.load_whole(function, self.kinds.layout)
            order = self.legaliser.run(function)
            if self.has_sampled_images:
                sampled_images.remake(function, self.calls)
            if not controls:
                return order, {}
            constructs = loops.constructs(function, controls)
            return reverse_postorder(order[0]), constructs
        from spv2llvm.writer.shader import steps  # a kernel starts sooner without it

        constructs = steps.prepare(function, self.legaliser, self.symbols)
        return reverse_postorder(function.blocks[0]), constructs

    def function(self, function: Function) -> None:
        try:
            self._function(function)
        except Error as error:
            where = f"in {function.ref}"
            is_located = str(error).startswith(where + ",")  # by the parser
            raise (error if is_located else located(error, where)) from None
        except MISFITS as error:
            raise InvalidModuleError(f"in {function.ref}: {MISFIT}") from error

    def _function(self, function: Function) -> None:
        out, symbols = self.out, self.symbols
        symbols.signature(function)
        self.parser.body(function)
        controls = loops.controls(function, out.needs)
        order, constructs = self._prepare(function, controls) if function.blocks else ([], {})
        code = FunctionCode(symbols, function, constructs, controls)
        code.body(order)
        self.bodies[function], symbols.references[function] = code.finish(), code.used
        if not code.fuses:
            self.unfused.add(function)
        out.name(symbols.function(function), source_name(function))
        if function not in self.entry_functions:
            symbols.link(symbols.function(function), function, bool(function.blocks))
        if order and not out.is_shader and HALF in out.decls and _has_half_values(function):
            out.needs.capability("Float16")
        function.free_body()

    def _aborts(self) -> bool:
        """Whether the user or the original module asks for OpAbortKHR."""
        needs = self.out.needs
        return needs.target.names("SPV_KHR_abort") or (
            "AbortKHR" in needs.stated and needs.permits(OP.by_name["AbortKHR"])
        )

    def functions(self, jobs: int) -> None:
        """Those that can be reached from outside, and then what they use."""
        roots = [
            f
            for f in self.module.functions
            if f.is_defined and (f in self.entry_functions or not f.is_local)
        ]
        if not self._aborts():
            traps.lower(self.module, roots, self.parser.body)
        if self.out.is_shader:
            from spv2llvm.writer.shader import steps

            for function in self.parser.bodies:
                self.parser.body(function)
            steps.inline_where_needed(roots, self.symbols)
        for decl in list(self.out.decoder.listed):
            self.out.declare(decl)
        kept = [
            each
            for each in self.variables
            if not each.is_local
            and (is_defined(each) or self.out.is_shader)
            and not linkage.is_discardable(each)
        ]
        kept += self.symbols.aliases
        kept += [
            each
            for entry in self.entries
            for each in entry.interface
            if isinstance(each, Variable) and not each.is_local
        ]
        for variable in kept:
            self.symbols.variable(variable)
        wave: list[Value] = [*roots, *kept]
        seen = set(wave)
        while wave:
            shares.write(self, [each for each in wave if isinstance(each, Function)], jobs)
            used = [each for value in wave for each in self.symbols.references[value]]
            wave = [each for each in dict.fromkeys(used) if each not in seen]
            seen.update(wave)

    def encode(self) -> bytes:
        version, pieces = header.write(self)
        for name in ("names", "decorations", "declarations"):
            pieces.append([*chain.from_iterable(self.out.sections[name])])
        for function in sorted(self.bodies, key=lambda function: function.is_defined):
            pieces.append(self.bodies[function])
        return spirv.encode(spirv.Module(pieces, self.out.bound, version))


def _has_half_values(function: Function) -> bool:
    return any(each.type.scalar is HALF for each in (*function.args, *function.each()))


def write(text: str, target: Target, jobs: int = 1) -> bytes:
    """`text` is LLVM's own printout."""
    try:
        writer = Writer(text, target)
        writer.functions(jobs)
        return writer.encode()
    except MISFITS as error:
        raise InvalidModuleError(f"in the module: {MISFIT}") from error
