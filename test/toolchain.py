"""The real front ends and the validator, which `tools/test` installs. A missing one is an error."""

import functools
import hashlib
import os
import pickle
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools" / "vulkan"
FOLDERS = [str(TOOLS / "bin"), str(TOOLS.with_name("opencl") / "bin")]


def recorded(function):
    """Keeps the results in the folder SPV2LLVM_TEST_RECORDS, for a system without the tools."""
    folder = os.environ.get("SPV2LLVM_TEST_RECORDS")

    def replayed(*arguments, **options):
        key = repr((function.__name__, arguments, options)).encode()
        path = Path(folder, hashlib.sha256(key).hexdigest())
        if not path.exists():
            path.write_bytes(pickle.dumps(function(*arguments, **options)))
        return pickle.loads(path.read_bytes())

    return functools.cache(replayed if folder else function)


def tool(name, *arguments, stdin=b""):
    """Its standard output."""
    program = shutil.which(name, path=os.pathsep.join([*FOLDERS, os.environ["PATH"]]))
    assert program, f"{name} is missing; tools/test installs it"
    done = subprocess.run([program, *arguments], input=stdin, capture_output=True, check=False)
    assert not done.returncode, f"{name}: {(done.stdout + done.stderr).decode(errors='replace')}"
    return done.stdout


@recorded
def bitcode(source, *flags):
    """OpenCL C as clang compiles it: at -O2 for spir64, unless `flags` say otherwise."""
    usual = ("-x", "cl", "-target", "spir64", "-cl-std=CL3.0", "-O2", "-emit-llvm", "-c")
    return tool("clang-19", *usual, *flags, "-", "-o", "-", stdin=source.encode())


@recorded
def opencl(source, *flags):
    """OpenCL C as SPIR-V, made without spv2llvm."""
    return tool("llvm-spirv-19", "-", "-o", "-", stdin=bitcode(source, *flags))


@recorded
def glsl(source, *flags, stage="comp", env="vulkan1.2"):
    """`#version 460` is added if the source has no version."""
    text = source if "#version" in source or "-D" in flags else "#version 460\n" + source
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.spv")
        options = ("-V", "--target-env", env, "--stdin", "-S", stage, "-o", output)
        tool("glslang", *options, *flags, stdin=text.encode())
        return output.read_bytes()


@recorded
def assemble(source, env="spv1.6"):
    return tool("spirv-as", "--target-env", env, "-", "-o", "-", stdin=source.encode())


@recorded
def disassemble(binary):
    return tool("spirv-dis", "-", stdin=binary).decode()


@recorded
def validate(binary, env="spv1.6"):
    tool("spirv-val", "--target-env", env, "-", stdin=binary)
    return binary
