"""`ID:TYPE:VALUE` gives a spec constant's bits, as it does to llvm-spirv."""

import pytest
import toolchain
from llvmlite import binding

from spv2llvm.cli import main

SHADER = """layout(constant_id = 0) const float real = 0;
layout(constant_id = 1) const int whole = 0;
layout(binding = 0) buffer B { float f; int i; };
void main() { f = real; i = whole; }"""


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("0:i32:1065353216", "store float 1.0"),
        ("1:f32:1.0", "store i32 1065353216"),
        ("0:f32:0x7fa00001", "store float 0x7FF4000020000000"),
        ("0=3", "store float 3.0"),
    ],
)
def test_bits(tmp_path, given, stored):
    source, output = tmp_path / "in.spv", tmp_path / "out.ll"
    source.write_bytes(toolchain.glsl(SHADER))
    assert main([str(source), "-o", str(output), "--spec-const", given]) == 0
    assert stored in str(binding.parse_assembly(output.read_text()))
