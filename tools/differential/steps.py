"""What spv2llvm is asked to do. These functions run in a process of their own."""

import functools
import os

from llvmlite import binding
from model import TRAP
from runtimes import product

import spv2llvm
from spv2llvm.cpu.runtime.machine import runnable_cpus  # noqa: F401 (it is called from outside)

TIMEOUT = 5  # in seconds; a program needs less than a millisecond


def read(spirv):
    return str(spv2llvm.to_llvm(spirv))


def write(ir):
    return spv2llvm.to_spirv(ir)


def optimise(spirv):
    return spv2llvm.to_spirv(spirv, optimise=True)


def as_shader(kernel):
    return spv2llvm.to_spirv(kernel, target="vulkan")


@functools.cache
def _machine():
    binding.initialize_all_targets()
    target = binding.Target.from_triple("spirv64-unknown-unknown")
    return target.create_target_machine(codemodel="default")


def optimised_ir(spirv):
    """The reader's output after LLVM's -O2."""
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    module = binding.parse_assembly(read(spirv))
    passes = binding.create_pass_builder(_machine(), tuning)
    passes.getModulePassManager().run(module, passes)
    return str(module)


def run(launch, module, cpu, tier, **options):
    """The resources' arrays after the launch, or `TRAP`."""
    os.environ |= {"SPV2LLVM_CPU": cpu, "SPV2LLVM_TIER": tier}
    with product.prepared(launch, module, **options) as (start, results):
        try:
            start(timeout=TIMEOUT)
        except spv2llvm.KernelError as error:
            if "trap" in str(error) or "unreachable" in str(error):
                return TRAP
            raise
        return results()
