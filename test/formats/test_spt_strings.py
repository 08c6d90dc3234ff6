"""A string in `.spt` may span lines, and operands may follow it."""

import spv2llvm
from spv2llvm.cli import main


def test_operands_follow_a_string_with_a_line_break(tmp_path):
    binary = spv2llvm.to_spirv('@"one\\0Atwo" = addrspace(1) global i32 7')
    (tmp_path / "in.spv").write_bytes(binary)
    assert main([str(tmp_path / "in.spv"), "-o", str(tmp_path / "out.spt")]) == 0
    assert spv2llvm.to_spirv(tmp_path / "out.spt") == binary
