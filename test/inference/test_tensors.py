"""SPV_NV_cooperative_matrix2 and its promoted parts, against NumPy."""

import numpy as np
import pytest
from inference.harness import glsl, round_trips, run
from numpy.testing import assert_array_equal

from spv2llvm import KernelError

SCOPES = pytest.mark.parametrize("scope", ["SUBGROUP", "GROUP"])
X = np.random.default_rng(0).integers(-99, 99, (12, 20), np.int32)


def shader(body, scope="GROUP", before=""):
    """`m` starts as the top left of `X`. `at` holds numbers that are not known when compiling."""
    source = f"""#define M(rows, columns) coopmat<int, {scope}, rows, columns, C>
    {before}
    void main() {{
        M(8, 16) m;
        coopMatLoad(m, x, 0, 20, ROWS);
        {body}
    }}"""
    return glsl(source, 24 if scope == "GROUP" else 8, "int at", "int x", "int y")


def result(binary, shape=(8, 16), at=(0,), **options):
    return run(binary, np.int32(at), X, np.zeros(shape, np.int32), subgroup_size=8, **options)


def check(binary, answer, at=(0,), both_ways=False):
    for each in [binary, *(round_trips(binary) if both_ways else ())]:
        assert_array_equal(result(each, answer.shape, at), answer)


@SCOPES
def test_a_function_of_each_element(scope):
    function = """int f(const in uint row, const in uint column, const in int own,
        const in int scale, const in int other) {
        return column == 3 ? x[row] : own * scale + other + int(row);
    }"""
    body = "coopMatPerElementNV(m, m, f, at[0], -m); coopMatStore(m, y, 0, 16, ROWS);"
    answer = X[:8, :16] * 4 + np.arange(8)[:, None]
    answer[:, 3] = X[0, :8]
    check(shader(body, scope, function), answer, [5], both_ways=scope == "GROUP")


@SCOPES
def test_reductions(scope):
    functions = """int add(const in int a, const in int b) { return a + b; }
    int most(const in int a, const in int b) { return max(a, b); }"""
    body = """M(8, 3) rows; M(2, 16) columns; M(4, 8) squares;
    coopMatReduceNV(rows, m, gl_CooperativeMatrixReduceRowNV, add);
    coopMatReduceNV(columns, m, gl_CooperativeMatrixReduceColumnNV, most);
    coopMatReduceNV(squares, m, gl_CooperativeMatrixReduce2x2NV, add);
    coopMatReduceNV(m, m, gl_CooperativeMatrixReduceRowAndColumnNV, add);
    coopMatStore(rows, y, 0, 3, ROWS);
    coopMatStore(columns, y, 24, 16, ROWS);
    coopMatStore(squares, y, 56, 8, ROWS);
    coopMatStore(m, y, 88, 16, ROWS);"""
    m = X[:8, :16]
    parts = m.sum(1).repeat(3), np.tile(m.max(0), 2), m.reshape(4, 2, 8, 2).sum((1, 3)).ravel()
    answer = np.concatenate([*parts, np.full(128, m.sum())])
    check(shader(body, scope, functions), answer, both_ways=scope == "SUBGROUP")


@SCOPES
@pytest.mark.parametrize("version, kind", [("NV", "int"), ("EXT", "int"), ("EXT", "float")])
def test_a_transposition(scope, version, kind):
    body = f"""coopmat<{kind}, {scope}, 16, 8, B> turned;
    coopMatTranspose{version}(turned, m);
    coopMatStore(coopmat<int, {scope}, 16, 8, B>(turned), y, 0, 8, ROWS);"""
    check(shader(body, scope), X[:8, :16].T, both_ways=scope == "GROUP")


@SCOPES
def test_the_coordinates_of_an_element(scope):
    body = """for (int i = 0; i < m.length(); i++) {
        uvec2 place = coopMatGetCoordinateEXT(m, i);
        y[place.x * 16 + place.y] = m[i];
    }"""
    check(shader(body, scope), X[:8, :16], both_ways=scope == "GROUP")


def layout(mode="Undefined"):
    """Of `X`, with a slice of 8 by 16 whose corner is in `at`."""
    return f"""tensorLayoutNV<2, gl_CooperativeMatrixClampMode{mode}NV> whole =
        createTensorLayoutNV(2, gl_CooperativeMatrixClampMode{mode}NV), slice;
    whole = setTensorLayoutClampValueNV(setTensorLayoutDimensionNV(whole, 12, 20), 7);
    slice = sliceTensorLayoutNV(whole, 1, 2, 1, 2);
    slice = sliceTensorLayoutNV(slice, at[0] - 1, 8, at[1] - 1, 16);
    """


PADDINGS = {
    "Constant": "constant",
    "ClampToEdge": "edge",
    "Repeat": "wrap",
    "MirrorRepeat": "reflect",
}


