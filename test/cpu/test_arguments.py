"""What a launch takes, and what it says when it is given something else."""

import array

import numpy as np
import pytest
import toolchain
from cpu.build import cl, ir, shader

import spv2llvm
from spv2llvm import LaunchError, LocalMemory

AXPY = """kernel void k(global float *y, global const float *x, float a, uchar n) {
    size_t i = get_global_id(0); y[i] = a * x[i] + n; }"""
COMPUTE = """layout(local_size_x = 2) in;
    layout(binding = 0) buffer Out { float y[]; };
    layout(set = 1, binding = 2) uniform In { vec4 x; } given;
    layout(push_constant) uniform P { float a; ivec3 b; mat2 m; };
    void main() { uint i = gl_GlobalInvocationID.x; y[i] = a * given.x[i] + b.z + m[1][0]; }"""
X = np.arange(4, dtype=np.float32)
FIXED = np.frombuffer(X.tobytes(), np.float32)
PUSHED = {"a": 2, "b": (0, 0, 10), "m": [[0, 0], [100, 0]]}


@pytest.fixture(scope="module")
def axpy():
    return cl(AXPY, "-fno-discard-value-names")


@pytest.fixture(scope="module")
def compute():
    return shader(COMPUTE)


class OnlyDLPack:
    def __init__(self, data):
        self.__dlpack__, self.__dlpack_device__ = data.__dlpack__, data.__dlpack_device__


def test_any_kind_of_array_is_used_in_place(axpy):
    for y in (bytearray(16), array.array("f", [0] * 4), memoryview(bytearray(16))):
        axpy(y, X.tobytes(), 2, 1, global_size=4)
        assert np.frombuffer(y, np.float32).tolist() == [1, 3, 5, 7]
    y = np.zeros(4, np.float32)
    axpy(y, OnlyDLPack(X), np.float32(0.5), np.uint8(200), global_size=[4])
    assert y.tolist() == [200, 200.5, 201, 201.5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, X, 1), "takes 4 arguments .*not 3"),
        ((X[::2], X, 1, 1), r"argument 0 \(y\) takes a C-contiguous"),
        ((FIXED, X, 1, 1), r"argument 0 \(y\) is read-only"),
        (([0.0] * 4, X, 1, 1), "takes an array .*not list"),
        ((X, 3, 1, 1), "argument 1 .*takes an array"),
        ((X, LocalMemory(4), 1, 1), "argument 1 .*takes an array"),
        ((X, np.zeros(4, object), 1, 1), "Python objects"),
        ((X, X, np.float64(1), 1), "float32, not numpy.float64"),
        ((X, X, X, 1), "float32, not an array"),
        ((X, X, "1", 1), "float32, not str"),
        ((X, X, 1e60, 1), "float32, which cannot hold"),
        ((X, X, 10**60, 1), "float32, which cannot hold"),
        ((X, X, 1, 256), "int8, which cannot hold 256"),
        ((X, X, 1, 1.5), "int8, which cannot hold 1.5"),
    ],
)
def test_wrong_arguments(axpy, arguments, message):
    with pytest.raises(LaunchError, match=message):
        axpy(*arguments, global_size=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs global_size"),
        ({"global_size": -1}, "whole numbers"),
        ({"global_size": 4.5}, "whole numbers"),
        ({"global_size": (4.5,)}, "whole numbers"),
        ({"global_size": (1, 1, 1, 1)}, "one to three"),
        ({"global_size": 4, "local_size": 0}, "at least 1"),
        ({"global_size": 4, "local_size": (2, 2)}, "dimensions"),
        ({"global_size": 4, "local_size": 1 << 20}, "limit"),
        ({"global_size": 4, "groups": 1}, "does not take groups"),
        ({"global_size": 4, "bindings": {}}, "does not take bindings"),
        ({"global_size": 4, "timeout": 0}, "positive number"),
        ({"global_size": 4, "timeout": "1"}, "positive number"),
    ],
)
def test_wrong_launches(axpy, options, message):
    with pytest.raises(LaunchError, match=message):
        axpy(X.copy(), X, 1, 1, **options)


@pytest.mark.parametrize(
    "options", [{"subgroup_size": 5}, {"bounds": "yes"}, {"threads": 0}, {"entry": "other"}]
)
def test_wrong_options(options):
    with pytest.raises(LaunchError, match=repr(*options.values())):
        spv2llvm.jit(toolchain.opencl(AXPY), **options)


