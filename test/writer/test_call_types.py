"""A `__spirv_` call whose operands have the wrong types is refused, and not written invalid."""

import re

import pytest
from writer_harness import KERNEL

import spv2llvm

CASES = {
    "operand 1 of ocl_fmax must be of the result's type": "float ocl_fmax float, double",
    "the result of ocl_sqrt must be a float": "i32 ocl_sqrt i32",
    "operand 2 of ocl_vstoren must be a pointer to memory that can be written": (
        "void ocl_vstoren <2 x float>, i64, ptr addrspace(2)"
    ),
    "operand 1 of AtomicIAdd must be an i32": "i32 AtomicIAdd ptr, i64, i32, i32",
    "operand 3 of AtomicIAdd must be of the result's type": "i32 AtomicIAdd ptr, i32, i32, i64",
    "operand 0 of ConvertFToS must be a float for each lane": "i32 ConvertFToS <2 x float>",
    "operand 1 of GroupAll must be one bool": "i1 GroupAll i32, i32",
    "GroupNonUniformElect has a result": "void GroupNonUniformElect i32",
}


@pytest.mark.parametrize("message", CASES)
def test_refusal(message):
    result, name, parameters = CASES[message].split(" ", 2)
    arguments = ", ".join(f"{type} zeroinitializer" for type in parameters.split(", "))
    text = f"""{KERNEL}declare {result} @__spirv_{name}({parameters})
    define void @f() {{
      call {result} @__spirv_{name}({arguments})
      ret void
    }}"""
    with pytest.raises(spv2llvm.UnsupportedError, match=re.escape(message)):
        spv2llvm.to_spirv(text)
