"""Calls of the C library give what the host's own gives, in the JIT and once they are written."""

import ctypes
import ctypes.util
import random

import numpy as np
import pytest
import toolchain

import spv2llvm
from spv2llvm.mapping.opencl.c_library import LIBM

HOST_LIBM, HOST_LIBC = (ctypes.CDLL(ctypes.util.find_library(name)) for name in "mc")
HEAD = 'target triple = "spir64-unknown-unknown"\n'
GLOBAL = "ptr addrspace(1)"


def kernels(text):
    written = toolchain.validate(spv2llvm.to_spirv(HEAD + text))
    assert "LinkageAttributes" not in toolchain.disassemble(written)
    return spv2llvm.jit(HEAD + text), spv2llvm.jit(written)


@pytest.mark.parametrize(("type", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_libm(type, dtype):
    real, lines, declarations, expected = np.ctypeslib.as_ctypes_type(dtype), [], [], []
    for name, (_, result, letters) in LIBM.items():
        if result.text != type:
            continue
        numbers = iter([1.75 if name.startswith("acosh") else 0.625, 2.5, -3.0])
        values = [next(numbers) if letter == "f" else 3 for letter in letters]
        spelled = {"f": type + " {}", "i": "i32 {}", "p": "ptr %own"}
        arguments = [spelled[letter].format(value) for letter, value in zip(letters, values)]
        declarations.append(f"declare {type} @{name}({', '.join(a.split()[0] for a in arguments)})")
        lines += [
            f"%{name} = call {type} @{name}({', '.join(arguments)})",
            f"%{name}.at = getelementptr {type}, {GLOBAL} %y, i64 {len(expected)}",
            f"store {type} %{name}, {GLOBAL} %{name}.at",
        ]
        makers = {"f": real, "i": ctypes.c_int, "p": lambda _: ctypes.byref(ctypes.c_double())}
        function = HOST_LIBM[name]
        function.restype = real
        expected.append(function(*(makers[k](value) for k, value in zip(letters, values))))
    start = f"define spir_kernel void @k({GLOBAL} %y) {{\n%own = alloca double"
    for kernel in kernels("\n".join([*declarations, start, *lines, "ret void\n}"])):
        kernel(y := np.zeros(len(expected), dtype), global_size=1)
        np.testing.assert_allclose(y, expected, rtol=64 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["memcmp", "bcmp", "strcmp", "strncmp"])
def test_comparisons(name):
    count = "" if name == "strcmp" else ", i64 %n"
    parameters, rng = f"{GLOBAL} %a, {GLOBAL} %b{count}", random.Random(name)
    text = f"""declare i32 @{name}({parameters})
        define spir_kernel void @k({GLOBAL} %y, {GLOBAL} %a, {GLOBAL} %b, i64 %n) {{
          %found = call i32 @{name}({parameters})
          store i32 %found, {GLOBAL} %y
          ret void
        }}"""
    for kernel in kernels(text):
        for _ in range(60):
            a, b = (bytes([*rng.choices([0, 7, 7, 7, 200], k=3), 0]) for _ in range(2))
            n, y = rng.randrange(5), np.zeros(1, np.int32)
            kernel(y, bytearray(a), bytearray(b), n, global_size=1)
            assert np.sign(y[0]) == np.sign(HOST_LIBC[name](a, b, ctypes.c_size_t(n)))


@pytest.mark.parametrize(("wanted", "count", "place"), [(0x100 + 99, 4, 2), (99, 2, -1), (0, 4, 3)])
def test_memchr(wanted, count, place):
    text = f"""declare {GLOBAL} @memchr({GLOBAL}, i32, i64)
        define spir_kernel void @k({GLOBAL} %y, {GLOBAL} %a) {{
          %found = call {GLOBAL} @memchr({GLOBAL} %a, i32 {wanted}, i64 {count})
          store {GLOBAL} %found, {GLOBAL} %y
          ret void
        }}"""
    for kernel in kernels(text):
        y, a = np.ones(8, np.uint8), np.uint8([*b"abc", 0])
        kernel(y, a, global_size=1)
        assert y.view(np.uint64)[0] == (a.ctypes.data + place if place >= 0 else 0)
