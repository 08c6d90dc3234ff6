"""The passes from an entry point to vector code, in their order, and LLVM's part after them."""

from __future__ import annotations

from collections.abc import Sequence

from spv2llvm.cpu import supported
from spv2llvm.cpu.abi import Plan, Settings, Variant
from spv2llvm.cpu.forms.source import SourceKernel
from spv2llvm.cpu.forms.unit import Specialisation, Unit
from spv2llvm.cpu.passes import (
    choose_width,
    coalesce,
    convergence,
    expand_matrices,
    indirect_calls,
    inductions,
    interleave_private,
    lower_memory,
    mark_streams,
    prepare,
    request_unrolling,
    scalarise,
    separate_patterns,
    settle_floats,
    share_tables,
    simplify,
    specialise,
    split_barriers,
    track_undefined,
    unroll_rows,
    watch_accesses,
)
from spv2llvm.cpu.program import Program
from spv2llvm.cpu.runtime.machine import Machine
from spv2llvm.cpu.vectorise import grid_loop
from spv2llvm.ir.native.backend import VECTORISERS, Job
from spv2llvm.ir.native.compiler import compile_text
from spv2llvm.ir.passes import PassManager
from spv2llvm.ir.text import printer
from spv2llvm.ir.transforms.inline import used_globals

# These run once for a module.
MODULE_PASSES = (expand_matrices.expand_matrices, indirect_calls.resolve_calls)
# These run once for a program.
PROGRAM_PASSES = (
    prepare.inline,
    prepare.rename_builtins,
    prepare.promote,
    share_tables.share_tables,
    convergence.separate_loops,
    convergence.apply_tokens,
    prepare.make_reducible,
    convergence.keep_releases,
    convergence.add_tokens,
)
# These run for each variant.
VARIANT_PASSES = (
    scalarise.scalarise,
    settle_floats.settle_floats,
    specialise.specialise,
    watch_accesses.watch_accesses,
    track_undefined.track_undefined,
    request_unrolling.request_unrolling,
    simplify.simplify,
    simplify.split_odd_accesses,
    convergence.separate_barrier_loops,
    simplify.normalise_loops,
    coalesce.coalesce,
    lower_memory.lower_memory,
    interleave_private.interleave_private,
    mark_streams.mark_streams,
    choose_width.choose_width,
    unroll_rows.unroll_rows,
    inductions.split_inductions,
    separate_patterns.separate_patterns,
    split_barriers.split_barriers,
    grid_loop.vectorise,
)
PIPELINE = (*MODULE_PASSES, *PROGRAM_PASSES, *VARIANT_PASSES)


def programs(kernels: Sequence[SourceKernel]) -> list[Program]:
    """For an entry point and its initialisers, which share their program-scope variables."""
    manager, found = PassManager[Unit](), []
    manager.run(MODULE_PASSES, Unit(kernels[0]))
    shared = used_globals(kernels[0].roots) if kernels[1:] else set()
    for kernel in kernels:
        supported.check(kernel)
        manager.run(PROGRAM_PASSES, Unit(kernel))
        found.append(Program(kernel, shared))
    return found


def vectorise(
    program: Program, variant: Variant, settings: Settings, target: Machine
) -> tuple[str, Plan]:
    """The text of a module that defines `run`."""
    unit = Unit(program.source, lambda _: Specialisation(program, variant, settings, target))
    try:
        PassManager[Unit]().run(VARIANT_PASSES, unit)
    except lower_memory.MayOverlapError:
        return vectorise(program, variant._replace(has_wild_pointers=True), settings, target)
    return printer.module_text(unit.result.module), unit.result.plan


def optimised(text: str, target: Machine, form: str, is_quick: bool, width: int) -> bytes:
    """As `object` code, `assembly` or `ir`.

    On vector code LLVM's -O2 finds nothing that `simplify` has not, and takes quadratic time. Code
    for one lane gets it, so that LLVM may vectorise the kernel's own loops instead.
    """
    passes = [VECTORISERS if width == 1 and not is_quick else "simplify_cfg"]
    usual, other = (0, 2) if is_quick else (2, 0)
    jobs = [Job(target, passes, form, usual), Job(target, [], form, usual)]
    return compile_text(text, *jobs, Job(target, [], form, other))
