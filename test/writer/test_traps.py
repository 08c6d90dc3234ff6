"""A trap is written in core SPIR-V, ends its invocation, and is read back as a trap."""

import numpy as np
import pytest
import toolchain
from writer_harness import module, optimised, write

import spv2llvm

SOURCE = """
static __attribute__((noinline)) int checked(int i, int n) {
    if (i >= n) __builtin_trap();
    return i;
}
kernel void k(global int *a, int n) { a[checked(get_global_id(0), n)] += 1; }
"""


def written(level="-O2", **limits):
    return toolchain.validate(spv2llvm.to_spirv(toolchain.bitcode(SOURCE, level), **limits))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_needs_no_extension_and_is_reported_after_optimising(level):
    binary = written(level)
    assert "OpExtension" not in toolchain.disassemble(binary)
    for each in (binary, write(optimised(str(spv2llvm.to_llvm(binary))))):
        kernel, a = spv2llvm.jit(each), np.zeros(8, np.int32)
        kernel(a, 8, global_size=8)
        assert a.tolist() == [1] * 8
        with pytest.raises(spv2llvm.KernelError, match="trap"):
            kernel(a, 0, global_size=8)


def test_a_driver_ends_the_invocation():
    """Without its name, the marker is what a driver sees: an empty function."""
    unnamed = written().replace(b"spv2llvm.trap", b"anything.else")
    a = np.zeros(8, np.int32)
    spv2llvm.jit(unnamed)(a, 5, global_size=8)
    assert a.tolist() == [1] * 5 + [0] * 3


def test_in_a_shader():
    row = """define internal void @row(PTR %in, PTR %out) {
      %bad = load i32, PTR %in
      %fails = icmp ne i32 %bad, 0
      br i1 %fails, label %no, label %end
    no:
      call void @llvm.trap()
      br label %end
    end:
      %value = phi i32 [1, %no], [2, %0]
      store i32 %value, PTR %out
      ret void
    }"""
    kernel, out = spv2llvm.jit(write(module(row, "shader"))), np.zeros(1, np.uint32)
    kernel(bindings={(0, 0): np.uint32([0]), (0, 1): out}, groups=(1, 1, 1))
    assert out[0] == 2
    with pytest.raises(spv2llvm.KernelError, match="trap"):
        kernel(bindings={(0, 0): np.uint32([1]), (0, 1): out}, groups=(1, 1, 1))
