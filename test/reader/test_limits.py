"""Input at each limit is taken, and input past it is refused before the work starts."""

import re
import struct

import numpy as np
import pytest
import toolchain
from reader.modules import module

import spv2llvm
from spv2llvm import LaunchError, UnsupportedError, limits


def past(limit, error=UnsupportedError):
    return pytest.raises(error, match=rf"\b{limit}\b")


def nested(first, step, depth):
    """Declares %t0 and each %t<n> up to the depth. `{inner}` is the number before `{n}`."""
    return "\n".join([first, *(step.format(n=n, inner=n - 1) for n in range(1, depth + 1))])


def takes(type, declarations):
    return spv2llvm.to_llvm(module("", declarations, parameters=[("%x", type)]))


def test_id_bound():
    binary = toolchain.assemble(module())

    def translate(bound):
        return spv2llvm.to_llvm(binary[:12] + struct.pack("<I", bound) + binary[16:])

    assert translate(limits.ID_BOUND).get_global("main").blocks
    with past(limits.ID_BOUND):
        translate(limits.ID_BOUND + 1)


def test_nesting_of_spirv_types():
    declarations = nested("%t0 = OpTypeFloat 32", "%t{n} = OpTypeStruct %t{inner}", limits.NESTING)
    deepest = takes(f"%t{limits.NESTING - 2}", declarations.rpartition("\n")[0])
    assert str(deepest).count("{ ") == limits.NESTING - 2
    with past(limits.NESTING):
        takes("%i32", declarations)


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 3000])
def test_nesting_of_llvm_types(depth):
    with pytest.raises(UnsupportedError, match="nested"):
        spv2llvm.to_llvm(f"@g = external global {'[1 x ' * depth}i8{']' * depth}")


def test_control_flow_has_no_limit_on_depth():
    steps = "OpBranchConditional %yes %in{n} %out{n}\n%in{n} = OpLabel"
    ends = "".join(f"\nOpBranch %out{n}\n%out{n} = OpLabel" for n in range(2000, 0, -1))
    translated = spv2llvm.to_llvm(
        module(nested("", steps, 2000) + ends, "%yes = OpConstantTrue %bool")
    )
    assert len(translated.get_global("main").blocks) == 4001


def test_the_size_of_a_type():
    def variable(length):
        declarations = f"%n = OpConstant %i64 {length}\n%t = OpTypeArray %i8 %n\n"
        declarations += "%p = OpTypePointer CrossWorkgroup %t\n%v = OpVariable %p CrossWorkgroup"
        return str(spv2llvm.to_llvm(module("", declarations)))

    assert f"[{limits.TYPE_BYTES} x i8] zeroinitializer" in variable(limits.TYPE_BYTES)
    with past(limits.TYPE_BYTES):
        variable(limits.TYPE_BYTES + 1)


def test_a_type_that_doubles_at_each_level():
    with past(limits.TYPE_TEXT):
        takes("%t60", nested("%t0 = OpTypeStruct", "%t{n} = OpTypeStruct %t{inner} %t{inner}", 60))


def test_a_constant_that_doubles_at_each_level():
    first = "%t0 = OpTypeInt 32 0\n%c0 = OpConstant %t0 2"
    step = "%t{n} = OpTypeArray %t{inner} %c0\n"
    step += "%c{n} = OpConstantComposite %t{n} %c{inner} %c{inner}"
    with past(limits.CONSTANT_ELEMENTS):
        takes("%i32", nested(first, step, 30))


@pytest.mark.parametrize(("rows", "columns"), [(1, limits.VALUE_ELEMENTS + 1), (4096, 4096)])
def test_a_load_that_has_to_be_taken_apart(rows, columns):
    declarations = f"""
        %rows = OpConstant %i32 {rows}
        %columns = OpConstant %i32 {columns}
        %row = OpTypeArray %f32 %columns
        %all = OpTypeArray %row %rows
        %p = OpTypePointer CrossWorkgroup %all
    """
    spaced = "OpDecorate %row ArrayStride 16"
    with past(limits.VALUE_ELEMENTS):
        spv2llvm.to_llvm(module("%x = OpLoad %all %at", declarations, spaced, [("%at", "%p")]))


@pytest.mark.parametrize(
    ("limit", "ours", "theirs"),
    [(limits.INTEGER_BITS, "Int {} 0", "i{}"), (limits.VECTOR_LANES, "Vector %i8 {}", "<{} x i8>")],
)
def test_widths(limit, ours, theirs):
    assert theirs.format(limit) in str(takes("%t", "%t = OpType" + ours.format(limit)))
    with past(limit):
        takes("%t", "%t = OpType" + ours.format(limit + 1))
    with past(limit):
        spv2llvm.to_llvm("@g = external global " + theirs.format(limit + 1))


def test_calls_that_double_at_each_level():
    def function(name, body):
        head = f"%{name} = OpFunction %void None %signature\n%in_{name} = OpLabel"
        return f"{head}\n{body}\nOpReturn\nOpFunctionEnd"

    calls = "%a{n} = OpFunctionCall %void %f{inner}\n%b{n} = OpFunctionCall %void %f{inner}"
    first = function("f0", "OpControlBarrier %two %two %two")
    text = module("%x = OpFunctionCall %void %f30", "%two = OpConstant %i32 2")
    with past(limits.INLINED_INSTRUCTIONS):
        spv2llvm.jit(text + "\n" + nested(first, function("f{n}", calls), 30))(global_size=(1,))


def test_the_size_of_a_work_group():
    kernel = spv2llvm.jit(toolchain.opencl("kernel void k(global int *n) { atomic_inc(n); }"))
    count, most = np.zeros(1, "i4"), limits.GROUP_SIZE
    kernel(count, global_size=(most,), local_size=(most,))
    assert count == most
    with past(most, LaunchError):
        kernel(count, global_size=(most + 1,), local_size=(most + 1,))


def test_local_memory():
    source = "kernel void k(local int *x, global int *y) { x[*y] = 1; barrier(1); *y = *x; }"
    kernel, too_much = spv2llvm.jit(toolchain.opencl(source)), limits.SCRATCH_BYTES + 1
    with past(limits.SCRATCH_BYTES, LaunchError):
        kernel(spv2llvm.LocalMemory(too_much), np.zeros(1, "i4"), global_size=(1,))


def test_the_page_lists_every_limit():
    page = (toolchain.ROOT / "docs/limits.md").read_text()
    listed = re.findall(r"^\| `([A-Z_]+)` \| ([\d,]+) \|", page, re.MULTILINE)
    assert {name: int(value.replace(",", "")) for name, value in listed} == {
        name: value for name, value in vars(limits).items() if name.isupper()
    }
