"""Runs the same LLVM IR twice: written as SPIR-V on the JIT, and compiled by LLVM for this CPU.

The IR defines `@row(PTR %in, PTR %out)`, which is called for each row of two byte arrays.
"""

import ctypes
import itertools
import re

import numpy as np
import toolchain
from llvmlite import binding

import spv2llvm

FLAVOURS = ("kernel", "shader")
SLOT = 64  # bytes for each operand and each result
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}

KERNEL = 'target triple = "spir64-unknown-unknown"\n'
SHADER = 'target triple = "spirv-unknown-vulkan"\n'
CALL = """
  %from = mul i32 %id, IN_BYTES
  %to = mul i32 %id, OUT_BYTES
  %in = getelementptr i8, PTR INPUT, i32 %from
  %out = getelementptr i8, PTR OUTPUT, i32 %to
  call void @row(PTR %in, PTR %out)
  ret void
}
"""
ENTRIES = {
    "native": "define void @main(ptr %input, ptr %output, i32 %id) {" + CALL,
    "kernel": KERNEL
    + """
declare i64 @_Z13get_global_idj(i32)
define spir_kernel void @main(PTR %input, PTR %output) {
  %long = call i64 @_Z13get_global_idj(i32 0)
  %id = trunc i64 %long to i32"""
    + CALL,
    "shader": SHADER
    + """
@input = external addrspace(11) global { [0 x i32] }, !spirv.Type !0, !spirv.Decorations !{!2, !3}
@output = external addrspace(11) global { [0 x i32] }, !spirv.Type !0, !spirv.Decorations !{!2, !4}
@id = external addrspace(7) constant <3 x i32>, !spirv.Decorations !{!{i32 11, i32 28}}
!spirv.EntryPoint = !{!5}
!spirv.ExecutionMode = !{!6}
!0 = !{!"TypeStruct", !1, !{!"Decorate", i32 2}, !{!"MemberDecorate", i32 0, i32 35, i32 0}}
!1 = !{!"TypeRuntimeArray", !{!"TypeInt", i32 32, i32 0}, !{!"Decorate", i32 6, i32 4}}
!2 = !{i32 34, i32 0}
!3 = !{i32 33, i32 0}
!4 = !{i32 33, i32 1}
!5 = !{i32 5, ptr @main, !"main", !{ptr addrspace(7) @id}}
!6 = !{ptr @main, i32 17, i32 1, i32 1, i32 1}
define void @main() {
  %id = load i32, ptr addrspace(7) @id"""
    + CALL,
}
POINTERS = {"native": "ptr", "kernel": "ptr addrspace(1)", "shader": "ptr addrspace(11)"}


def module(ir, flavour, in_bytes=SLOT, out_bytes=SLOT):
    sign = "@" if flavour == "shader" else "%"
    text = ENTRIES[flavour] + ir
    words = {"PTR": POINTERS[flavour], "IN_BYTES": in_bytes, "OUT_BYTES": out_bytes}
    words |= {"INPUT": sign + "input", "OUTPUT": sign + "output"}
    text = re.sub(rf"\b({'|'.join(words)})\b", lambda word: str(words[word[0]]), text)
    return re.sub(r" addrspace\(\d+\)", "", text) if flavour == "native" else text


def write(text, **limits):
    """Validated SPIR-V, for the module's own API."""
    env = "vulkan1.3" if "vulkan" in text else "spv1.6"
    return toolchain.validate(spv2llvm.to_spirv(text, **limits), env)


def listing(text, **limits):
    return toolchain.disassemble(write(text, **limits))


def optimised(text):
    binding.initialize_all_targets()
    target = binding.Target.from_triple("spirv64-unknown-unknown")
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    passes = binding.create_pass_builder(target.create_target_machine(codemodel="default"), tuning)
    module = binding.parse_assembly(text)
    passes.getModulePassManager().run(module, passes)
    return str(module)


def _arrays(rows, out_bytes):
    rows = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1)
    return rows.copy(), np.full((len(rows), out_bytes), 0xA5, np.uint8)


def native(ir, rows, out_bytes=SLOT):
    rows, out = _arrays(rows, out_bytes)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(opt=0)
    parsed = binding.parse_assembly(module(ir, "native", rows.shape[1], out_bytes))
    parsed.verify()
    with binding.create_mcjit_compiler(parsed, machine) as engine:
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32)
        main = signature(engine.get_function_address("main"))
        for row in range(len(rows)):
            main(rows.ctypes.data, out.ctypes.data, row)
    return out


