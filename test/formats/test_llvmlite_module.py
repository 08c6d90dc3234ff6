"""`to_llvm` gives llvmlite's own objects, which say what the translation's text says."""

import copy
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding, ir

import spv2llvm

STORED = sorted((Path(__file__).parents[1] / "stored").glob("*/*.ll"))
SUM = """target triple = "spir64-unknown-unknown"
define spir_kernel void @k(ptr addrspace(1) %out, i32 %x) {
entry:
  %sum = add i32 %x, 1
  store i32 %sum, ptr addrspace(1) %out
  ret void
}"""


def as_llvm_prints(module):
    """Without the numbers of unnamed values, which llvmlite has to give names."""
    parsed = binding.parse_assembly(str(module), binding.create_context())
    parsed.verify()
    text = re.sub(r"(?m)^(\.?\d+:|;|source_filename).*\n", "", str(parsed))
    return re.sub(r"%\.?\d+\b", "%", text)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_the_objects_say_what_the_text_says(path):
    module = spv2llvm.to_llvm(spv2llvm.to_spirv(path))
    text = as_llvm_prints(module)
    assert all(isinstance(each, ir.Function) for each in module.functions)
    assert as_llvm_prints(module) == text


@pytest.mark.parametrize(
    "again", [lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_an_edit_is_run(again):
    module = again(spv2llvm.to_llvm(spv2llvm.to_spirv(SUM)))
    store = next(i for i in module.get_global("k").blocks[0].instructions if i.opname == "store")
    assert isinstance(store, ir.StoreInstr)
    builder, value = ir.IRBuilder(), store.operands[0]
    builder.position_before(store)
    store.replace_usage(value, builder.mul(value, value))
    out = np.zeros(1, np.int32)
    spv2llvm.jit(spv2llvm.to_spirv(module))(out, 6, global_size=1)
    assert out[0] == 49


def test_a_call_through_a_pointer_keeps_its_convention():
    source = """target triple = "spir64-unknown-unknown"
    define spir_func i32 @apply(ptr %f) {
      %result = call spir_func i32 %f(i32 1)
      ret i32 %result
    }"""
    binary = spv2llvm.to_spirv(source, extensions=["SPV_INTEL_function_pointers"])
    module = spv2llvm.to_llvm(binary)
    assert "call spir_func" in str(module)
    assert module.functions
    assert "call spir_func" in as_llvm_prints(module)


LOOP = """target triple = "spir64-unknown-unknown"
%.2 = type { i32 }
define spir_kernel void @k(ptr addrspace(1) %0, i32 %count, i32 %1) {
  br label %3
3:
  %4 = phi i32 [ 0, %2 ], [ %next, %3 ]
  %5 = getelementptr STRUCT, ptr addrspace(1) %0, i32 %4
  store i32 %1, ptr addrspace(1) %5
  %next = add i32 %4, 1
  %6 = icmp ult i32 %next, %count
  br i1 %6, label %3, label %7
7:
  ret void
}"""


def test_names_that_llvmlite_makes_up_are_not_written():
    module = spv2llvm.to_llvm(LOOP.replace("STRUCT", "i32"))
    untouched = spv2llvm.to_spirv(module)
    assert module.get_global("k").args[0].name == ".1"
    assert spv2llvm.to_spirv(module) == untouched


def test_a_struct_may_have_a_name_like_those():
    module = spv2llvm.to_llvm(LOOP.replace("STRUCT", "%.2"))
    assert module.functions
    out = np.zeros(3, np.int32)
    spv2llvm.jit(spv2llvm.to_spirv(module))(out, 2, 9, global_size=1)
    assert out.tolist() == [9, 9, 0]
