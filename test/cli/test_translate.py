import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import toolchain

import spv2llvm
from spv2llvm import workers

FORMS = ("spv", "spvasm", "spt", "ll", "bc")
PROGRAM = [sys.executable, "-m", "spv2llvm"]
SPECIALISED = """layout(constant_id = 0) const int N = 1; layout(constant_id = 5) const float F = 1;
layout(binding = 0) buffer B { float x[]; }; void main() { x[0] = F * N; }"""


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMS, repeat=2)))
def test_every_form_becomes_every_other(command, first, second):
    command(f"saxpy.spvasm -o a.{first}")
    command(f"a.{first} -o b.{second}")
    toolchain.validate(spv2llvm.to_spirv(Path(f"b.{second}")))
    assert spv2llvm.sources.load(Path(f"b.{second}")).form == second


def test_without_an_output_the_other_language_is_printed(command):
    text = command("saxpy.spvasm").out
    assert "define spir_kernel void @saxpy" in text
    Path("a.ll").write_text(text)
    toolchain.validate(toolchain.assemble(command("a.ll").out))


def test_pipes(command):
    data = Path("blur.spvasm").read_bytes()
    for words in (["-"], ["-", "-o", "-"]):
        data = subprocess.run([*PROGRAM, *words], input=data, capture_output=True).stdout
    toolchain.validate(data, "vulkan1.3")


@pytest.mark.linux
def test_binary_is_not_written_to_a_terminal(command):
    ours, theirs = os.openpty()
    words = [*PROGRAM, "saxpy.spvasm", "-to-binary"]
    done = subprocess.run(words, stdout=theirs, stderr=subprocess.PIPE, text=True)
    os.close(ours), os.close(theirs)
    assert done.returncode == 2
    assert "terminal" in done.stderr


@pytest.mark.linux
@pytest.mark.parametrize("dashes", ["-", "--"])
def test_flags_of_llvm_spirv(command, dashes):
    command(f"saxpy.spvasm {dashes}to-binary -o a")
    command(f"a {dashes}to-text -o b")
    toolchain.validate(toolchain.tool("llvm-spirv-19", "-to-binary", "b", "-o", "-"))
    command(f"{dashes}r a -o c")
    assert "does not say what to write" in command("c -o x.o", status=2).err
    command(f"c {dashes}spirv-text -o d")
    command(f"c {dashes}spirv-tools-dis {dashes}spirv-max-version=1.0 -o e")
    assert read("d").startswith(b"119734787 ")
    assert b"; Version: 1.0" in read("e")
    assert "@_Z13get_global_idj" in command(f"a {dashes}spirv-target-env=CL1.2").out


def read(name):
    return Path(name).read_bytes()


def test_extensions_can_be_forbidden(command):
    Path("a.ll").write_text(
        'target triple = "spir64"\n'
        "define spir_kernel void @k(ptr addrspace(1) %p) {\n"
        "  atomicrmw fadd ptr addrspace(1) %p, float 1.0 monotonic\n  ret void\n}"
    )
    name = "SPV_EXT_shader_atomic_float_add"
    assert name in command(f"a.ll --spirv-ext=-all,+{name}").out
    without = command(f"a.ll --spirv-ext=+all,-{name}").out
    assert name not in without
    assert "OpAtomicCompareExchange" in without


@pytest.mark.parametrize("values", ["0:i32:3 5:f32:0.5", "N=3,F=0.5", "0=3 5:f32:0x3f000000"])
def test_spec_constants(command, values):
    Path("a.spv").write_bytes(toolchain.glsl(SPECIALISED))
    command("a.spv -o a.ll --spec-const", values)
    x = np.zeros(1, np.float32)
    spv2llvm.jit(Path("a.ll"))(bindings={(0, 0): x}, groups=1)
    assert x[0] == 1.5