@pytest.mark.parametrize("mode", PADDINGS)
def test_a_load_past_the_edges(mode):
    body = "coopMatLoadTensorNV(m, x, 0, slice); coopMatStore(m, y, 0, 16, ROWS);"
    binary, extra = (
        shader(layout(mode) + body),
        {"constant_values": 7} if mode == "Constant" else {},
    )
    padded = np.pad(X, 50, PADDINGS[mode], **extra)
    for row, column in [(4, 4), (5, -3), (-30, 45)]:
        check(binary, padded[50 + row :, 50 + column :][:8, :16], (row, column))


def test_a_store_past_the_edges_is_left_out():
    binary = shader(layout("Repeat") + "coopMatStoreTensorNV(m, y, 0, slice);")
    for row, column in [(4, 4), (6, -3)]:
        answer = np.zeros((32, 40), np.int32)
        answer[10 + row :, 10 + column :][:8, :16] = X[:8, :16]
        check(binary, answer[10:22, 10:30], (row, column), both_ways=column < 0)


@pytest.mark.parametrize("corner", [(5, 0), (-1, 0)])
def test_a_tensor_is_checked_against_its_buffer(corner):
    binary = shader(layout() + "coopMatLoadTensorNV(m, x, 0, slice); y[0] = m[0];")
    with pytest.raises(KernelError, match="read"):
        result(binary, at=corner)


@SCOPES
def test_a_view_that_transposes_and_clips(scope):
    body = """tensorViewNV<2, false, 1, 0> view = createTensorViewNV(2, false, 1, 0);
    tensorLayoutNV<2> all = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 20, 12);
    view = setTensorViewClipNV(view, at[0], at[1], at[2], at[3]);
    coopMatLoadTensorNV(m, x, 0, sliceTensorLayoutNV(all, 2, at[3], 1, at[1]), view);
    coopMatStore(m, y, 0, 16, ROWS);"""
    binary, turned = shader(body, scope), X.reshape(20, 12)[2:, 1:].T
    check(binary, turned[:8, :16], (0, 8, 0, 16))
    answer = X[:8, :16].copy()
    answer[2:7, 3:12] = turned[:5, :9]
    check(binary, answer, (2, 5, 3, 9), both_ways=scope == "GROUP")


def test_a_view_with_dimensions_of_its_own():
    """The layout passes through a function, an array and a loop on its way."""
    function = """tensorLayoutNV<3> moved(tensorLayoutNV<3> old) {
        return sliceTensorLayoutNV(old, 0, 4, 0, 4, 1, 8);
    }"""
    body = """tensorLayoutNV<3> layouts[2];
    layouts[1] = setTensorLayoutDimensionNV(createTensorLayoutNV(3), 4, 5, 11);
    layouts[1] = setTensorLayoutStrideNV(layouts[1], 60, 12, 1);
    for (int i = 0; i < at[0]; i++) layouts[at[1]] = moved(layouts[1]);
    tensorViewNV<4, true, 2, 0, 3, 1> view = createTensorViewNV(4, true, 2, 0, 3, 1);
    view = setTensorViewDimensionsNV(view, 2, 8, 4, 2);
    coopMatLoadTensorNV(m, x, 0, layouts[1], view);
    coopMatStore(m, y, 0, 16, ROWS);"""
    answer = X.reshape(4, 5, 12)[:, :4, 3:11].reshape(2, 8, 4, 2).transpose(2, 0, 3, 1)
    check(shader(body, before=function), answer.reshape(8, 16), (3, 1))


def test_a_decoder_of_blocks():
    """A block is a scale and eight bytes. The vector decoder may be left unused."""
    functions = """layout(buffer_reference, buffer_reference_align = 4) buffer Quantised {
        int scale; int8_t values[8];
    };
    int one(const in Quantised q, const in uint block[2], const in uint within[2]) {
        return q.scale * q.values[within[1]] + int(block[0]);
    }
    ivec2 two(const in Quantised q, const in uint block[2], const in uint within[2]) {
        return q.scale * ivec2(q.values[within[1]], q.values[within[1] + 1]) + int(block[0]);
    }"""
    body = """tensorLayoutNV<2> all = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, 8);
    all = setTensorLayoutDimensionNV(all, 20, 30);
    coopMatLoadTensorNV(m, x, 0, sliceTensorLayoutNV(all, at[0], 8, at[1], 16), one, two);
    coopMatStore(m, y, 0, 16, ROWS);"""
    blocks = X.reshape(20, 4, 3)
    values = (blocks[..., :1] * blocks[..., 1:].copy().view(np.int8)).reshape(20, 32)
    answer = (values + np.arange(20)[:, None])[3:11, 6:22]
    check(shader(body, before=functions), answer, (3, 6), both_ways=True)
