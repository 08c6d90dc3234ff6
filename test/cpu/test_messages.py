"""A kernel's error says where to look, with or without the checker."""

import re

import numpy as np
import pytest
from cpu import build

from spv2llvm import KernelError

HEAD = "#version 460\nlayout(local_size_x = 64) in;\nlayout(binding = 0) buffer Y { int y[]; };\n"


def error_of(kernel, *arguments, **options):
    with pytest.raises(KernelError) as caught:
        kernel(*arguments, **options)
    return caught.value


def shader_error(body, **options):
    bindings = {"y": np.zeros(100, np.int32)}
    return error_of(build.shader(HEAD + body, "-g"), bindings=bindings, groups=2, **options)


def test_the_line_its_calls_the_ids_and_the_index():
    error = shader_error(
        "void put(uint at) { y[at] = 1; }\n"
        "void outer() { put(gl_GlobalInvocationID.x); }\n"
        "void main() { outer(); }\n"
    )
    assert (error.kind, error.lines) == ("bounds", (4,))
    assert str(error).split("\n    ")[1:] == [
        "at stdin:4: void put(uint at) { y[at] = 1; }",
        "called from stdin:5: void outer() { put(gl_GlobalInvocationID.x); }",
        "called from stdin:6: void main() { outer(); }",
        "in elements of 4 bytes, that is index 100 of 100",
        "invocation (100, 0, 0) has the local id (36, 0, 0) in work-group (1, 0, 0)",
    ]


@pytest.mark.parametrize("make", [build.cl, build.ir])
def test_calls_that_the_compiler_has_inlined(make):
    source = """static void put(global int *y, int at) { y[at] = 1; }
        kernel void k(global int *y, int at) { put(y, at); }"""
    error = error_of(make(source, "-g", "-O2"), np.zeros(1, np.int32), 1, global_size=1)
    assert error.lines == (1,)
    assert re.search(r"called from \S+:2", str(error))


def test_text_that_is_embedded_in_ir():
    source = "kernel void k(global int *y) { y[9] = 1; }"
    kernel = build.ir(source, "-g", "-gdwarf-5", "-gembed-source")
    assert source in str(error_of(kernel, np.zeros(1, np.int32), global_size=1))


@pytest.mark.linux
def test_text_from_the_disk_is_escaped(tmp_path):
    path = tmp_path / "k.cl"
    path.write_text("\nkernel void k(global int *y) { y[9] = 1; } // \x1b[2J\n")
    kernel = build.cl(f'#include "{path}"', "-g")
    message = str(error_of(kernel, np.zeros(1, np.int32), global_size=1))
    assert f"at {path}:2: kernel void k(global int *y) {{ y[9] = 1; }} // \\x1b[2J" in message


def test_a_timeout_has_the_line_of_its_loop():
    error = shader_error("void main() {\nwhile (atomicOr(y[0], 0) == 0) {}\n}", timeout=0.02)
    assert (error.kind, error.lines) == ("timeout", (5,))


@pytest.mark.parametrize(("count", "lines"), [(3, [(5,), (6,)]), (32, [(5, 6)])])
def test_a_divergent_barrier_has_its_lines(count, lines, monkeypatch):
    monkeypatch.setenv("SPV2LLVM_TIER", "quick")  # whose vectors have at most 16 lanes
    body = f"if (gl_LocalInvocationID.x < {count}) {{ y[0] = 1; barrier(); }}\n"
    body += "else { y[1] = 2; barrier(); }"
    error = shader_error(f"void main() {{\n{body}\n}}")
    assert error.kind == "barrier"
    assert error.lines in lines


def test_each_debug_record_has_a_line_of_its_own(capsys):
    source = """#version 460
        #extension GL_EXT_debug_printf : require
        layout(local_size_x = 2) in;
        void main() { debugPrintfEXT("a %u", gl_LocalInvocationID.x); debugPrintfEXT("b\\n"); }"""
    build.shader(source)(groups=1)
    assert capsys.readouterr().out == "a 0\nb\na 1\nb\n"
