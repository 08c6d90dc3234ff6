"""Kernels from source text, for the tests that run them."""

import platform
import subprocess
import sys
import textwrap

import toolchain

import spv2llvm
from spv2llvm import sources
from spv2llvm.cpu.runtime import machine

HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
LINUX_X86 = "x86_64-unknown-linux-gnu"
X86 = {
    "baseline": machine.Machine(LINUX_X86, "x86-64"),
    "avx2": machine.Machine(LINUX_X86, "haswell", "+avx,+avx2,+fma,+f16c"),
}
AARCH64 = machine.Machine("aarch64-unknown-linux-gnu", "generic", "+neon")
# Those that this CPU can run.
TARGETS = {"host": None} | {
    name: target._replace(triple=machine.host().triple)
    for name, target in X86.items()
    if platform.machine() in ("x86_64", "AMD64")
    and (name == "baseline" or machine.host().has("avx2", "fma"))
}


def kernel(
    module, target=None, subgroup_size=None, bounds="error", threads=None, entry=None, check=None
):
    return spv2llvm.Kernel(
        sources.load(module), entry, {}, subgroup_size, bounds, threads, check, target
    )


def cl(source, *flags, **options):
    return kernel(toolchain.opencl(source, *flags), **options)


def ir(source, *flags, **options):
    """OpenCL C, by way of LLVM IR alone."""
    return kernel(toolchain.bitcode(source, *flags), **options)


def shader(source, *flags, stage="comp", **options):
    return kernel(toolchain.glsl(source, *flags, stage=stage), **options)


def llvm(body, parameters, after="", **options):
    """A kernel of these instructions, in which `%id` is the global id."""
    return kernel(
        f"""
        target triple = "spir64-unknown-unknown"
        declare spir_func i64 @_Z13get_global_idj(i32)
        define spir_kernel void @k({parameters.replace("ptr", "ptr addrspace(1)")}) {{
        entry:
          %id = call spir_func i64 @_Z13get_global_idj(i32 0)
          {body.replace("gptr", "ptr addrspace(1)")}
          ret void
        }}
        {after}
        """,
        **options,
    )


def in_a_new_process(script, module, env=None):
    """What the script prints. It has the module as `MODULE`."""
    start = "import sys, numpy as np, spv2llvm\nMODULE = sys.stdin.buffer.read()\n"
    done = subprocess.run(
        [sys.executable, "-c", start + textwrap.dedent(script)],
        input=module,
        capture_output=True,
        check=False,
        timeout=300,
        env=env,
        cwd=toolchain.ROOT,
    )
    assert not done.returncode, done.stderr.decode()
    return done.stdout.decode()
