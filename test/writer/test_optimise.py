"""`-O` gives valid SPIR-V that computes the same, and asks no more of a device."""

import random
import re

import numpy as np
import pytest
import toolchain

import spv2llvm

HEAD = """layout(local_size_x = 4) in;
    layout(binding = 0) buffer B { int s[4]; uint u[4]; vec4 v; };
    """


def optimised(body, head=HEAD):
    before = toolchain.glsl(f"{head} void main() {{ {body} }}")
    after = spv2llvm.to_spirv(before, optimise=True)
    return before, toolchain.validate(after, "vulkan1.2")


def needs(binary):
    return set(re.findall(r"Op(?:Capability|Extension) (\S+)", toolchain.disassemble(binary)))


@pytest.mark.parametrize(
    "body",
    [
        "uint sum = 0; for (uint i = 0; i < u[0]; i++) sum += i; u[1] = sum;",
        "switch (u[0] & 255u) { case 1u: s[0] = 3; break; case 2u: s[1] = 4; case 7u: s[2] = 9; }",
        "umulExtended(u[0], u[1], u[2], u[3]);",
    ],
)
def test_no_capability_is_added(body):
    before, after = optimised(body)
    assert needs(after) <= needs(before)
    assert after[4:8] <= before[4:8]  # the version


@pytest.mark.parametrize(
    ("guarded", "name"),
    [
        ("int(v.x)", "ConvertFToS"),
        ("s[1] / s[2]", "SDiv"),
        ("s[1] % s[2]", "SMod"),
        ("ivec2(s[1], 5)[s[2]]", "Dynamic"),
    ],
)
def test_nothing_runs_ahead_of_its_guard(guarded, name):
    body = f"vec4 v = v; int s[4] = s, k = 0; if (s[0] != 0) k = {guarded}; u[0] = k;"
    text = toolchain.disassemble(optimised(body)[1])
    assert text.index("OpBranchConditional") < text.index(name)
    assert "OpSelect " not in text


@pytest.mark.parametrize("seed", range(8))
def test_mixed_signs_give_what_numpy_gives(seed):
    rng = random.Random(seed)
    data = np.random.default_rng(seed).integers(-(1 << 31), 1 << 31, 12, np.int32)
    arrays, lines = {"s": data[:4].copy(), "u": data[4:8].view(np.uint32).copy()}, []
    for _ in range(8):
        (target, at), *sources = [(rng.choice("su"), rng.randrange(4)) for _ in range(3)]
        kind, sign = rng.choice(["int", "uint"]), rng.choice(["+", "*", "^", ">>"])
        left, right = (arrays[name][k : k + 1].view(f"{kind}32") for name, k in sources)
        results = {
            "+": left + right,
            "*": left * right,
            "^": left ^ right,
            ">>": left >> (right & 7),
        }
        arrays[target][at : at + 1] = results[sign].view(arrays[target].dtype)
        x, y = (f"{kind}({name}[{k}])" for name, k in sources)
        value = f"{x} {sign} " + (f"({y} & {kind}(7))" if sign == ">>" else y)
        lines.append(f"{target}[{at}] = {'int' if target == 's' else 'uint'}({value});")
    before, after = optimised("\n".join(lines), HEAD.replace("= 4", "= 1"))
    spv2llvm.jit(after)(bindings={(0, 0): data}, groups=1)
    assert data[:8].tobytes() == arrays["s"].tobytes() + arrays["u"].tobytes()
    assert len(after) < len(before)


def test_a_large_copy_stays_one_instruction():
    head = "layout(binding = 0) buffer B { float b[100]; uint i; }; shared float a[100];"
    text = toolchain.disassemble(optimised("a = b; barrier(); b[0] = a[i];", head)[1])
    assert text.count("OpStore") == 2


def test_a_kernel_from_ir():
    source = "kernel void k(global int *y) { int a = y[0], b = a * 2; y[1] = b / y[2]; }"
    bitcode = toolchain.bitcode(source, "-O0", "-Xclang", "-disable-O0-optnone")
    after, y = toolchain.validate(spv2llvm.to_spirv(bitcode, optimise=True)), np.int32([21, 0, 6])
    assert "OpVariable" not in toolchain.disassemble(after)
    assert "alloca" not in str(spv2llvm.to_llvm(bitcode, optimise=True))
    spv2llvm.jit(after)(y, global_size=1)
    assert y[1] == 7


def test_a_kernel_with_nothing_to_gain_is_written_anew():
    """llvm-spirv may put an OpLoopMerge on a block that heads no loop."""
    text = """OpCapability Kernel
        OpCapability Addresses
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %k = OpFunction %void None %type
        %start = OpLabel
        OpReturn
        OpFunctionEnd"""
    before = toolchain.assemble(text, "spv1.0")
    after = toolchain.validate(spv2llvm.to_spirv(before, optimise=True))
    assert after != before
