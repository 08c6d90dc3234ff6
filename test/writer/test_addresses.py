"""A shader's variables have no addresses, so the writer must not make one up."""

import numpy as np
import pytest
import toolchain

import spv2llvm

SHADER = "layout(binding = 0) buffer B { uint x[]; } b; void main() { b.x[0] = 77; }"


def storing(value):
    """The shader, with `value` in place of 77."""
    lines = str(spv2llvm.to_llvm(toolchain.glsl(SHADER))).split("\n")
    (at,) = [at for at, line in enumerate(lines) if "store i32 77" in line]
    pointer = lines[at].split(", ")[1]
    type = pointer.rpartition(" ")[0]
    lines[at] = f"""%far = getelementptr i32, {pointer}, i32 3
        %low = ptrtoint {pointer} to i32
        %high = ptrtoint {type} %far to i32
        %gap = sub i32 %high, %low
        {lines[at].replace("77", value)}"""
    return "\n".join(lines)


def test_a_difference_of_pointers():
    binary, out = toolchain.validate(spv2llvm.to_spirv(storing("%gap"))), np.zeros(4, np.uint32)
    spv2llvm.jit(binary)(bindings={(0, 0): out}, groups=1)
    assert out[0] == 12


def test_an_address_is_refused():
    with pytest.raises(spv2llvm.UnsupportedError, match="has no address"):
        spv2llvm.to_spirv(storing("%high"))