def test_spec_constants_are_listed(command):
    Path("a.spv").write_bytes(toolchain.glsl(SPECIALISED))
    assert (
        "Spec const id = 5, size in bytes = 4, type = f32" in command("a.spv -spec-const-info").out
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\x03\x02\x23\x07\0\0\1", "bad:"),
        (b"BC\xc0\xde\x35\x14\0\0", "bad:"),
        (b"define void @f( {", "line 1"),
        (b"#version 450\nvoid main() {}", "name it .comp"),
        (b"kernel void k() {}", "name it .cl"),
        (b"[numthreads(1, 1, 1)] void main() {}", "name it .hlsl"),
        (b"\x1b[2J\xff", "neither"),
    ],
)
def test_bad_input_gets_one_line_and_the_output_stays(command, content, message):
    Path("bad").write_bytes(content)
    Path("out.spv").write_text("before")
    names = sorted(os.listdir())
    (line,) = command("bad -o out.spv", status=1).err.splitlines()
    assert message in line
    assert line.isprintable()
    assert (read("out.spv"), sorted(os.listdir())) == (b"before", names)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "saxpy.spvasm --unknown",
        "saxpy.spvasm -o saxpy.spvasm",
        "saxpy.spvasm blur.spvasm",
        "saxpy.spvasm blur.spvasm -o out.ll",
        "saxpy.spvasm -r -o out.spv",
        "saxpy.spvasm --spirv-max-version=2.0",
        "saxpy.spvasm --spec-const 3",
        "saxpy.spvasm -j 0",
        ". -o . --to spvasm",
    ],
)
def test_wrong_usage(command, words):
    assert "error:" in command(words, status=2).err
    assert len(os.listdir()) == 2


def test_missing_files_are_named(command):
    assert "absent.spv: No such file" in command("absent.spv", status=1).err
    assert "absent/a.ll: No such file" in command("saxpy.spvasm -o absent/a.ll", status=1).err


@pytest.mark.linux
def test_an_output_keeps_its_link_and_its_mode(command):
    Path("real.ll").touch(0o600)
    Path("link.ll").symlink_to("real.ll")
    command("saxpy.spvasm -o link.ll")
    command(f"saxpy.spvasm -o {os.devnull}")
    assert b"@saxpy" in read("real.ll")
    assert Path("real.ll").stat().st_mode & 0o777 == 0o600


def test_files_as_editors_save_them(command):
    Path("шейдер é.txt").write_bytes(b"\xef\xbb\xbf" + read("blur.spvasm").replace(b"\n", b"\r\n"))
    assert command("", "шейдер é.txt").out == command("blur.spvasm").out


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_one_bad_file_stops_no_other(command, jobs):
    Path("in/deep").mkdir(parents=True)
    command("saxpy.spvasm -o in/deep/a.bc")
    Path("in/bad.spv").write_text("?")
    Path("in/notes.txt").write_text("?")
    done = subprocess.run(
        [*PROGRAM, "in", "blur.spvasm", "-o", "out/", "-j", jobs], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert str(Path("in/bad.spv")) in done.stderr
    assert done.stderr.endswith("1 of 3 files failed\n")
    assert sorted(Path("out").rglob("*.*")) == [Path("out/blur.ll"), Path("out/deep/a.spv")]
    toolchain.validate(read("out/deep/a.spv"))


@pytest.mark.linux
def test_the_standard_streams_may_be_closed(command):
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *PROGRAM, ".", "-o", "out/"], check=True)
    assert "@saxpy" in Path("out/saxpy.ll").read_text()


def test_the_jobs_of_a_process_that_dies_are_done_again():
    first, seen = os.getpid(), []

    def square(number):
        if os.getpid() != first:
            os._exit(1)
        return number * number

    assert workers.each_result(square, range(5000), 3, seen.append) == [n * n for n in range(5000)]
    assert seen == sorted(seen)
    assert seen[-1] == 5000


@pytest.mark.linux
def test_a_batch_shows_progress_on_a_terminal(command):
    ours, theirs = os.openpty()
    subprocess.run([*PROGRAM, ".", "-o", "out/"], stderr=theirs, check=True)
    assert b"] 2/2" in os.read(ours, 4096)
    os.close(ours), os.close(theirs)


def test_clashing_outputs_are_refused_before_any_is_written(command):
    command("saxpy.spvasm -o saxpy.spv")
    assert "would both be written" in command(". -o out/", status=2).err
    assert not Path("out").exists()


def test_version_and_help(command):
    assert command("--version").out == f"spv2llvm {spv2llvm.__version__}\n"
    assert "examples:" in command("--help").out
    assert "values:" in command("run --help").out
