"""Compiles OpenCL C and GLSL to SPIR-V, with the compilers that tools/test installs."""

import subprocess
import tempfile
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"
AS_IN_A_DRIVER = (
    "-D__OPENCL_VERSION__=300",
    "-fgnu89-inline",  # a plain `inline` function keeps its body
)
# For sources in which clang would pack four comparisons into an `i4`, which llvm-spirv refuses.
NO_PACKING = "-fno-slp-vectorize"


def _run(tool, flags, data, suffix):
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, f"in.{suffix}"), Path(folder, "out")
        source.write_bytes(data)
        subprocess.run([TOOLS / tool, *flags, source, "-o", result], check=True)
        return result.read_bytes()


def opencl(source, *flags):
    base = ["-target", "spir64", "-cl-std=CL3.0", "-O2", "-w", "-emit-llvm", "-c", *AS_IN_A_DRIVER]
    bitcode = _run("opencl/bin/clang-19", [*base, *flags], source.encode(), "cl")
    return _run("opencl/bin/llvm-spirv-19", ["--spirv-max-version=1.4"], bitcode, "bc")


def glsl(source, *flags):
    base = ["-V", "--quiet", "--target-env", "vulkan1.2"]
    return _run("vulkan/bin/glslang", [*base, *flags], source.encode(), "comp")


def optimised(module):
    return _run("vulkan/bin/spirv-opt", ["-O"], module, "spv")
