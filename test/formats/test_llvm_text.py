"""The parser and the printer of LLVM IR, judged by LLVM's own."""

import random

import pytest
import toolchain
from llvmlite import binding, ir

import spv2llvm
from spv2llvm import sources, translate
from spv2llvm.ir.text import printer

UNUSUAL = r"""
target datalayout = "e-G1"
target triple = "spir64-unknown-unknown"
%"a, b" = type <{ i8, [2 x <3 x half>] }>
%hidden = type opaque
@"x = {y}" = internal addrspace(2) constant [5 x i8] c"a\22, \00", align 2
@packed = addrspace(1) global %"a, b" <{ i8 -1, [2 x <3 x half>] zeroinitializer }>
@inside = global ptr addrspace(1) getelementptr inbounds (i8, ptr addrspace(1) @packed, i64 3)
@numbers = global { float, bfloat, i100 } { float 0xFFF0000020000000, bfloat 0xR7F81, i100 -5 }
@outside = external global %hidden

define spir_func i32 @"f(x)"(ptr byval(%"a, b") align 4 %p, <2 x i32> %v, i32 %"label %n") {
  %slot = alloca [2 x i32], i32 3, align 16
  %wide = shufflevector <2 x i32> %v, <2 x i32> splat (i32 7), <3 x i32> <i32 3, i32 poison, i32 0>
  %old = cmpxchg weak ptr %p, i32 0, i32 1 syncscope("a b") acq_rel monotonic, align 4
  fence syncscope("workgroup") seq_cst
  switch i32 %"label %n", label %loop [ i32 -1, label %done  i32 4, label %done ]
loop:
  %i = phi i32 [ 0, %0 ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %real = atomicrmw volatile fadd ptr %slot, float 0.5 release, align 4
  %more = fcmp nnan ult float %real, -0.0
  br i1 %more, label %loop, label %done
done:
  %result = phi i32 [ 1, %0 ], [ 1, %0 ], [ %next, %loop ]
  %printed = call i32 (ptr addrspace(2), ...) @printf(ptr addrspace(2) @"x = {y}", double 0.1)
  ret i32 %result
}
declare i32 @printf(ptr addrspace(2), ...)
"""


def normal(source):
    return str(binding.parse_assembly(str(source), binding.create_context()))


def test_parsing_and_printing_change_nothing():
    assert normal(spv2llvm.to_llvm(UNUSUAL)) == normal(UNUSUAL)


def test_lines_that_differ_only_in_their_names():
    """A type and a value may have the same name, and another module may give it another meaning."""
    for first, second in (("i8", "i64"), ("float", "i16")):
        source = f"""target datalayout = "e"
            target triple = "spir64"
            %a = type {{ {first} }}
            %b = type {{ {second}, [2 x %a] }}
            define ptr @f(ptr %a, ptr %b, %a %whole, %b %other) {{
              %c = getelementptr %a, ptr %a, i32 1
              %d = getelementptr %b, ptr %a, i32 1
              %e = getelementptr %a, ptr %b, i32 1
              %f = getelementptr [2 x %b], ptr %e, i32 1
              %g = extractvalue %a %whole, 0
              %h = extractvalue %b %other, 0
              store %a zeroinitializer, ptr %c
              store %b zeroinitializer, ptr %d
              store {first} %g, ptr %f
              store {second} %h, ptr %f
              ret ptr %f
            }}"""
        assert normal(spv2llvm.to_llvm(source)) == normal(source)


def test_bitcode_reads_like_text():
    data = binding.parse_assembly(UNUSUAL, binding.create_context()).as_bitcode()
    assert normal(spv2llvm.to_llvm(data)) == normal(UNUSUAL)


