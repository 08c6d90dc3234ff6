"""A `__spirv_` call or `spirv.` metadata with the wrong operands is refused, and not written."""

import re

import pytest
from writer_harness import KERNEL, SHADER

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
    "Select must choose between two values": "i32 Select i1, i32, float",
    "AccessChain needs a pointer first": "ptr AccessChain i32, i32",
    "SpecConstantComposite needs one operand for each": "{i32,i32} SpecConstantComposite i32",
    "E9 is not an encoding of small floats": "float FConvert_fromE9 i8",
    "OpConstant cannot be called": "i32 Constant i32",
}
MALFORMED = {
    "Store takes at least 2 operands, not 1": "void Store ptr",
    "Select takes at most 3 operands, not 4": "i32 Select i1, i32, i32, i32",
    "has no constant at the place 0": "i32 Declared i32",
}


@pytest.mark.parametrize("message", CASES | MALFORMED)
def test_refusal(message):
    result, name, parameters = (CASES | MALFORMED)[message].split(" ", 2)
    arguments = ", ".join(f"{type} zeroinitializer" for type in parameters.split(", "))
    text = f"""{KERNEL}declare {result} @__spirv_{name}({parameters})
    define void @f() {{
      call {result} @__spirv_{name}({arguments})
      ret void
    }}"""
    error = spv2llvm.UnsupportedError if message in CASES else spv2llvm.InvalidModuleError
    with pytest.raises(error, match=re.escape(message)):
        spv2llvm.to_spirv(text)


@pytest.mark.parametrize("name", ["spirv.Source", "spirv.MemoryModel", "opencl.ocl.version"])
@pytest.mark.parametrize("operands", ["i32 1", 'i32 1, !"two"', "i32 1, i64 5000000000"])
def test_metadata_that_is_not_a_pair_of_words(name, operands):
    with pytest.raises(spv2llvm.InvalidModuleError, match="two 32-bit numbers"):
        spv2llvm.to_spirv(f"{SHADER}!{name} = !{{!0}}\n!0 = !{{{operands}}}")
