"""What the JIT's passes work on, the forms between them, and the verifier of each form."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from spv2llvm.cpu.abi import Settings, Variant
from spv2llvm.cpu.forms.addressed import (
    Atomic,
    BetweenStages,
    NextStage,
    Part,
    Read,
    RegionAccess,
    Write,
)
from spv2llvm.cpu.forms.inputs import Pattern, RegionStart
from spv2llvm.cpu.forms.kernel import ScalarKernel, VectorKernel
from spv2llvm.cpu.forms.scalar import PIECE_OF, REGION, called, is_odd_access, marked
from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.cpu.program import Program
from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.ir.analysis.cfg import Graph
from spv2llvm.ir.constants import Expression
from spv2llvm.ir.instructions import Access, Alloca, Call, Gep, IndirectCall, callee_name
from spv2llvm.ir.layout import power_of_two
from spv2llvm.ir.passes import Form
from spv2llvm.ir.transforms.inline import used_globals
from spv2llvm.ir.types import I32, I64, PTR, TOKEN
from spv2llvm.ir.values import Function, Inst, Return, Unreachable
from spv2llvm.ir.verify import VerifierError, require, verify_function, verify_loop_form


class Specialisation(NamedTuple):
    """A program, and what one variant of it is compiled for."""

    program: Program
    variant: Variant
    settings: Settings
    machine: Machine


class Unit:
    """A kernel on its way through the passes. `scalarise` and `vectorise` replace its `state`."""

    def __init__(
        self,
        state: SourceKernel | ScalarKernel | VectorKernel,
        specialise: Callable[[SourceKernel], Specialisation] | None = None,
    ) -> None:
        """Only `scalarise` needs `specialise`."""
        self.state, self.specialise = state, specialise

    @property
    def source(self) -> SourceKernel:
        if not isinstance(self.state, SourceKernel):
            raise VerifierError("the kernel is already scalar")
        return self.state

    @property
    def kernel(self) -> ScalarKernel:
        if not isinstance(self.state, ScalarKernel):
            raise VerifierError("the kernel is not scalar")
        return self.state

    @property
    def result(self) -> VectorKernel:
        if not isinstance(self.state, VectorKernel):
            raise VerifierError("the kernel is not vectorised")
        return self.state


def _llvm(unit: Unit) -> None:
    """Any LLVM IR."""
    verify_function(unit.source.function)


def _direct(unit: Unit) -> None:
    """Every call names its function."""
    _llvm(unit)
    for function in used_globals([unit.source.function]):
        for inst in function.each() if isinstance(function, Function) else ():
            require(not isinstance(inst, IndirectCall), inst, "it calls through a pointer")


def _inlined(unit: Unit) -> None:
    """The entry point calls only declarations."""
    _direct(unit)
    for inst in unit.source.function.each():
        require(not (isinstance(inst, Call) and inst.callee.blocks), inst, "it is not inlined")


def _tokenless(unit: Unit) -> None:
    """There are no convergence tokens, until `add-tokens` adds its own."""
    _inlined(unit)
    _has_no_tokens(unit.source.function)


def _has_no_tokens(function: Function) -> None:
    for inst in function.each():
        require(inst.type is not TOKEN and not inst.token, inst, "it has a token")


def _reducible(unit: Unit) -> None:
    """Every cycle is a natural loop."""
    _inlined(unit)
    graph = Graph(unit.source.function)
    for source, target in graph.retreating():
        require(graph.dominates(target, source), source.terminator, "it closes an irreducible loop")


def _check(holds: bool, problem: str) -> None:
    if not holds:
        raise VerifierError(problem)


def _scalar_instruction(kernel: ScalarKernel, inst: Inst) -> None:
    values, name = [inst, *inst.operands], called(inst)
    require(not any(each.type.lanes for each in values), inst, "it uses a vector")
    if isinstance(inst, Call):
        require(name.startswith(("llvm.", "jit.", "lanes.")), inst, "it calls a function")
    if name.startswith("jit.native."):
        has_it = name.rpartition(".")[2] in kernel.target.natives
        require(has_it, inst, "the CPU has no such operation")
    if name in ("jit.require", "jit.fault"):
        site = inst.operands[name == "jit.require"].known
        require((site or 0) < len(kernel.sites), inst, "it names no site")
    for value in values:
        region = marked(value, REGION) or marked(value, PIECE_OF)
        require(region < len(kernel.regions), inst, "it names no region")


def _scalar(unit: Unit) -> None:
    """See `forms.scalar`."""
    kernel = unit.kernel
    for source, _ in kernel.inputs.values():
        is_known = not isinstance(source, RegionStart) or 0 <= source.region < len(kernel.regions)
        _check(is_known, "an input names no region")
    for stage in kernel.stages:
        _check(stage.args == list(kernel.inputs), "its arguments are not its inputs")
        verify_function(stage)
        for inst in stage.each():
            _scalar_instruction(kernel, inst)


def _simplified(unit: Unit) -> None:
    """There is at most one `ret` and no constant expression, and a fault ends its block."""
    _scalar(unit)
    for stage in unit.kernel.stages:
        returns = [block for block in stage.blocks if isinstance(block.terminator, Return)]
        _check(len(returns) <= 1, "it returns in several places")
        for block in stage.blocks:
            for inst, following in zip(block.instructions, block.instructions[1:]):
                is_plain = not any(isinstance(each, Expression) for each in inst.operands)
                require(is_plain, inst, "it uses a constant expression")
                goes_on = called(inst) == "jit.fault" and not isinstance(following, Unreachable)
                require(not goes_on, inst, "its block goes on")


def _legal(unit: Unit) -> None:
    """Loads and stores have the usual widths."""
    _simplified(unit)
    for inst in unit.kernel.function.each():
        require(not is_odd_access(inst), inst, "no CPU has this width")


def _normal(unit: Unit) -> None:
    """It is in loop form, and has no convergence tokens."""
    _legal(unit)
    for stage in unit.kernel.stages:
        verify_loop_form(stage)
        _has_no_tokens(stage)


def _access(kernel: ScalarKernel, access: RegionAccess) -> None:
    positions, found = access.positions, [each.type for each in access.operands]
    is_sorted = bool(positions) and list(positions) == sorted(set(positions))
    require(is_sorted and access.scale > 0, access, "its positions or its scale make no sense")
    values = len(positions) if isinstance(access, Write) else 0
    if isinstance(access, Atomic):
        values = 2 if access.operation == "cmpxchg" else 1
    index = I32 if found[1:2] == [I32] else I64
    fits = found == [PTR, index, index, I32, *[access.element] * values]
    require(fits and access.size > 0, access, "its operands have the wrong types")
    require(0 <= access.region < len(kernel.regions), access, "it names no region")
    if kernel.regions[access.region].kind == "private":
        require("copy" in kernel.positions().values(), access, "no input says whose copy it is")
    is_one = access.region not in kernel.facts.interleaved or len(positions) == 1
    require(is_one, access, "it takes several elements of an interleaved region")


def _addressed(unit: Unit) -> None:
    """Memory is reached only by region and index. See `forms.addressed`."""
    _normal(unit)
    for inst in [inst for stage in unit.kernel.stages for inst in stage.each()]:
        require(not isinstance(inst, (Access, Alloca, Gep)), inst, "it works on a pointer")
        if isinstance(inst, RegionAccess):
            _access(unit.kernel, inst)
        elif isinstance(inst, Part):
            (read,) = inst.operands
            fits = isinstance(read, Read) and inst.index < len(read.positions)
            require(fits, inst, "it is no part of a read")


def _sized(unit: Unit) -> None:
    """The width of a vector has been chosen."""
    _addressed(unit)
    width, row_lanes = unit.kernel.facts.tile
    are_powers = width == power_of_two(width) and row_lanes == power_of_two(row_lanes)
    widest = max(unit.kernel.target.widest, unit.kernel.description.subgroup_size)
    _check(are_powers and row_lanes <= width <= widest, "it has no valid width")
    patterns = [s for s, _ in unit.kernel.inputs.values() if isinstance(s, Pattern)]
    _check(all(len(each.lanes) == width for each in patterns), "a pattern has another width")


def _staged(unit: Unit) -> None:
    """If a work-group has several vectors, each barrier ends a stage."""
    _sized(unit)
    kernel = unit.kernel
    for block in [block for stage in kernel.stages for block in stage.blocks]:
        following = [inst.stage for inst in block.instructions if isinstance(inst, NextStage)]
        _check(all(0 < each < len(kernel.stages) for each in following), "a stage is missing")
        for inst in block.instructions if kernel.vectors > 1 and not following else ():
            require(called(inst) != "jit.barrier", inst, "it does not end its stage")


def _vector(unit: Unit) -> None:
    """Plain LLVM IR that defines `run`."""
    run = unit.result.module.globals["run"]
    assert isinstance(run, Function)
    verify_function(run)
    for inst in run.each():
        is_own = isinstance(inst, RegionAccess | Part | BetweenStages)
        is_left = is_own or callee_name(inst).startswith(("jit.", "lanes."))
        require(not is_left, inst, "it is not vectorised")


LLVM = Form("llvm", _llvm)
DIRECT = Form("direct", _direct)
INLINED = Form("inlined", _inlined)
CANONICAL = Form("canonical", _inlined)  # and built-in functions have SPIR-V's names
TOKENLESS = Form("tokenless", _tokenless)
REDUCIBLE = Form("reducible", _reducible)
SCALAR = Form("scalar", _scalar)
SIMPLIFIED = Form("simplified", _simplified)
LEGAL = Form("legal", _legal)
NORMAL = Form("normal", _normal)
ADDRESSED = Form("addressed", _addressed)
SIZED = Form("sized", _sized)
STAGED = Form("staged", _staged)
VECTOR = Form("vector", _vector)
