"""Modules that are large enough to be spread over processes, or verified in pieces."""

import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import toolchain
from llvmlite import binding

import spv2llvm
from spv2llvm.ir.native import helper
from spv2llvm.reader import text
from spv2llvm.writer import shares

COUNT = 24
STATEMENTS = (
    "x = x * {f}f + sqrt(x);",
    "x += table[i % 4] + helper{j}(x);",
    "for (int n = 0; n < i; n++) x += {f}f;",
    "x += ((global struct S{j} *)a)->last;",
    "x += (float)get_local_id(0) + (float)(half){f}f;",
    "x += (double)x * {f};",
)


@pytest.fixture(autouse=True)
def every_module_is_large(monkeypatch):
    monkeypatch.setattr(shares, "LEAST_TEXT", 1)
    monkeypatch.setattr(text, "LEAST_PIECE", 0)


def kernels(seed):
    """Each kernel shares some types, constants, variables and callees with some others."""
    rng = random.Random(seed)
    lines = [
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable",
        "constant int table[] = {5, 6, 7, 8};",
    ]
    for j in range(4):
        lines += [
            f"struct S{j} {{ float first[{j + 1}]; float last; }};",
            f"static __attribute__((noinline)) float helper{j}(float x) {{ return x * x + {j}; }}",
        ]
    for k in range(COUNT):
        body = " ".join(
            each.format(f=rng.randrange(8) / 4, j=rng.randrange(4))
            for each in rng.sample(STATEMENTS, 2)
        )
        lines += [
            f"kernel void k{k}(global float *a, global float *out) {{",
            f"int i = get_global_id(0); float x = a[i]; {body} out[i] = x; }}",
        ]
    return "\n".join(lines)


@pytest.mark.parametrize("flags", [("-O2",), ("-O0",), ("-O2", "-g")])
@pytest.mark.parametrize("seed", range(2))
def test_kernels_are_written_alike_by_any_number_of_processes(command, seed, flags):
    data = toolchain.bitcode(kernels(seed), *flags)
    Path("in.bc").write_bytes(data)
    for jobs in (1, 2, 5):
        command(f"in.bc -o out.spv -j {jobs}")
        assert Path("out.spv").read_bytes() == spv2llvm.to_spirv(data)
    binary = toolchain.validate(Path("out.spv").read_bytes())
    results, a = np.zeros((2, 8), np.float32), np.arange(8, dtype=np.float32)
    for source, out in zip((binary, toolchain.opencl(kernels(seed))), results):
        spv2llvm.jit(source, f"k{COUNT - 1}")(a, out, global_size=(8,), local_size=(4,))
    np.testing.assert_allclose(*results, rtol=1e-6)


def test_a_shader_is_written_alike_by_any_number_of_processes(command):
    source = "layout(binding = 0) buffer B { float x[]; }; shared float kept;"
    source += "layout(constant_id = 1) const int N = 2;"
    for k in range(6):
        source += f"float f{k}() {{ kept += {k}.5; return x[{k} + N] * kept; }}"
    source += "void main() { x[0] = " + " + ".join(f"f{k}()" for k in range(6)) + "; }"
    Path("in.ll").write_text(str(spv2llvm.to_llvm(toolchain.glsl(source))))
    command("in.ll -o out.spv -j 3")
    binary = toolchain.validate(Path("out.spv").read_bytes(), "vulkan1.2")
    assert binary == spv2llvm.to_spirv(Path("in.ll"))


def test_the_first_refusal_is_reported_whichever_process_meets_it(command):
    bodies = [
        "",
        "",
        "call void @llvm.sideeffect()",
        "%x = va_arg ptr %p, i32",
        "%y = alloca fp128",
    ]
    functions = [f"define void @f{k}(ptr %p) {{ {b}\nret void }}" for k, b in enumerate(bodies)]
    Path("in.ll").write_text("\n".join(['target triple = "spir64"', *functions]))
    errors = {command(f"in.ll -o out.spv -j {jobs}", status=1).err for jobs in (1, 2, 5)}
    assert len(errors) == 1
    assert "in @f3, `%x = va_arg ptr %p, i32`" in errors.pop()
    assert not Path("out.spv").exists()


@pytest.mark.parametrize("flags", [("-O2",), ("-O2", "-gline-tables-only")])
def test_pieces_of_a_sound_module_all_pass(command, monkeypatch, flags):
    source = toolchain.bitcode(kernels(0), *flags)
    Path("in.spv").write_bytes(spv2llvm.to_spirv(source, debug_info="lines"))
    monkeypatch.delattr(text.verifier, "verify_translation")
    module = binding.parse_assembly(command("in.spv").out, binding.create_context())
    module.verify()
    assert {f"k{k}" for k in range(COUNT)} < {function.name for function in module.functions}


@pytest.mark.parametrize("wrong", [0, 3, 7])
def test_a_fault_is_found_in_whichever_piece_it_is(wrong):
    source = """OpCapability Addresses\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL
        %void = OpTypeVoid\n%type = OpTypeFunction %void
        %int = OpTypeInt 32 0\n%one = OpConstant %int 1
        %bool = OpTypeBool\n%true = OpConstantTrue %bool\n"""
    for k in range(8):
        source += f"""OpName %f{k} "f{k}"\n%f{k} = OpFunction %void None %type\n%start{k} = OpLabel
            OpBranchConditional %true %then{k} %end{k}
            %then{k} = OpLabel\n%two{k} = OpIAdd %int %one %one\nOpBranch %end{k}
            %end{k} = OpLabel\n%sum{k} = OpIAdd %int %one {f"%two{k}" if k == wrong else "%one"}
            OpReturn\nOpFunctionEnd\n"""
    with pytest.raises(spv2llvm.InvalidModuleError, match=f"in the function @f{wrong},"):
        spv2llvm.to_llvm(source)


def test_large_llvm_ir_is_verified():
    padding = "; a comment\n" * (helper.LARGE // 10)
    source = padding + "define i32 @f() {\n%a = add i32 %b, 1\n%b = add i32 1, 1\nret i32 %a }"
    with pytest.raises(spv2llvm.InvalidModuleError, match="does not dominate"):
        spv2llvm.to_spirv(source)
    toolchain.validate(spv2llvm.to_spirv(source.replace("%b, 1", "2, 1")))


def test_a_parent_may_ignore_its_children():
    lines = [
        f"define i32 @f{k}(i32 %x) {{ %y = add i32 %x, {k}\nret i32 %y }}" for k in range(20_000)
    ]
    source = "\n".join(['target triple = "spir64"', *lines])
    done = subprocess.run(
        [sys.executable, "-m", "spv2llvm", "-", "--to", "spv", "-j", "2"],
        input=source.encode(),
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert (done.stderr, done.stdout) == (b"", spv2llvm.to_spirv(source))
