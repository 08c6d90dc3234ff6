"""Accesses outside a buffer or a variable."""

import mmap

import numpy as np
import pytest
from cpu.build import TARGETS, cl, ir, shader

from spv2llvm import KernelError, LaunchError, LocalMemory

pytestmark = pytest.mark.both_tiers
ID = "size_t i = get_global_id(0);"
GATHER = f"kernel void k(global int *y, global int *x, global int *at) {{ {ID} y[i] = x[at[i]]; }}"
SCATTER = f"kernel void k(global int *y, global int *at) {{ {ID} y[at[i]] = i + 1; }}"


def fenced(count, dtype=np.int32):
    """An array in the middle of a larger one, and a check that the rest is as it was."""
    whole = np.full(count + 512, 77, dtype)
    whole[256:-256] = 0
    return whole[256:-256], lambda: (whole[:256] == 77).all() and (whole[-256:] == 77).all()


def test_the_error_names_line_invocation_offset_and_buffer():
    source = f"kernel void k(global int *y) {{ {ID}\n\n y[i] = 1; }}"
    y, is_intact = fenced(100)
    with pytest.raises(KernelError) as caught:
        cl(source, "-g", "-fno-discard-value-names")(y, global_size=101)
    assert (
        str(caught.value)
        .splitlines()[0]
        .endswith(
            ":3: invocation (100, 0, 0) wrote 4 bytes at offset 400 of argument 0 (y), "
            "which has 400 bytes"
        )
    )
    assert is_intact()


def test_a_shader_names_its_binding_and_line():
    k = shader(
        """layout(local_size_x = 8) in; layout(binding = 3) buffer B { uint v[]; } data;
        void main() { data.v[gl_GlobalInvocationID.x] = 1; }""",
        "-g",
    )
    with pytest.raises(KernelError, match=r":3: invocation \(13, 0, 0\).*52 of binding \(0, 3\)"):
        k(bindings={"data": np.zeros(13, np.uint32)}, groups=2)


@pytest.mark.parametrize("target", TARGETS)
def test_any_bad_index_is_found_and_the_kernel_works_again(target):
    gather, scatter = (cl(each, target=TARGETS[target]) for each in (GATHER, SCATTER))
    x, (y, is_intact) = np.arange(70, dtype=np.int32), fenced(70)
    for bad in (-1, 70, 1 << 30, (1 << 30) + 1, -(1 << 31), (1 << 31) - 1):
        at = x[::-1].copy()
        at[37] = bad
        with pytest.raises(KernelError, match=rf"\(37, 0, 0\) read 4 bytes at offset {4 * bad} "):
            gather(y, x, at, global_size=70)
        with pytest.raises(KernelError, match=rf"\(37, 0, 0\) wrote 4 bytes at offset {4 * bad} "):
            scatter(y, at, global_size=70)
    assert is_intact()
    gather(y, x, x[::-1].copy(), global_size=70)
    assert (y == x[::-1]).all()


def test_a_64_bit_index_does_not_wrap():
    k = cl(f"kernel void k(global int *y, long n) {{ {ID} y[i + n] = 1; }}")
    for n in (1 << 32, -(1 << 32), 1 << 60):
        with pytest.raises(KernelError, match=f"offset {4 * n} "):
            k(np.zeros(64, np.int32), n, global_size=64)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "index", ["i + 3", "i - 3", "2 * i", "60 - i", "i / 2 + 30", "i * i", "64"]
)
@pytest.mark.parametrize("type", ["int", "uchar4"])
def test_robust_access_reads_zero_and_drops_writes(index, type, target):
    source = f"""kernel void k(global {type} *y, global {type} *x, global {type} *z) {{
        int i = get_global_id(0); y[i] = x[{index}]; z[{index}] = 1; }}"""
    x, y, (z, is_intact) = np.arange(1, 51, dtype=np.int32), np.ones(67, np.int32), fenced(50)
    cl(source, bounds="robust", target=TARGETS[target])(
        *(a.view(np.uint8) for a in (y, x, z)), global_size=67
    )
    at = [eval(index.replace("/", "//"), {"i": i}) for i in range(67)]
    assert y.tolist() == [x[each] if 0 <= each < 50 else 0 for each in at]
    assert (z != 0).tolist() == [each in at for each in range(50)]
    assert is_intact()


def test_unchecked_access_goes_where_it_is_told():
    whole = np.zeros(64, np.int32)
    cl(SCATTER, bounds="off")(whole[:8], np.arange(63, -1, -1, dtype=np.int32), global_size=64)
    assert whole.tolist() == list(range(64, 0, -1))


@pytest.mark.parametrize("optimise", ["-O0", "-O2"])
@pytest.mark.parametrize("space", ["private", "local"])
def test_variables_are_checked(space, optimise):
    source = f"""kernel void k(global int *y, int n) {{ {ID} {space} int a[10];
        for (int j = 0; j < 10; j++) a[j] = j * y[0];
        y[i + 1] = a[i + n]; }}"""
    k, y = cl(source, optimise), np.ones(9, np.int32)
    with pytest.raises(KernelError, match=r"\(7, 0, 0\) read 4 bytes at offset 40 of .*40 bytes"):
        k(y, 3, global_size=8)
    k(y, 2, global_size=8)
    assert y[1:].tolist() == list(range(2, 10))
    cl(source, optimise, bounds="robust")(y, 5, global_size=8)
    assert y[1:].tolist() == [5, 6, 7, 8, 9, 0, 0, 0]


