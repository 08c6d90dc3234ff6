"""A shader's pointers, traced back to the bytes that they mean."""

import numpy as np
import pytest
import toolchain
import writer_harness as harness
from writer_harness import agree, optimised, random_rows

import spv2llvm
from spv2llvm.spirv import assembly
from spv2llvm.spirv import module as spirv

ARRAYS = "layout(binding = 0) buffer B { int n, a[4], b[4], c[4], d[4], e[4], f[4], g[4][4]; };"
F, G = 21, 25  # where those arrays start, in words


def through_the_optimiser(body):
    source = f"{ARRAYS} void main() {{ {body} }}"
    return harness.write(optimised(str(spv2llvm.to_llvm(toolchain.glsl(source)))))


def row(body):
    """`%x` is a random word, and the body makes the `%r` that is stored."""
    return f"""define internal void @row(PTR %in, PTR %out) {{
      %x = load i32, PTR %in
      {body}
      store i32 %r, PTR %out
      ret void
    }}"""


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("for (int i = 20; i < n; i++) f[i - 19] = 7;", [F + 1, F + 2, F + 3]),
        ("f[(n & 31) - 21] = 7;", [F + 2]),
        ("g[(n & 31) - 20][n & 1] = 7;", [G + 13]),
        ("g[n & 1][(n & 31) - 22] = 7;", [G + 5]),
    ],
)
def test_an_index_whose_bias_the_optimiser_moved(body, written):
    data = np.zeros(41, np.int32)
    data[0] = 23
    spv2llvm.jit(through_the_optimiser(body))(bindings={(0, 0): data}, groups=1)
    assert np.flatnonzero(data == 7).tolist() == written


def test_a_bias_that_lands_on_another_array_does_not_overrun_that():
    """Less its bias, the address is that of `a[0]`. The index is too large for `a`."""
    listing = toolchain.disassemble(through_the_optimiser("f[(n & 31) - 20] = 7;"))
    chains = [line.split() for line in listing.splitlines() if "AccessChain" in line]
    assert "%uint_6" in [chain[-2] for chain in chains]


@pytest.mark.parametrize("type", ["i16", "i32", "i64", "float", "<2 x i32>"])
def test_unaligned_accesses_at_variable_offsets(type):
    body = f"""%n = and i32 %x, 15
      %source = getelementptr i8, PTR %in, i32 %n
      %target = getelementptr i8, PTR %out, i32 %n
      %value = load {type}, PTR %source, align 1
      store {type} %value, PTR %target, align 1
      %r = add i32 %x, 1"""
    agree(row(body).replace("i32 %r, PTR %out", "i8 0, PTR %out"), random_rows(), flavour="shader")


@pytest.mark.parametrize("other", ["null", "%in", "%maybe"])
def test_a_comparison_of_pointers_that_may_be_null(other):
    body = f"""%odd = trunc i32 %x to i1
      %high = icmp slt i32 %x, 0
      %chosen = select i1 %odd, PTR %in, PTR null
      %maybe = select i1 %high, PTR null, PTR %in
      %same = icmp eq PTR %chosen, {other}
      %r = zext i1 %same to i32"""
    agree(row(body), random_rows(), flavour="shader")


def test_two_variables_differ_as_numbers_too():
    body = """%first = ptrtoint PTR %in to i64
      %second = ptrtoint PTR %out to i64
      %same = icmp eq i64 %first, %second
      %r = zext i1 %same to i32"""
    agree(row(body), random_rows(), flavour="shader")


def test_a_choice_between_choices():
    body = """%odd = trunc i32 %x to i1
      %high = icmp slt i32 %x, 0
      %near = getelementptr i32, PTR %in, i32 2
      %far = getelementptr i32, PTR %out, i32 5
      %inner = select i1 %odd, PTR %far, PTR %near
      %next = getelementptr i32, PTR %inner, i32 1
      %outer = select i1 %high, PTR %in, PTR %next
      %r = load i32, PTR %outer"""
    agree(row(body), random_rows(), flavour="shader")


def test_a_private_pointer_starts_as_its_initialiser():
    variables = """@number = internal addrspace(10) global i32 41
    @pointer = internal addrspace(10) global ptr addrspace(10) @number
    """
    body = """%p = load ptr addrspace(10), ptr addrspace(10) @pointer
      %r = load i32, ptr addrspace(10) %p"""
    agree(variables + row(body), random_rows(), flavour="shader")


def test_a_table_in_address_space_0():
    """As the optimiser makes of a switch."""
    table = "@table = private constant [4 x i32] [i32 5, i32 9, i32 77, i32 1]\n"
    body = """%n = and i32 %x, 3
      %p = getelementptr i32, ptr @table, i32 %n
      %r = load i32, ptr %p"""
    agree(table + row(body), random_rows(), flavour="shader")


def test_a_call_with_a_pointer_and_the_most_arguments():
    numbers = ", ".join(f"i32 %a{at}" for at in range(254))
    callee = f"define internal void @last({numbers}, ptr %p) {{ store i32 %a253, ptr %p ret void }}"
    body = f"""%slot = alloca i32
      call void @last({"i32 1, " * 253}i32 %x, ptr %slot)
      %r = load i32, ptr %slot"""
    agree(callee + row(body), random_rows(), flavour="shader")


def test_types_that_share_their_parts_are_walked_once():
    """Spelled out, the type has 2 ** 36 numbers."""
    types = [f"%t{at + 1} = type {{ %t{at}, %t{at} }}" for at in range(36)]
    variables = (
        "@own = internal addrspace(10) global %t36 undef\n@v = external addrspace(8) global %t36"
    )
    text = "\n".join([harness.SHADER, "%t0 = type { i16 }", *types, variables])
    listing = assembly.disassemble(spirv.decode(spv2llvm.to_spirv(text)))
    assert listing.count("OpTypeStruct") == 37
    assert "OpCapability StorageInputOutput16" in listing


def test_a_variable_index_into_a_struct_is_refused():
    chain = "@__spirv_AccessChain(PTR @input, i32 %x)"
    body = f"%p = call PTR {chain}\n%r = load i32, PTR %p"
    declared = "declare PTR @__spirv_AccessChain(PTR, i32)\n"
    with pytest.raises(spv2llvm.UnsupportedError, match="index into a struct has to be a constant"):
        spv2llvm.to_spirv(harness.module(declared + row(body), "shader"))
