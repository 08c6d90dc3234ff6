"""The command through links named llvm-spirv, beside the real program and under clang."""

import os
import subprocess
import sys

import numpy as np
import pytest
import toolchain

import spv2llvm

KERNEL = (
    "kernel void k(global float *x, float a) { size_t i = get_global_id(0); x[i] += x[i] * a; }"
)
HEAD = 'target triple = "spir64-unknown-unknown"\n'


@pytest.fixture
def link(tmp_path, monkeypatch):
    """Runs a link in a folder that holds the kernel as in.bc, and the real program's real.spv."""
    program = tmp_path / "program"
    start = f"import sys\nsys.path.insert(0, {str(toolchain.ROOT)!r})\n"
    program.write_text(f"#!{sys.executable}\n{start}from spv2llvm.cli import run\nrun()\n")
    program.chmod(0o755)
    (tmp_path / "links").mkdir()
    for name in ("llvm-spirv", "llvm-spirv-18", "llvm-spirv-19"):
        (tmp_path / "links" / name).symlink_to(program)
    (tmp_path / "in.bc").write_bytes(toolchain.bitcode(KERNEL))
    (tmp_path / "real.spv").write_bytes(toolchain.opencl(KERNEL))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join(toolchain.FOLDERS))

    def run(words, stdin=b"", status=0, name="llvm-spirv-19"):
        command = [tmp_path / "links" / name, *words.split()]
        data = stdin.encode() if isinstance(stdin, str) else stdin
        done = subprocess.run(command, input=data, capture_output=True, check=False)
        assert done.returncode == status, done.stderr.decode()
        return done.stderr.decode() if status else done.stdout

    return run


def old_text(bitcode):
    return toolchain.tool("llvm-dis-19", stdin=bitcode).decode()


def doubles(module):
    x = np.arange(4, dtype=np.float32)
    spv2llvm.jit(module)(x, 1, global_size=4)
    return x.tolist() == [0, 2, 4, 6]


def test_outputs_are_named_as_llvm_spirv_names_them(link, tmp_path):
    link("in.bc")
    link("-to-text in.spv")
    link("-r real.spv")
    assert (tmp_path / "in.spt").read_text().startswith("119734787")
    assert "@_Z13get_global_idj" in old_text((tmp_path / "real.bc").read_bytes())
    assert doubles(toolchain.validate((tmp_path / "in.spv").read_bytes()))


def test_the_output_may_be_the_input_and_its_name_means_nothing(link, tmp_path):
    link("in.bc -o in.bc")
    toolchain.validate((tmp_path / "in.bc").read_bytes())
    assert "needs -r" in link("in.bc", status=1)


def test_under_clang(link, tmp_path):
    flags = "--target=spirv64", "-Blinks", "-x", "cl", "-c", "-", "-o", "k.o"
    toolchain.tool("clang-19", *flags, stdin=KERNEL.encode())
    written = (tmp_path / "k.o").read_bytes()
    assert written[8:12] == bytes(4)  # the generator, which the real program sets
    assert doubles(written)


def test_no_extension_unless_it_is_asked_for(link):
    source = HEAD + "define linkonce_odr spir_func void @f() { ret void }"
    assert b"SPV_" not in link("", source)
    written = link("-spirv-ext=-all,+SPV_KHR_linkonce_odr", source)
    assert b"SPV_KHR_linkonce_odr" in written
    assert "linkonce_odr" in old_text(link("-r", written))
    assert "SPV_KHR_linkonce_odr" in link("-r --spirv-ext=-all", written, status=1)


def test_built_ins_and_spec_constants_are_read_as_llvm_spirv_reads_them(link):
    wanted = "@_Z33__spirv_BuiltInGlobalInvocationIdi(i32 0)"
    words = "-r --spirv-target-env=SPV-IR real.spv -o -"
    assert wanted in old_text(toolchain.tool("llvm-spirv-19", *words.split()))
    assert wanted in old_text(link(words)) and doubles(link(words))
    assert wanted not in old_text(link(words + " --spirv-builtin-format=global"))
    constant = HEAD + (
        "declare i32 @_Z20__spirv_SpecConstantii(i32, i32)\n"
        "define i32 @f() { %c = call i32 @_Z20__spirv_SpecConstantii(i32 1, i32 42)\nret i32 %c }"
    )
    assert "ret i32 42" in old_text(link("-r", link("", constant)))


