"""The ways of reaching memory that have a fast path of their own, at the edges of each."""

import numpy as np
import pytest
import toolchain

import spv2llvm

pytestmark = pytest.mark.both_tiers
DOT = """kernel void k(global int *out, global const %s *rows, global const int *spans, int n) {
    int i = get_global_id(0);
    uint sum = 0;
    for (int k = %s) sum = sum * 3 + %s;
    out[i] = sum;
}"""
ROW = "rows[i * n + k]"
PAIR = f"({ROW} ^ rows[i * n + k + 1])"


def folded(values):
    total = 0
    for value in values:
        total = (total * 3 + int(value)) % (1 << 32)
    return total


@pytest.mark.parametrize(
    ("type", "dtype", "loop", "term", "taken"),
    [
        ("char", "i1", "0; k < n; k++", ROW, lambda row, _: row),
        ("int", "i4", "0; k != n; k++", ROW, lambda row, _: row),
        ("short", "i2", "spans[i]; k < n; k++", ROW, lambda row, span: row[span:]),
        ("int", "i4", "0; k < n - 1; k += 2", PAIR, lambda row, _: row[:-1:2] ^ row[1::2]),
    ],
)
def test_each_lane_walks_a_row(type, dtype, loop, term, taken):
    kernel, rng = spv2llvm.jit(toolchain.opencl(DOT % (type, loop, term))), np.random.default_rng(0)
    for n in (1, 7, 8, 9, 16, 17, 50):
        rows, out = rng.integers(-99, 99, (70, n), dtype), np.zeros(70, np.uint32)
        spans = rng.integers(0, n, 70, np.int32)
        kernel(out, rows, spans, n, global_size=70)
        assert out.tolist() == [folded(taken(*pair)) for pair in zip(rows, spans)]


def test_a_walk_reports_the_element_that_is_outside():
    kernel = spv2llvm.jit(toolchain.opencl(DOT % ("int", "0; k < n; k++", ROW)))
    out, rows = np.zeros(3, np.int32), np.zeros(3 * 40 - 29, np.int32)
    with pytest.raises(spv2llvm.KernelError, match=rf"\(2, 0, 0\).* offset {rows.nbytes} "):
        kernel(out, rows, out, 40, global_size=3)


def test_lanes_exchange_neighbours():
    source = """kernel void k(global int *out, global const int *in, int bits, int at) {
        int i = get_global_id(0);
        if (i % 7 != 0) out[i] = in[(i ^ bits) + at];
    }"""
    kernel = spv2llvm.jit(toolchain.opencl(source))
    i, given = np.arange(128), np.arange(1000, 1140, dtype=np.int32)
    for bits, at in np.ndindex(70, 3):
        out = np.zeros(128, np.int32)
        kernel(out, given, bits, 6 * at, global_size=128)
        assert (out == np.where(i % 7, given[(i ^ bits) + 6 * at], 0)).all()
    with pytest.raises(spv2llvm.KernelError, match="offset 508"):
        kernel(out, given[:127], 3, 0, global_size=128)


def test_a_triangular_loop_over_a_private_array():
    shader = """layout(local_size_x = 64) in; layout(binding = 0) buffer B { float rows[][6]; };
    void main() {
        float v[6] = rows[gl_GlobalInvocationID.x];
        for (int i = 0; i < 6; i++)
            for (int j = i + 1; j < 6; j++)
                if (v[j] < v[i]) { float t = v[i]; v[i] = v[j]; v[j] = t; }
        rows[gl_GlobalInvocationID.x] = v;
    }"""
    rows = np.random.default_rng(0).random((64, 6), np.float32)
    expected = np.sort(rows)
    spv2llvm.jit(toolchain.glsl(shader))(bindings={(0, 0): rows}, groups=1)
    assert (rows == expected).all()


def test_rows_of_uneven_length():
    source = """kernel void k(global uint *out, global const int *starts, global const int *at,
                              global const uint *x) {
        int i = get_global_id(0), end = starts[i + 1];
        uint sum = 0;
        for (int k = starts[i]; k < end; k++) sum = sum * 3 + x[at[k]];
        out[i] = sum;
    }"""
    kernel, rng = spv2llvm.jit(toolchain.opencl(source)), np.random.default_rng(0)
    starts = np.cumsum([0, 1, 0, 2, 1024, 1025, 3000, 5], dtype=np.int32)
    at, x = rng.integers(0, 50, starts[-1], np.int32), rng.integers(0, 99, 50, np.uint32)
    out = np.zeros(7, np.uint32)
    kernel(out, starts, at, x, global_size=7)
    assert out.tolist() == [folded(x[row]) for row in np.split(at, starts[1:-1])]
    with pytest.raises(spv2llvm.KernelError, match=rf"\(6, 0, 0\).* offset {at.nbytes - 4} "):
        kernel(out, starts, at[:-1], x, global_size=7)