def test_bindings_by_number_or_name(compute):
    packed = np.zeros(12, np.float32)
    packed[0], packed.view(np.int32)[6], packed[10] = 2, 10, 100
    for out, given, pushed in (((0, 0), (1, 2), packed.tobytes()), ("y", "given", PUSHED)):
        y = np.zeros(4, np.float32)
        compute(bindings={out: y, given: FIXED, (5, 5): X}, push_constants=pushed, groups=2)
        assert y.tolist() == [110, 112, 114, 116]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bindings": {"y": X}}, r"binding \(1, 2\) \(given\) is missing"),
        ({"bindings": {"y": X, "given": X, "typo": X}}, "no binding 'typo'"),
        ({"bindings": {"y": X, "given": X, "Out": FIXED}}, "given twice"),
        ({"bindings": {"y": FIXED, "given": X}}, "read-only"),
        ({"bindings": [X, X]}, "is a dict"),
        ({"push_constants": None}, "needs push_constants, with a, b, m"),
        ({"push_constants": b"1234"}, "48 bytes, not 4"),
        ({"push_constants": {"a": 1}}, "members a, b, m"),
        ({"groups": None}, "needs groups"),
        ({"local_size": 2}, "does not take local_size"),
    ],
)
def test_wrong_resources(compute, change, message):
    usual = {"bindings": {"y": X.copy(), "given": X}, "push_constants": PUSHED, "groups": 2}
    with pytest.raises(LaunchError, match=message):
        compute(**usual | change)


@pytest.mark.parametrize("build", [cl, ir])
def test_structs_and_vectors_by_value(build):
    k = build("""typedef struct { char c; double d; int a[3]; } S;
        kernel void k(global double *y, S s, float3 v, long2 w) {
            int i = get_global_id(0); s.a[i] += 1;
            y[i] = s.c + s.d + s.a[0] + s.a[2] + v.z + w.y; }""")
    record = np.array((1, 0.5, (10, 20, 30)), np.dtype("i1, f8, 3i4", align=True))
    for s, v in (((1, 0.5, (10, 20, 30)), (0, 0, 100)), (record, np.float32([0, 0, 100]))):
        y = np.zeros(3)
        k(y, s, v, (0, -1000), global_size=3)
        assert y.tolist() == [-857.5, -858.5, -857.5]