def test_a_non_semantic_set_brings_its_extension(link):
    flag, source = (
        "--spirv-debug-info-version=nonsemantic-shader-100",
        toolchain.bitcode(KERNEL, "-g"),
    )
    assert b"NonSemantic.Shader.DebugInfo.100" in link(flag, source)
    assert "SPV_KHR_non_semantic_info" in link(flag + " --spirv-ext=-all", source, status=1)


def test_contraction(link):
    def written(flags, source=KERNEL):
        return toolchain.disassemble(link(flags, toolchain.bitcode(source)))

    strict = "#pragma OPENCL FP_CONTRACT OFF\n" + KERNEL
    assert "ContractionOff" in written("", strict)
    assert "ContractionOff" not in written("--spirv-fp-contract=fast", strict)
    assert " mad " in written("--spirv-lower-const-expr=true")
    assert " mad " not in written("--spirv-replace-fmuladd-with-ocl-mad=false")
    off = written("--spirv-fp-contract=off")
    assert "ContractionOff" in off and " mad " not in off


def test_unknown_intrinsics_become_imports_where_that_is_allowed(link):
    source = HEAD + (
        "declare i32 @llvm.genx.lane(i32)\n"
        "define i32 @f(i32 %n) { %r = call i32 @llvm.genx.lane(i32 %n)\nret i32 %r }"
    )
    assert "llvm.genx.lane" in link("-spirv-allow-unknown-intrinsics=llvm.amd", source, status=1)
    for flag in (
        "-spirv-allow-unknown-intrinsics=llvm.genx.",
        "--spirv-allow-unknown-intrinsics -",
    ):
        text = toolchain.disassemble(toolchain.validate(link(flag, source)))
        assert '"llvm.genx.lane" Import' in text


def test_aux_data_goes_both_ways_with_the_real_program(link, tmp_path):
    source = HEAD + 'define spir_kernel void @k() cold "a, b"="c" !note !{!"t", i32 7} { ret void }'
    flags = "--spirv-ext=+SPV_KHR_non_semantic_info --spirv-preserve-auxdata"
    bitcode = toolchain.tool("llvm-as-19", stdin=source.encode())

    def real(words, stdin):
        (tmp_path / "input").write_bytes(stdin)
        return toolchain.tool("llvm-spirv-19", *words.split(), "input", "-o", "-")

    toolchain.validate(link(flags, bitcode))
    for writer, reader in ((link, link), (link, real), (real, link)):
        text = old_text(reader("-r " + flags, writer(flags, bitcode)))
        for wanted in (" cold ", '"a, b"="c"', " !note ", '!{!"t", i32 7}'):
            assert wanted in text
    variable = HEAD + '@g = addrspace(1) global i32 0 "size"="4"'  # which llvm-spirv 19 lacks
    assert '"size"="4"' in old_text(link("-r " + flags, link(flags, variable)))


def test_what_cannot_be_done_is_said(link):
    assert "--spirv-mem2reg" in link("in.bc --spirv-mem2reg", status=2)
    assert "llvm-as-18" in link("-r real.spv", status=1, name="llvm-spirv-18")


def test_an_edited_module_is_still_written_for_its_version():
    source = HEAD + "define i1 @f(i32 %n) { %r = icmp samesign ult i32 %n, 4\nret i1 %r }"
    module = spv2llvm.to_llvm(source, llvm_version=19)
    toolchain.tool("llvm-as-19", stdin=str(module).encode())
    module.functions[0].attributes.add("cold")
    assert "cold" in old_text(toolchain.tool("llvm-as-19", stdin=str(module).encode()))
