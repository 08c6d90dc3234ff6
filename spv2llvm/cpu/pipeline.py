"""The steps from a program to machine code."""

from __future__ import annotations

from spv2llvm.cpu.abi import Plan, Variant
from spv2llvm.cpu.analysis.divergence import analyse
from spv2llvm.cpu.analysis.profile import Profile, choose, mark_streams
from spv2llvm.cpu.flat import Flat, Settings
from spv2llvm.cpu.forms.scalar import called
from spv2llvm.cpu.passes import convergence, unroll_rows
from spv2llvm.cpu.passes.lower_memory import ANYWHERE, Lowering
from spv2llvm.cpu.passes.scalarise import Flattener
from spv2llvm.cpu.passes.simplify import clean
from spv2llvm.cpu.program import Program
from spv2llvm.cpu.runtime import machine
from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.cpu.vectorise import positions
from spv2llvm.cpu.vectorise.grid_loop import Driver
from spv2llvm.ir.native.backend import O2, Job
from spv2llvm.ir.text import printer
from spv2llvm.ir.transforms import loop_form
from spv2llvm.ir.values import Inst

# In lines. Past it, LLVM's optimiser takes quadratic time, and finds little that `clean` has not.
LARGEST_OPTIMISED = 1000


def _is_barrier_without_token(inst: Inst) -> bool:
    return called(inst) == "jit.barrier" and not inst.token


def vectorise(
    program: Program, variant: Variant, settings: Settings, target: Machine
) -> tuple[str, Plan]:
    """The text of a module that defines `run`."""
    flat = Flat(program, variant, settings, target)
    Flattener(flat).run()
    function = clean(flat)
    convergence.separate_loops(function, _is_barrier_without_token)
    graph = loop_form.normalise(function)
    lowering = Lowering(flat, function)
    lowering.run(graph)
    if flat.regions_are_apart and ANYWHERE in lowering.roots.values():
        # A pointer came into private memory as plain bytes, so it may lead into any buffer.
        return vectorise(program, variant._replace(may_overlap=True), settings, target)

    size = settings.subgroup_size
    varying = {"x", "lane", "copy"}
    if settings.cooperates and variant.local:
        varying = positions.varying_in_group(variant.local, size)
    profile = Profile(lowering, analyse(lowering, graph, size, varying))
    width, row_lanes = choose(lowering, profile)
    mark_streams(profile)
    if settings.bounds != "robust" and unroll_rows.rewrite(graph, profile.scattered, width):
        graph = loop_form.normalise(function)
    driver = Driver(lowering, graph, width, row_lanes)
    text = printer.module_text(driver.build(graph))
    plan = Plan(
        width=width,
        row_lanes=row_lanes,
        quads=driver.quads,
        scratch=driver.scratch,
        cost=profile.cost * driver.vectors * max(width // target.lanes, 1),
        regions=lowering.regions,
        written=sorted(lowering.written),
        written_images=sorted(flat.written_images),
        needs_table=lowering.needs_table,
        sites=flat.sites,
    )
    return text, plan


def optimised(text: str, target: Machine, form: str) -> bytes:
    """As `object` code, `assembly` or `ir`."""
    is_large = text.count("\n") > LARGEST_OPTIMISED
    usual = Job(target, ["simplify_cfg" if is_large else O2], form)
    return machine.compile_text(text, usual, Job(target, [], form), Job(target, [], form, 0))