def test_seeded_floats_keep_their_bits():
    rng = random.Random(0)
    lines = [
        f"@{type}{at} = global {type} bitcast (i{bits} {rng.getrandbits(bits)} to {type})"
        for type, bits in {"half": 16, "bfloat": 16, "float": 32, "double": 64}.items()
        for at in range(500)
    ]
    assert normal(spv2llvm.to_llvm("\n".join(lines))) == normal("\n".join(lines))


def test_llvmlite_s_builder_can_add_to_a_translation():
    module = spv2llvm.to_llvm(toolchain.opencl("kernel void k(global int *n) { n[1] = *n; }"))
    assert isinstance(module, ir.Module)
    kernel, builder = module.get_global("k"), ir.IRBuilder()
    builder.position_at_start(kernel.blocks[0])
    builder.store(builder.add(ir.IntType(32)(40), ir.IntType(32)(2)), kernel.args[0])
    load = next(each for each in kernel.blocks[0].instructions if each.opname == "load")
    builder.position_after(load)
    builder.store(builder.add(load, ir.IntType(32)(1)), kernel.args[0])
    out = bytearray(8)
    spv2llvm.jit(module)(out, global_size=(1,))
    assert out == bytes([43, 0, 0, 0, 42, 0, 0, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@g = external global x86_fp80", "x86_fp80"),
        ('declare "a\\0Ab" i8 @f()', "the name of an attribute"),
        ('define void @f() { call void @f() "a\\22"  ret void }', "the name of an attribute"),
        ('declare void @f(i8 "a\\22, \\22b")', "declare void @f"),
        ("declare void @f(<vscale x 2 x i8>)", "vscale"),
        ('define void @f() { call void asm "nop", ""()  ret void }', "inline assembly"),
        ("define i32 @f(ptr %p) { %x = va_arg ptr %p, i32  ret i32 %x }", "va_arg"),
    ],
)
def test_what_is_not_handled_is_named(text, message):
    with pytest.raises(spv2llvm.UnsupportedError, match=message):
        spv2llvm.to_llvm(text)


def test_bitcode_cut_short_is_refused():
    data = toolchain.bitcode("kernel void k(global int *n) { *n = 1; }")
    for end in range(4, len(data) // 2, 101):
        with pytest.raises(spv2llvm.InvalidModuleError):
            spv2llvm.to_llvm(data[:end])


@pytest.mark.parametrize("convention", ["spir_func ", "fastcc ", ""])
def test_a_call_through_a_pointer_is_parsed_with_its_convention(convention):
    source = f"define void @f(ptr %g) {{ call {convention}void %g() ret void }}"
    module = translate.parse(sources.load(source))
    assert f"call {convention}addrspace(0) void () %g()" in printer.module_text(module)


def test_lines_that_differ_only_in_a_last_number():
    """Also where that number is no operand, and where a name of a type comes before it."""
    lines = [
        "add i32 %x, N",
        "fadd float %y, N.0",
        "getelementptr %pair, ptr @g, i32 %x, i32 N",
        "getelementptr %other, ptr @g, i32 %x, i32 N",
        "call i32 @f(i32 %x, i32 noundef N) nounwind",
        "add <2 x i32> %v, splat (i32 N)",
        "extractvalue %pair %p, N",
        "insertvalue %pair %p, i32 %x, N",
        "icmp eq ptr %q, getelementptr (i32, ptr @g, i32 1N)",
        'bitcast target("t", i32, N) poison to target("t", i32, N)',
    ]
    body = "\n".join(line.replace("N", n) for n in "010" for line in lines)
    text = f"""target triple = "spir64"
%pair = type {{ i32, i32 }}
%other = type {{ i8, i64 }}
@g = global %pair zeroinitializer
declare i32 @f(i32, i32)
define i32 @k(i32 %x, float %y, <2 x i32> %v, %pair %p, ptr %q) {{
{body}
ret i32 7
}}"""
    printed = printer.module_text(translate.parse(sources.load(text)))
    assert normal(printed) == normal(text.replace(" noundef", "").replace(" nounwind", ""))
