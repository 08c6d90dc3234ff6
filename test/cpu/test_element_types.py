"""An array must have the type that the module declares for it, or be raw memory."""

import array

import numpy as np
import pytest
from cpu.build import HALF, cl, ir, llvm, shader

from spv2llvm import LaunchError

NUMBERS = ["i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16", "?", ">f4", ">i4"]
RAW = ["u1", "i1", "V4", [("a", ">f8")]]


def accepted(call):
    """Those of the types that a launch takes, and that are not raw."""
    found = []
    for dtype in NUMBERS + RAW:
        try:
            call(np.zeros(64, dtype))
            found.append(dtype)
        except LaunchError as error:
            assert f"not of {np.dtype(dtype)}" in str(error)
    assert found[-len(RAW) :] == RAW
    return " ".join(found[: -len(RAW)])


@pytest.mark.parametrize("build", [cl, ir])
@pytest.mark.parametrize(
    "type, statement, wanted",
    [
        ("float", "p[i] += 1", "f4 c8"),
        ("double2", "p[i] += 1", "f8 c16"),
        ("uint4", "p[i] += 1", "i4 u4"),
        ("long", "p[i] += 1", "i8 u8"),
        ("half", "p[i] += 1", "f2"),
        ("uchar", "p[i] += 1", "?"),
        ("atomic_int", "atomic_fetch_add(p + i, 1)", "i4 u4"),
        ("real", "p[i] += 1", "f4 c8"),
        ("struct Pair", "p[i].y += 1", "f4 c8"),
        ("Mixed", "p[i].x += 1", "i2 u2 i4 u4 f4 c8"),
    ],
)
def test_a_kernels_pointer(build, type, statement, wanted):
    k = build(f"""{HALF} typedef float real; struct Pair {{ float x, y; }};
        typedef struct {{ short n; float x; }} Mixed;
        kernel void k(global {type} *p) {{ size_t i = get_global_id(0); {statement}; }}""")
    assert accepted(lambda given: k(given, global_size=1)) == wanted


def test_without_a_declared_type_only_the_byte_order_is_checked():
    native = " ".join(each for each in NUMBERS if ">" not in each)
    kernels = [
        llvm("store float 1.0, gptr %p", "ptr %p"),
        ir("kernel void k(global void *p) { *(global float *)p = 1; }"),
        cl("kernel void k(global float *p) { p[1] = 1; }"),  # which llvm-spirv calls a char*
    ]
    for k in kernels:
        assert accepted(lambda given, k=k: k(given, global_size=1)) == native


@pytest.mark.parametrize(
    "blocks, wanted",
    [
        ("buffer B { float x[]; };", "f4 c8"),
        ("uniform B { vec4 a; mat2 m; float x[1]; };", "f4 c8"),
        ("buffer B { uint n; float x[]; };", "i4 u4 f4 c8"),
        ("buffer B { double x[]; }; layout(binding = 0) buffer C { int c[]; };", "i4 u4 f8 c16"),
    ],
)
def test_a_shaders_block(blocks, wanted):
    k = shader(f"""layout(binding = 0) {blocks} layout(binding = 1) buffer Y {{ float y; }};
        void main() {{ y = float(x[0]); }}""")
    y = np.zeros(1, np.float32)
    assert accepted(lambda given: k(bindings={(0, 0): given, (0, 1): y}, groups=1)) == wanted


def test_arrays_of_buffers_push_constants_and_other_kinds_of_array():
    k = shader("""layout(binding = 0) buffer B { float x[]; } all[2];
        layout(push_constant) uniform P { float a, b; };
        void main() { all[1].x[0] = all[0].x[0] * a + b; }""")
    x, y, pushed = array.array("f", [3]), np.zeros(1, "f4"), np.float32([2, 1])
    k(bindings={(0, 0): [x, y]}, push_constants=pushed, groups=1)
    assert y[0] == 7
    with pytest.raises(LaunchError, match=r"element 0 of binding .* float32, not of float64"):
        k(bindings={(0, 0): [array.array("d", [3]), y]}, push_constants=pushed, groups=1)
    with pytest.raises(LaunchError, match=r"push constants .* float32, not of float64"):
        k(bindings={(0, 0): [x, y]}, push_constants=pushed.astype(float), groups=1)
