"""Atomics that SPIR-V has no instruction for, and the memory that OpenCL C's atomics order."""

import re

import numpy as np
import pytest
import toolchain
from writer_harness import KERNEL, agree, module, random_rows, write

import spv2llvm

OPERATIONS = ["xchg", "add", "sub", "and", "nand", "or", "xor", "min", "max", "umin", "umax"]


@pytest.mark.parametrize("width", [8, 16])
def test_each_operation_changes_only_its_own_bytes(width):
    steps = [f"%rN = atomicrmw {name} PTR %pN, T %x seq_cst" for name in OPERATIONS]
    steps += [
        "%rN = load atomic T, PTR %pN acquire, align 2",
        "store atomic T %x, PTR %pN release, align 2\n%rN = add T %x, 1",
        "%s = cmpxchg PTR %pN, T -91, T %x monotonic acquire\n%rN = extractvalue {T, i1} %s, 0",
    ]
    lines = [
        f"%pN = getelementptr T, PTR %out, i32 N\n{step}\n"
        f"%qN = getelementptr T, PTR %out, i32 {16 + at}\nstore T %rN, PTR %qN".replace(
            "N", str(at)
        )
        for at, step in enumerate(steps)
    ]
    body = "\n".join(["%x = load T, PTR %in", *lines]).replace("align 2", f"align {width // 8}")
    ir = f"define internal void @row(PTR %in, PTR %out) {{\n{body}\nret void\n}}"
    agree(re.sub(r"\bT\b", f"i{width}", ir), random_rows())


@pytest.mark.parametrize(
    ("type", "one", "dtype"),
    [("half", "1.0", np.float16), ("<2 x float>", "splat (float 1.0)", np.float32)],
)
def test_neighbours_add_at_once(type, one, dtype):
    text = f"""{KERNEL}declare i64 @_Z13get_global_idj(i32)
    define spir_kernel void @k(ptr addrspace(1) %a) {{
      %id = call i64 @_Z13get_global_idj(i32 0)
      %at = and i64 %id, 3
      %p = getelementptr {type}, ptr addrspace(1) %a, i64 %at
      %old = atomicrmw fadd ptr addrspace(1) %p, {type} {one} monotonic
      ret void
    }}"""
    a = np.zeros(8 if "x" in type else 4, dtype)
    spv2llvm.jit(write(text, extensions=[]))(a.view(np.uint8), global_size=2048, local_size=64)
    assert (a == 512).all()


def test_a_shader_is_refused():
    row = """define internal void @row(PTR %in, PTR %out) {
      %old = atomicrmw add PTR %out, i8 1 monotonic
      ret void
    }"""
    with pytest.raises(spv2llvm.UnsupportedError, match="atomic operation on 8 bits"):
        spv2llvm.to_spirv(module(row, "shader"))


@pytest.mark.parametrize(("order", "semantics"), [("release", 0x304), ("relaxed", 0)])
def test_an_ordering_names_its_memory(order, semantics):
    source = f"""kernel void k(global atomic_int *flag) {{
        atomic_store_explicit(flag, 1, memory_order_{order}, memory_scope_device); }}"""
    binary = spv2llvm.to_spirv(toolchain.bitcode(source, "-cl-std=CL2.0"))
    listing = toolchain.disassemble(toolchain.validate(binary))
    assert re.search(rf"OpAtomicStore \S+ \S+ %uint_{semantics} ", listing)


@pytest.mark.parametrize("flavour", ["kernel", "shader"])
@pytest.mark.parametrize("scope", ["singlethread", "queuefamily", "agent"])
def test_any_scope_and_private_memory(scope, flavour):
    ir = """define internal void @row(PTR %in, PTR %out) {
      %own = alloca i32
      %x = load atomic i32, PTR %in SCOPE seq_cst, align 4
      store i32 %x, ptr %own
      %old = atomicrmw add ptr %own, i32 3 SCOPE monotonic
      %new = load i32, ptr %own
      fence SCOPE acq_rel
      %other = atomicrmw xor PTR %out, i32 %new SCOPE acq_rel
      ret void
    }"""
    agree(ir.replace("SCOPE", f'syncscope("{scope}")'), random_rows(), flavour=flavour)
