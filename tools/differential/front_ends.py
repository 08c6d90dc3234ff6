"""The compilers and the validator that `tools/test` installs."""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from source import source

TOOLS = Path(__file__).parents[2] / ".tools"
# Unlike its driver, clang's front end compiles several files in one process.
CLANG = "opencl/bin/clang-19 -cc1 -triple spir64 -cl-std=CL2.0 -w -emit-llvm-bc"
CLANG += " -finclude-default-header -fdeclare-opencl-builtins"
GLSLC = "lavapipe/bin/glslc --target-env=vulkan1.2 -w -c"


class ToolError(Exception):
    pass


def tool(command, *arguments, **options):
    program, *flags = command.split()
    done = subprocess.run([TOOLS / program, *flags, *arguments], capture_output=True, **options)
    if done.returncode:
        raise ToolError(f"{Path(program).name}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def suffix(program):
    return ".comp" if program.is_shader else ".cl"


def compiled(programs):
    """SPIR-V for each shader, and bitcode for each kernel. Each level takes one start."""
    batches = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{at}{suffix(each)}") for at, each in enumerate(programs)]
        for program, path in zip(programs, paths):
            path.write_text(source(program))
            batches[GLSLC if program.is_shader else CLANG, program.level].append(path.name)
        for (command, level), names in batches.items():
            vectorises = command == CLANG and level == "-O3"
            tool(command, level, *["-vectorize-slp"] * vectorises, *names, cwd=folder)
        outputs = (p.with_suffix(".bc" if p.suffix == ".cl" else ".comp.spv") for p in paths)
        return [path.read_bytes() for path in outputs]


def through_llvm_spirv(bitcode):
    """None where llvm-spirv has no translation of what clang's optimiser made."""
    try:
        return tool("opencl/bin/llvm-spirv-19 --spirv-max-version=1.4 - -o -", input=bitcode)
    except ToolError:
        return None


def validate(spirv, is_shader):
    environment = "vulkan1.2" if is_shader else "spv1.6"
    tool("vulkan/bin/spirv-val --target-env", environment, "-", input=spirv)