def written(ir, rows, out_bytes=SLOT, flavour="kernel", **limits):
    rows, out = _arrays(rows, out_bytes)
    binary = write(module(ir, flavour, rows.shape[1], out_bytes), **limits)
    kernel = spv2llvm.jit(binary, threads=1, subgroup_size=4)
    if flavour == "shader":
        kernel(bindings={(0, 0): rows, (0, 1): out}, groups=(len(rows), 1, 1))
    else:
        kernel(rows, out, global_size=(len(rows),))
    return out


def agree(ir, rows, out_bytes=SLOT, flavour="kernel", **limits):
    """Every byte of the output must be the same, also those that are not written."""
    expected = native(ir, rows, out_bytes)
    assert (expected != 0xA5).any()
    np.testing.assert_array_equal(written(ir, rows, out_bytes, flavour, **limits), expected)


def random_rows(count=16, size=SLOT):
    return np.random.default_rng(1).integers(0, 256, (count, size), np.uint8)


def integer_rows(width):
    """Three operands a row: each pair of edge values, and random ones of every length."""
    top, rng = 1 << width - 1, np.random.default_rng(width)
    edges = sorted({each % (2 * top) for each in (0, 1, 2, -1, -2, top, top - 1, top + 1, width)})

    def anything():
        return int.from_bytes(rng.bytes(SLOT), "little") % (2 * top) >> int(rng.integers(width))

    rows = [(x, y, anything()) for x, y in itertools.product(edges, edges)]
    rows += [(anything(), anything(), z) for z in edges]
    rows += [(anything() ^ top, anything(), anything()) for _ in range(16)]
    data = b"".join(each.to_bytes(SLOT, "little") for row in rows for each in row)
    return np.frombuffer(data, np.uint8).reshape(len(rows), -1)


def float_rows(dtype, values):
    rows = np.zeros((len(values) ** 2, 3, SLOT // np.dtype(dtype).itemsize), dtype)
    rows[:, :2, 0] = list(itertools.product(values, values))
    return rows


def program(type, cases):
    """Each case is lines that make `%r` from `%x`, `%y` and `%z`; `T` is the operands' type.

    It is a function of its own, and begins with the type of `%r` and a colon.
    """
    functions, calls = [], []
    for at, case in enumerate(cases):
        result, _, body = re.sub(r"\bT\b", type, case).partition(":")
        functions.append(
            f"define internal {result} @case{at}({type} %x, {type} %y, {type} %z) {{\n"
            f"{body.replace(';', chr(10))}\nret {result} %r\n}}"
        )
        calls.append(f"%r{at} = call {result} @case{at}({type} %v0, {type} %v1, {type} %v2)")
        stored = f"{result} %r{at}"
        if result[0] == "i":  # the spare bits of a stored integer are not specified
            wide = f"i{int(result[1:]) // 32 * 32 + 32}"
            calls.append(f"%w{at} = zext {stored} to {wide}")
            stored = f"{wide} %w{at}"
        calls.append(f"%p{at} = getelementptr i8, PTR %out, i32 {SLOT * at}")
        calls.append(f"store {stored}, PTR %p{at}, align 4")
    loads = [
        f"%a{at} = getelementptr i8, PTR %in, i32 {SLOT * at}\n"
        f"%v{at} = load {type}, PTR %a{at}, align 4"
        for at in range(3)
    ]
    head = "define internal void @row(PTR %in, PTR %out) {"
    return "\n".join([*functions, head, *loads, *calls, "ret void\n}"])


def cases_agree(type, cases, rows, flavour):
    """Any NaN stands for any other."""
    ir, size = program(type, cases), SLOT * len(cases)
    found, expected = written(ir, rows, size, flavour), native(ir, rows, size)
    for at, case in enumerate(cases):
        pair = [out[:, SLOT * at : SLOT * (at + 1)].copy() for out in (found, expected)]
        dtype = FLOATS.get(case.partition(":")[0].replace("T", type))
        for out in pair if dtype else ():
            out.view(dtype)[np.isnan(out.view(dtype))] = np.nan
        np.testing.assert_array_equal(*pair, err_msg=case)