@pytest.mark.parametrize(
    ("type", "dtype", "step", "divisor"), [("uchar", "u1", 17, 200), ("ushort", "u2", 4400, 40000)]
)
def test_a_narrow_index_that_wraps_within_a_vector(type, dtype, step, divisor):
    source = f"""kernel void k(global int *out, global const int *in, {type} divisor) {{
        uint i = get_global_id(0);
        out[i] = in[({type})(({type})(i * {step}) / divisor)];
    }}"""
    out, given = np.zeros(256, np.int32), np.arange(2, dtype=np.int32)
    spv2llvm.jit(toolchain.opencl(source))(out, given, divisor, global_size=256)
    assert (out == (np.arange(256) * step).astype(dtype) // divisor).all()


def test_a_read_sees_a_write_that_is_batched_with_a_later_one():
    source = """typedef union { uchar bytes[16]; uint words[4]; } Both;
    kernel void k(global uint *out, global Both *cells) {
        uint i = get_global_id(0);
        cells[i].bytes[0] = 7;
        cells[i].bytes[8] = cells[i].words[1];
        out[i] = cells[i].words[0];
    }"""
    out, cells = np.zeros(32, np.uint32), np.full((32, 4), 0x100, np.uint32)
    spv2llvm.jit(toolchain.opencl(source))(out, cells, global_size=32)
    assert (out == 0x107).all()


def test_an_idle_row_does_not_divide_by_zero():
    source = """kernel void k(global int *out, global const int *in) {
        int x = get_global_id(0), y = get_global_id(1);
        if (y != 0) out[y * 4 + x] = in[100 / y + x];
    }"""
    out = np.zeros((8, 4), np.int32)
    spv2llvm.jit(toolchain.opencl(source))(out, np.arange(104, dtype=np.int32), global_size=(4, 8))
    assert out[1:].tolist() == [[100 // y + x for x in range(4)] for y in range(1, 8)]


@pytest.mark.parametrize("seed", range(12))
def test_random_accesses_of_mixed_widths_keep_their_order(seed):
    rng = np.random.default_rng(seed)
    cells, value = rng.integers(0, 256, (20, 16), np.uint8), np.arange(20, dtype=np.uint32)
    expected, lines = cells.copy(), []
    for step in range(40):
        name, size = [("bytes", 1), ("shorts", 2), ("words", 4)][rng.integers(3)]
        at = rng.integers(16 // size)
        place, column = f"cells[i].{name}[{at}]", expected.view(f"u{size}")[:, at]
        if rng.integers(2):
            lines.append(f"{place} = value + {step};")
            column[:] = value + step
        else:
            lines.append(f"value = value * 3 + {place};")
            value = value * 3 + column
    source = f"""typedef union {{ uchar bytes[16]; ushort shorts[8]; uint words[4]; }} Cell;
    kernel void k(global uint *out, global Cell *cells) {{
        uint i = get_global_id(0), value = i; {" ".join(lines)} out[i] = value; }}"""
    out = np.zeros(20, np.uint32)
    spv2llvm.jit(toolchain.opencl(source))(out, cells, global_size=20)
    assert (out == value).all() and (cells == expected).all()


def test_a_copy_that_llvm_cuts_into_three_bytes():
    source = """typedef struct __attribute__((packed)) { uchar tag; float x; uchar rest[3]; } Item;
    kernel void k(global Item *out, global const Item *in) {
        size_t i = get_global_id(0);
        Item item = in[i];
        item.x *= 2;
        out[i] = item;
    }"""
    items = np.zeros(40, [("tag", "u1"), ("x", "f4"), ("rest", "u1", 3)])
    items["x"], items["rest"] = np.arange(40), np.arange(120).reshape(40, 3)
    out = np.zeros_like(items)
    spv2llvm.jit(toolchain.opencl(source, "-O0"))(out, items, global_size=40)
    items["x"] *= 2
    assert out.tobytes() == items.tobytes()
