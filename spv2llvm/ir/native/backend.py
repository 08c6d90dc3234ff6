"""LLVM's optimiser and code generator, as the helper process runs them for the JIT."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding

O2 = "O2"  # as a pass: all that LLVM's -O2 runs on a function before it vectorises
VECTORISERS = "vectorisers"  # as the only pass: the whole of -O2, for loops and straight code
FOR_GPUS = "for GPUs"  # the same without vectorising or unrolling, which suit only one device


class Job(NamedTuple):
    """What to do with a module."""

    target: Sequence[str]  # the triple, the CPU and its features
    passes: Sequence[str]  # one of those three, or names for llvmlite's `add_<name>_pass`
    form: str  # of the result: ir, assembly or object
    effort: int = 2  # the code generator's optimisation level


@cache
def target_machine(triple: str, cpu: str, features: str, effort: int = 2) -> Any:
    if triple.startswith(binding.get_process_triple()):
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
    else:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(triple)
    # On Windows llvmlite has only the older linker, which may put sections far apart.
    model = ("static", "large") if "windows" in triple else ("pic", "small")
    return target.create_target_machine(cpu, features, effort, *model)


def _optimise(module: Any, machine: Any, passes: Sequence[str]) -> None:
    tuning = binding.create_pipeline_tuning_options(2)
    is_whole, is_portable = VECTORISERS in passes or FOR_GPUS in passes, FOR_GPUS in passes
    tuning.slp_vectorization = not is_portable
    if is_portable:
        tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = False
    with tuning, binding.create_pass_builder(machine, tuning) as builder:
        if is_whole:
            manager = builder.getModulePassManager()
        elif O2 in passes:
            manager = builder.getFunctionPassManager()
        else:
            manager = binding.create_new_function_pass_manager()
            for name in passes:
                getattr(manager, f"add_{name}_pass")()
        functions = [each for each in module.functions if not each.is_declaration]
        for unit in [module] if is_whole else functions:
            manager.run(unit, builder)
        # llvmlite's own `close` finds an empty method first, and would leak the passes.
        binding.newpassmanagers.NewPassManager._dispose(manager)
        manager.detach()


def run(job: Job, module: Any) -> bytes:
    module.verify()
    machine = target_machine(*job.target, job.effort)
    if job.passes:
        _optimise(module, machine, job.passes)
    if job.form == "object":
        return bytes(machine.emit_object(module))
    return str(machine.emit_assembly(module) if job.form == "assembly" else module).encode()
