"""Configuration for `lit test/lit`. The compilers and validators come from `tools/test`."""

# ruff: noqa: F821 (lit defines `config`)
import os
import sys
from pathlib import Path

import lit.formats

root = Path(__file__).parent
tools = [str(root / ".tools" / name / "bin") for name in ("vulkan", "opencl")]
config.name = "spv2llvm"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".spvasm", ".spt", ".ll", ".cl", ".comp", ".frag", ".vert", ".hlsl", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root)
config.test_exec_root = str(root / "build" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), *tools, os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = str(root)  # this checkout, whichever one is installed
config.environment["SPV2LLVM_CACHE"] = ""
config.environment["SPV2LLVM_TIER"] = "hot"
config.environment["SPV2LLVM_VERIFY"] = "1"
config.environment["SPV2LLVM_SKIP_PASSES"] = os.environ.get("SPV2LLVM_SKIP_PASSES", "")
config.substitutions += [
    ("FileCheck", "filecheck"),
    ("%python", sys.executable),
    ("%clang22", str(root / ".tools/hlsl/bin/clang")),
    ("%clang", "clang-19 -target spir64 -cl-std=CL3.0 -emit-llvm -c"),
    ("%llvm-spirv", "llvm-spirv-19"),
    ("%glslang", "glslang -V --quiet --target-env vulkan1.2"),
]