def test_a_local_argument_is_checked():
    k = cl(f"""kernel void k(global int *y, local int *a, local int *b) {{ {ID}
        a[i] = 1; b[i] = 2; barrier(CLK_LOCAL_MEM_FENCE); y[i] = a[7 - i] + b[i]; }}""")
    with pytest.raises(KernelError, match=r"offset 28 of argument 1.*has 28 bytes"):
        k(np.zeros(8, np.int32), LocalMemory(28), LocalMemory(32), global_size=8)


def test_a_constant_table_is_checked():
    k = cl(f"constant int t[3] = {{4, 5, 6}}; kernel void k(global int *y) {{ {ID} y[i] = t[i]; }}")
    with pytest.raises(KernelError, match="offset 12 of the variable 't'"):
        k(np.zeros(4, np.int32), global_size=4)


@pytest.mark.parametrize(
    "access",
    [
        "atomic_add(y + i, 1)",
        "atomic_add(y + 20, 1)",
        "vstore4((int4)(1), i / 4, y + 1)",
        "((global long *)y)[i] = 1",
        "((global struct { int a[100]; } *)y)[0].a[i] = 2",
        "__builtin_memset(y, 1, 4 * i + 4)",
    ],
)
def test_every_kind_of_write_is_checked(access):
    source, (y, is_intact) = f"kernel void k(global int *y) {{ {ID} {access}; }}", fenced(20)
    with pytest.raises(KernelError, match="wrote"):
        ir(source)(y, global_size=21)
    ir(source, bounds="robust")(y, global_size=21)
    assert is_intact()


@pytest.mark.parametrize("target", TARGETS)
def test_idle_and_tail_lanes_touch_nothing(target, capsys):
    k = cl(
        f"""kernel void k(global int *y, global int *x, global int *count, int n) {{ {ID}
        if (i < n) y[i] = x[i] + x[n - 1 - i];
        if (i == 0) {{ count[0] += 1; printf("once\\n"); }}
        if (i > 1000) count[1 << 20] = x[1 << 20];
        atomic_inc(count + 1); }}""",
        target=TARGETS[target],
    )
    for n, size in ((1, 1), (5, 7), (33, 33), (63, 130)):
        (y, is_intact), count = fenced(n), np.zeros(2, np.int32)
        k(y, np.arange(n, dtype=np.int32), count, n, global_size=size)
        assert (y == n - 1).all()
        assert is_intact()
        assert count.tolist() == [1, size]
        assert capsys.readouterr().out == "once\n"


def test_a_pointer_chosen_at_run_time_keeps_its_own_buffer():
    k = cl(f"""kernel void k(global int *a, global int *b) {{ {ID}
        global int *p = i & 1 ? a : b; p[i] = 1; }}""")
    whole = np.zeros(20, np.int32)
    with pytest.raises(KernelError, match=r"\(11, 0, 0\) wrote 4 bytes at offset 44 of argument 0"):
        k(whole[:10], whole[10:].repeat(2), global_size=16)
    assert not whole[10:].any()


def test_a_null_buffer():
    k = cl(
        "kernel void k(global int *y, global int *x, int n) { *y = x ? *x : n ? x[n] : -1; }", "-O0"
    )
    y = np.zeros(1, np.int32)
    k(y, None, 0, global_size=1)
    assert y[0] == -1
    with pytest.raises(KernelError, match="read 4 bytes"):
        k(y, None, 1, global_size=1)


def test_pointers_made_from_integers():
    k = cl(f"""kernel void k(global int *y, global ulong *at) {{ {ID}
        *(global int *)at[i] = i + 1; }}""")
    y, other, fixed = np.zeros(4, np.int32), np.zeros(4, np.int32), np.zeros(4, np.int32)
    fixed.flags.writeable = False
    at = np.array([y.ctypes.data + 12, other.ctypes.data + 4], np.uint64)
    with pytest.raises(KernelError, match=rf"\(1, 0, 0\).* {int(at[1]):#x}, which is in no buffer"):
        k(y, at, global_size=2)
    assert not other.any()
    k(y, at, global_size=2, addressable=[other])
    assert (y.tolist(), other.tolist()) == ([0, 0, 0, 1], [0, 2, 0, 0])
    at[1] = fixed.ctypes.data
    with pytest.raises(LaunchError, match="read-only"):
        k(y, at, global_size=2, addressable=[fixed])
    for wild in (0, 8, y.ctypes.data + 14, (1 << 64) - 2):
        at[1] = wild
        with pytest.raises(KernelError, match="wrote 4 bytes"):
            k(y, at, global_size=2)


