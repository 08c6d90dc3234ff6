"""Optimises a shader with LLVM: `python examples/optimise.py in.spv out.spv`."""

import sys
from pathlib import Path

from llvmlite import binding

import spv2llvm

source, destination = map(Path, sys.argv[1:])
module = binding.parse_assembly(str(spv2llvm.to_llvm(source)))

binding.initialize_native_target()
machine = binding.Target.from_default_triple().create_target_machine()
tuning = binding.create_pipeline_tuning_options(speed_level=2)
tuning.loop_vectorization = tuning.slp_vectorization = False  # they would tune for this CPU
passes = binding.create_pass_builder(machine, tuning)
passes.getModulePassManager().run(module, passes)

print(destination.write_bytes(spv2llvm.to_spirv(module)), "bytes")