@pytest.mark.parametrize("barrier", ["", "barrier(CLK_GLOBAL_MEM_FENCE);"])
@pytest.mark.parametrize("local", [(5, 2, 1), (4, 4, 2)])
def test_ids_with_offsets_and_uneven_groups(local, barrier):
    k = cl(f"""kernel void k(global uint *y) {{ {barrier}
        y += 15 * get_global_linear_id();
        for (int d = 0; d < 3; d++) {{
            y[d] = get_global_id(d); y[3 + d] = get_local_id(d); y[6 + d] = get_group_id(d);
            y[9 + d] = get_local_size(d); y[12 + d] = get_num_groups(d); }} }}""")
    size, offset, y = np.array([10, 4, 2]), (7, 0, 100), np.zeros((2, 4, 10, 5, 3), np.uint32)
    k(y, global_size=size, local_size=local, global_offset=offset)
    at = np.indices((2, 4, 10))[::-1].transpose(1, 2, 3, 0)
    own = np.minimum(local, size - at // local * local)
    expected = [at + offset, at % local, at // local, own, 0 * at - (-size // local)]
    assert (y == np.stack(expected, 3)).all()


def test_ids_past_32_bits():
    k = cl("kernel void k(global ulong *y) { y[get_global_linear_id()] = get_global_id(0); }")
    y = np.zeros(9, np.uint64)
    k(y, global_size=9, global_offset=(1 << 32) - 4)
    assert y.tolist() == list(range((1 << 32) - 4, (1 << 32) + 5))


def test_an_empty_launch_does_nothing(axpy):
    y = X.copy()
    axpy(y, X, 5, 5, global_size=0)
    assert (y == X).all()


def test_program_scope_variables_last_as_long_as_the_kernel():
    source = "global int total = 10; kernel void k(global int *y) { *y = ++total; }"
    first, y, seen = cl(source), np.zeros(1, np.int32), []
    for k in (first, first, cl(source)):
        k(y, global_size=1)
        seen += y.tolist()
    assert seen == [11, 12, 11]


@pytest.mark.parametrize("name", ["global_size", "local_size", "global_offset"])
@pytest.mark.parametrize(("whole", "real"), [(2, 2.0), ((2,), (2.0,)), (2, np.float32(2))])
def test_a_size_is_refused_whatever_was_launched_before(axpy, name, whole, real):
    y, x = np.zeros(4, np.float32), X.copy()
    axpy(y, x, 1, 1, **{"global_size": 2, name: whole})
    with pytest.raises(LaunchError, match="whole numbers"):
        axpy(y, x, 1, 1, **{"global_size": 2, name: real})


@pytest.mark.parametrize("size", [np.int8(3), (np.array(3),), np.array([3]), range(3, 4)])
def test_a_size_may_be_made_of_any_integers(axpy, size):
    y = np.zeros(4, np.float32)
    axpy(y, X, 0, 1, global_size=size)
    assert y.tolist() == [1, 1, 1, 0]


def test_a_read_only_view_leaves_its_array_writable(axpy):
    y = X.copy()
    view = y.view()
    view.flags.writeable = False
    axpy(y, view, 2, 1, global_size=4)
    assert y.tolist() == [1, 3, 5, 7]
    with pytest.raises(LaunchError, match=r"argument 0 \(y\) is read-only"):
        axpy(view, y, 2, 1, global_size=4)


def test_values_that_would_be_misread(axpy, compute):
    with pytest.raises(LaunchError, match="float32, not an array of >f4"):
        axpy(X.copy(), X, np.array(2, ">f4"), 1, global_size=4)
    uneven = PUSHED | {"m": [np.zeros((2, 2)), np.zeros((2, 3))]}
    with pytest.raises(LaunchError, match=r"m of the push constants .*cannot hold"):
        compute(bindings={"y": X.copy(), "given": X}, push_constants=uneven, groups=2)


def test_a_name_that_two_bindings_share_is_neithers():
    k = shader("""layout(binding = 0) buffer A { float data[]; } a;
        layout(binding = 1) buffer B { float data[]; } b;
        layout(binding = 2) buffer C { float a; } c;
        void main() { a.data[0] = b.data[1] + c.a; }""")
    y, x = np.zeros(4, np.float32), np.float32([20, 1])
    k(bindings={"a": y, "B": x, "c": x}, groups=1)
    assert y[0] == 21
    with pytest.raises(LaunchError, match=r"\(a\) is missing"):
        k(bindings={"data": y, "c": x}, groups=1)
    with pytest.raises(LaunchError, match=r"\(c\) is missing"):
        k(bindings={"a": y, "b": x}, groups=1)


def test_two_views_of_one_binding():
    k = shader("""layout(binding = 0) buffer A { float reals[]; };
        layout(binding = 0) buffer B { int integers[]; };
        void main() { reals[0] = integers[1]; }""")
    y = np.int32([0, 7])
    k(bindings={(0, 0): y}, groups=1)
    assert y.view(np.float32)[0] == 7
    with pytest.raises(LaunchError, match="no binding 'typo'"):
        k(bindings={(0, 0): y, "typo": y}, groups=1)


@pytest.mark.parametrize("by_way_of", [str, spv2llvm.to_spirv])
@pytest.mark.parametrize("pointer", ["ptr", "ptr addrspace(4)"])
def test_private_and_generic_pointers_take_arrays(pointer, by_way_of):
    k = spv2llvm.jit(
        by_way_of(f"""target triple = "spir64-unknown-unknown"
        declare spir_func i64 @_Z13get_global_idj(i32)
        define spir_kernel void @k({pointer} %y) {{
          %id = call spir_func i64 @_Z13get_global_idj(i32 0)
          %at = getelementptr float, {pointer} %y, i64 %id
          %old = load float, {pointer} %at
          %new = fmul float %old, 3.0
          store float %new, {pointer} %at
          ret void
        }}""")
    )
    y = X.copy()
    k(y, global_size=4)
    assert y.tolist() == [0, 3, 6, 9]
    with pytest.raises(spv2llvm.KernelError, match=r"read 4 bytes at offset 16 of argument 0"):
        k(y, global_size=5)