def test_buffer_device_addresses():
    k = shader("""#extension GL_EXT_buffer_reference : require
        layout(local_size_x = 1) in;
        layout(buffer_reference) buffer Node;
        layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; int value; };
        layout(push_constant) uniform P { Node head; int count; };
        layout(binding = 0) buffer B { int sums[]; };
        void main() {
            Node at = head; int sum = 0;
            for (uint j = 0; j < gl_GlobalInvocationID.x; j++) { sum += at.value; at = at.next; }
            sums[gl_GlobalInvocationID.x] = sum;
        }""")
    nodes, sums = np.zeros((5, 2), np.uint64), np.zeros(7, np.int32)
    nodes[:, 1], nodes[1:, 0] = [1, 2, 4, 8, 16], nodes.ctypes.data + 16 * np.arange(4)
    given = {"bindings": {(0, 0): sums}, "addressable": [nodes]}
    given["push_constants"] = {"head": nodes.ctypes.data + 64, "count": 0}
    k(groups=6, **given)
    assert sums[:6].tolist() == [0, 16, 24, 28, 30, 31]
    with pytest.raises(KernelError, match=r"\(6, 0, 0\) read .* in no buffer"):
        k(groups=7, **given)


DESCRIPTORS = """#extension GL_EXT_nonuniform_qualifier : require
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer A { int v[]; } arrays[%s];
    layout(binding = 1) buffer B { ivec2 y[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        int k = nonuniformEXT(y[i].x);
        y[i] = ivec2(arrays[k].v[y[i].y], arrays[k].v.length());
    }"""


@pytest.mark.parametrize("count", ["3", ""])
def test_arrays_of_buffers(count):
    k, whole = shader(DESCRIPTORS % count), np.arange(100, 109, dtype=np.int32)
    arrays = [whole[:2], whole[2:5], whole[5:]]

    def run(*places):
        y = np.array(places, np.int32)
        k(bindings={"arrays": arrays, (0, 1): y}, groups=1)
        return y.tolist()

    assert run((2, 3), (0, 1), (1, 0), (2, 0)) == [[108, 4], [101, 2], [102, 3], [105, 4]]
    with pytest.raises(KernelError, match=r"\(1, 0, 0\) used element 3 of binding \(0, 0\)"):
        run((0, 0), (3, 0), (0, 0), (0, 0))
    with pytest.raises(KernelError, match=r"\(2, 0, 0\) read 4 bytes at offset 8 of .*\(0, 0\)"):
        run((0, 0), (0, 0), (0, 2), (0, 0))


def test_a_32_bit_kernel():
    source = f"""constant int a = 5, b = 7; constant int *constant table[2] = {{&a, &b}};
        kernel void k(global uint *y, global int *x) {{ {ID}
        global int *volatile p = x + i;
        y[i] = *p + *table[i & 1] + sizeof(p) + *(global int *)((uint)x + 4); }}"""
    x, y = np.arange(40, dtype=np.int32), np.zeros(41, np.uint32)
    for k in (cl(source, "-target", "spir"), ir(source, "-target", "spir")):
        k(y, x, global_size=40)
        assert (y[:40] == x + 5 + 2 * (x & 1) + 4 + 1).all()
        with pytest.raises(KernelError, match=r"\(40, 0, 0\) read 4 bytes at offset 160"):
            k(y, x, global_size=41)


def test_the_first_fault_is_reported_whichever_thread_finds_it():
    at = np.zeros(1 << 20, np.int32)
    at[[300_001, 900_000]] = 5
    with pytest.raises(KernelError, match=r"\(300001, 0, 0\)"):
        cl(GATHER, threads=4)(np.zeros_like(at), at[:1], at, global_size=at.size)


@pytest.mark.parametrize("index", ["4", "-1", "n", "n + i", "1 << 28"])
@pytest.mark.parametrize("value", ["a[0] + a[3]", "a[i & 3] + a[3 - (i & 3)]"])
def test_a_write_past_a_private_array_is_not_optimised_away(index, value):
    source = f"""kernel void k(global int *y, int n) {{ {ID} int a[4] = {{1, 2, 3, 4}};
        a[{index}] = 9; y[i] = {value}; }}"""
    y = np.zeros(5, np.int32)
    with pytest.raises(KernelError, match=r"\(0, 0, 0\) wrote 4 bytes .* has 16 bytes"):
        cl(source, "-O0")(y, 4, global_size=5)
    cl(source, "-O0", bounds="robust")(y, 4, global_size=5)
    assert (y == 5).all()


@pytest.mark.linux
def test_a_buffer_past_four_gigabytes():
    k = cl(f"kernel void k(global int *y, long step) {{ {ID} y[i * step] += i; }}")
    y, step = np.frombuffer(mmap.mmap(-1, 5 << 30, mmap.MAP_PRIVATE), np.int32), 1 << 27
    k(y, step, global_size=10)
    assert y[::step].tolist() == list(range(10))
    with pytest.raises(KernelError, match=rf"\(10, 0, 0\) read 4 bytes at offset {5 << 30} "):
        k(y, step, global_size=11)
