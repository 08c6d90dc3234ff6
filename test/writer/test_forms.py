"""Each of the writer's forms is printed as IR that `opt` reads back, and has a verifier."""

from argparse import Namespace

import pytest
import toolchain
from writer_harness import KERNEL, SHADER, module, optimised

import spv2llvm
from spv2llvm import sources
from spv2llvm.ir.native import verifier
from spv2llvm.writer import opt, text
from spv2llvm.writer.pipeline import load
from spv2llvm.writer.target import Target
from spv2llvm.writer.units import Unit

ROW = """define internal void @row(PTR %in, PTR %out) {
  call void @llvm.memcpy(PTR %out, PTR %in, i32 8, i1 true)
  %pair = cmpxchg PTR %out, i32 1, i32 2 syncscope("workgroup") acq_rel acquire
  %done = extractvalue { i32, i1 } %pair, 1
  br i1 %done, label %then, label %end
then:
  store i24 7, PTR %out
  br label %end
end:
  ret void
}"""
GLSL = """#extension GL_EXT_buffer_reference : require
layout(buffer_reference) coherent buffer R { int v[]; };
layout(binding = 0) buffer B { R r; int n; } b[4];
void main() {
    for (int i = 0; i < 4; i++) if (i == b[0].r.v[i]) { b[i].n = 1; break; }
}"""


def after(source, *passes):
    return opt.run(sources.load(source), passes, (), Namespace(spirv_ext=None))


def printed_again(source):
    program, _ = load(verifier.canonical(source), Target())
    form, units = text.form_of(program.module), []
    for function in program.parser.bodies:
        program.parser.body(function)
        units.append(Unit(program, function))
        text.restore(units[-1])
        form.verify(units[-1])
    return text.printed(program, units, form)


@pytest.mark.parametrize(
    ("source", "passes", "spelled"),
    [
        (lambda: module(ROW, "kernel"), "legalise", ["copy", "exchange"]),
        (lambda: module(ROW, "shader"), "inline-pointers access-chains", ["chain", "exchange"]),
        (lambda: module(ROW, "shader"), "inline-pointers structurise", ["construct"]),
        (
            lambda: optimised(str(spv2llvm.to_llvm(toolchain.glsl(GLSL)))),
            "split-i64",
            ["first_member", "address_cast", "in_iteration"],
        ),
    ],
)
def test_printing_what_was_parsed_changes_nothing(source, passes, spelled):
    first = after(source(), *passes.split())
    assert all(f"spv2llvm.{name}" in first for name in spelled)
    before, again = (verifier.canonical(each) for each in (first, printed_again(first)))
    assert sorted(again.split("\n")) == sorted(before.split("\n"))


@pytest.mark.parametrize(
    ("form", "body", "problem"),
    [
        ("legal", "%y = trunc i32 %x to i24", "lacks one of its types"),
        ("legal", "%y = freeze i32 %x", "lacks this operation"),
        ("chains", "%p = alloca i32\nstore i32 %x, ptr %p", "not a chain"),
    ],
)
def test_text_that_is_not_in_its_stated_form_is_refused(form, body, problem):
    source = f"""{SHADER}define void @f(i32 %x) {{\n{body}\nret void\n}}
    !spv2llvm.form = !{{!0}}
    !0 = !{{!"{form}"}}"""
    with pytest.raises(spv2llvm.InvalidModuleError, match=problem):
        after(source, "structurise")


@pytest.mark.parametrize(
    ("passes", "problem"),
    [
        (["structurise"], "not for a kernel"),
        (["legalise", "extended-products"], "cannot run in this order"),
        (["legalise", "resolve-linkage"], "cannot run in this order"),
    ],
)
def test_passes_that_cannot_run(passes, problem):
    with pytest.raises(spv2llvm.UnsupportedError, match=problem):
        after(KERNEL, *passes)


def test_fields_that_do_not_fit_their_instruction():
    source = f"""{KERNEL}declare void @spv2llvm.copy(...)
    define void @f(ptr %p) {{
      call void (...) @spv2llvm.copy(ptr %p), !spv2llvm.fields !{{i32 1}}
      ret void
    }}"""
    with pytest.raises(spv2llvm.InvalidModuleError, match="does not describe this call"):
        after(source, "legalise")
