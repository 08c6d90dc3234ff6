"""Compiles OpenCL C, GLSL and HLSL, with the clang or the glslang that is on the PATH."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Sequence

from spv2llvm.errors import CompileError, UnsupportedError
from spv2llvm.ir.native import versions
from spv2llvm.languages import STAGES, Build, suffix_of

CLANGS = ["clang", *(f"clang-{version}" for version in range(versions.CURRENT, 14, -1))]
GLSLANGS = ["glslang", "glslangValidator"]
PACKAGES = {
    "clang": "`apt install clang`, `brew install llvm` or `winget install LLVM.LLVM`",
    "glslang": "`apt install glslang-tools`, `brew install glslang` or the Vulkan SDK",
}
INCLUDES = "#extension GL_GOOGLE_include_directive : enable"
COMPUTE_ENTRY = re.compile(rb"\[\s*numthreads[^]]*\](?:\s*\[[^]]*\])*\s*void\s+(\w+)")


def _program(names: Sequence[str], language: str) -> str:
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        how = f"install it with {PACKAGES[names[0]]}"
        raise UnsupportedError(f"{language} needs {names[0]} on the PATH; {how}")
    return found


def _clang(build: Build) -> list[str]:
    """The checker has to see each access of the source, so then nothing is optimised."""
    words = [_program(CLANGS, "OpenCL C"), "-x", "cl", "-target", "spir64", "-cl-std=CL3.0"]
    words += ["-cl-kernel-arg-info", "-c", "-emit-llvm"]
    if build.is_checked:
        return [*words, "-O0", "-g"]
    return [*words, "-O2", *["-gline-tables-only"] * build.is_run]


def _glslang(path: str, text: bytes, build: Build) -> list[str]:
    """`x.frag.glsl` names its stage. A file that names none is a compute shader."""
    suffix = suffix_of(path)
    named = [each for each in (suffix, suffix_of(os.path.splitext(path)[0])) if each in STAGES]
    words = [_program(GLSLANGS, "HLSL" if suffix == "hlsl" else "GLSL"), "-V", "--quiet"]
    words += ["-S", named[0] if named else "comp", *["-g"] * build.is_run]
    if "--target-env" not in build.options:
        words += ["--target-env", "vulkan1.2"]
    if suffix != "hlsl":
        return [*words, f"-P{INCLUDES}"]
    entries = [name.decode() for name in COMPUTE_ENTRY.findall(text)]
    return [*words, "-D", "-e", build.entry or (entries[0] if len(entries) == 1 else "main")]


def _joined(options: Sequence[str]) -> list[str]:
    """With each `-D` and `-I` in one word with its value, as glslang wants it."""
    rest = iter(options)
    return [each + next(rest, "") if each in ("-D", "-I") else each for each in rest]


def compiled(path: str, text: bytes, build: Build) -> bytes:
    """LLVM bitcode or SPIR-V. Nothing is cached, as any file that it includes may have changed."""
    words = _clang(build) if suffix_of(path) == "cl" else _glslang(path, text, build)
    with tempfile.TemporaryDirectory() as folder:
        output = os.path.join(folder, "module")
        source = os.path.join(os.curdir, path) if path.startswith("-") else path
        words += [*_joined(build.options), source, "-o", output]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        messages = (done.stdout + done.stderr).decode(errors="replace").strip()
        if done.returncode or not os.path.exists(output):
            raise CompileError(f"{os.path.basename(words[0])} failed:\n{messages}")
        if messages:
            warnings.warn(messages, stacklevel=2)
        with open(output, "rb") as file:
            return file.read()
