"""Fragment and vertex shaders."""

import re

import numpy as np
import pytest
import toolchain
from cpu.build import TARGETS, shader
from images.model import random_texels

import spv2llvm
from spv2llvm import Image, KernelError, LaunchError

Y, X = np.indices((6, 10))


def fragment(source, *flags, **options):
    return shader(source, *flags, stage="frag", **options)


def vertex(source, **options):
    return shader(source, stage="vert", **options)


@pytest.mark.parametrize("size", [(1, 1), (37, 5), (2, 9), (300, 200)])
def test_coordinates_inputs_and_outputs(size):
    k = fragment("""layout(location = 0) in vec3 tint; layout(location = 1) flat in int id;
        layout(push_constant) uniform P { float scale; };
        layout(location = 0) out vec4 colour; layout(location = 3) out ivec2 pair;
        void main() { colour = vec4(tint.zy * scale, gl_FragCoord.xy); pair = ivec2(id, -id);
            gl_FragDepth = tint.x; }""")
    tint, (y, x) = random_texels((*size[::-1], 3)), np.indices(size[::-1])
    out = k(inputs={0: tint, "id": 7}, push_constants={"scale": 2})
    assert set(out) == {0, 3, "FragDepth"}
    assert (out[0] == np.dstack([2 * tint[..., :0:-1], x + 0.5, y + 0.5])).all()
    assert (out["pair"] == (7, -7)).all()
    assert (out["FragDepth"] == tint[..., 0]).all()
    assert not out.discarded.any()


@pytest.mark.parametrize(
    ("size", "target"), [(4, "host"), (64, "host"), *((None, each) for each in TARGETS)]
)
def test_derivatives_and_quads(size, target):
    k = fragment(
        """#extension GL_KHR_shader_subgroup_quad : require
        layout(location = 0) in float v; layout(location = 0) out vec4 slopes[2];
        void main() {
            slopes[0] = vec4(dFdxFine(v), dFdyFine(v), dFdxCoarse(v), dFdyCoarse(v));
            slopes[1] = vec4(fwidth(v), subgroupQuadSwapHorizontal(v), subgroupQuadSwapDiagonal(v),
                             subgroupQuadBroadcast(v, 2));
        }""",
        subgroup_size=size,
        target=TARGETS[target],
    )
    v = random_texels(X.shape)
    dx, dy = v[Y, X | 1] - v[Y, X & -2], v[Y | 1, X] - v[Y & -2, X]
    expected = [dx, dy, dx[Y & -2, X], dy[Y, X & -2]]
    expected += [abs(dx) + abs(dy), v[Y, X ^ 1], v[Y ^ 1, X ^ 1], v[Y | 1, X & -2]]
    assert (k(inputs={0: v})[0].reshape(6, 10, 8) == np.dstack(expected)).all()


def test_helpers_past_an_odd_edge_give_derivatives_and_write_nothing(capsys):
    k = fragment("""#extension GL_EXT_debug_printf : require
        layout(binding = 0) buffer B { int count; int seen[]; };
        layout(binding = 1, r32f) uniform image2D t; layout(location = 0) out vec4 colour;
        void main() {
            ivec2 p = ivec2(gl_FragCoord.xy);
            atomicAdd(count, 1); seen[5 * p.y + p.x] += 1; imageStore(t, p, imageLoad(t, p) + 1);
            debugPrintfEXT(".");
            float helper = float(gl_HelperInvocation);
            colour = vec4(dFdx(3 * gl_FragCoord.x), dFdy(gl_FragCoord.y), dFdx(helper), helper);
        }""")
    counts, t = np.zeros(16, np.int32), np.zeros((3, 5, 1), np.float32)
    out = k(size=(5, 3), bindings={(0, 0): counts, "t": Image(t)})
    assert counts.tolist() == [15] + [1] * 15
    assert (t == 1).all()
    assert capsys.readouterr().out == ".\n" * 15
    assert (out[0][..., [0, 1, 3]] == (3, 1, 0)).all()
    assert out[0][..., 2].tolist() == [[0, 0, 0, 0, 1]] * 3


def test_inputs_keep_their_slope_past_an_odd_edge():
    k = fragment("""layout(location = 0) in float v; layout(location = 1) flat in float w;
        layout(location = 0) out vec3 slopes;
        void main() { slopes = vec3(dFdx(v), dFdy(v), fwidth(w)); }""")
    v = (2 * X - 3 * Y)[:5, :7]
    slopes = k(inputs={0: v, 1: v})[0]
    assert (slopes[..., :2] == (2, -3)).all()
    assert slopes[-1, -1, 2] == 0


def test_interpolation_follows_the_slope():
    k = fragment("""layout(location = 0) in float v; layout(location = 0) out vec2 c;
        void main() {
            c = vec2(interpolateAtOffset(v, vec2(0.25, -0.5)), interpolateAtCentroid(v)); }""")
    v = (8 * X + 2 * Y)[:3, :5]
    assert (k(inputs={0: v})[0] == np.dstack([v + 1, v])).all()


@pytest.mark.parametrize("leave", ["discard", "terminateInvocation", "demote"])
def test_discarded_pixels(leave):
    k = fragment(f"""#extension GL_EXT_demote_to_helper_invocation : require
        #extension GL_EXT_terminate_invocation : require
        layout(location = 0) in float v; layout(location = 0) out vec2 colour;
        layout(binding = 0) buffer B {{ int before, after; }};
        void test(float limit) {{ if (v < limit) {leave}; }}
        void main() {{
            colour = vec2(1); atomicAdd(before, 1);
            for (int j = 0; j < 3; j++) test(j / 4.0);
            atomicAdd(after, 1); colour = vec2(v, dFdx(v + float(helperInvocationEXT())));
        }}""")
    v, counts = random_texels(X.shape), np.zeros(2, np.int32)
    out, gone = k(inputs={0: v}, bindings={(0, 0): counts}), v < 0.5
    assert (out.discarded == gone).all()
    assert counts.tolist() == [60, 60 - gone.sum()]
    assert (out[0][..., 0] == v * ~gone).all()
    if leave == "demote":
        assert (out[0][..., 1] == ((v + gone)[Y, X | 1] - (v + gone)[Y, X & -2]) * ~gone).all()


def test_a_helper_past_the_edge_cannot_keep_a_loop_going():
    k = fragment("""layout(binding = 0) buffer B { int steps[]; }; layout(location = 0) out int n;
        void main() { int step = steps[int(gl_FragCoord.x)]; for (int j = 0; j < 9;
            j += step) n++; }""")
    out = k(size=(3, 1), bindings={"steps": np.int32([1, 3, 9])}, timeout=5)
    assert out[0].tolist() == [[9, 3, 1]]


def test_a_fault_names_its_pixel():
    k = fragment("""layout(binding = 0) buffer B { float x[]; }; layout(location = 0) out float c;
        void main() { c = x[int(gl_FragCoord.x) * int(gl_FragCoord.y)]; }""")
    with pytest.raises(KernelError, match=r"invocation \(20, 3, 0\) read 4 bytes at offset 240"):
        k(size=(21, 4), bindings={"x": np.zeros(60, np.float32)})


def test_blocks_matrices_and_components_as_inputs():
    k = fragment("""layout(location = 0) in Block { vec3 a; float b; } block;
        layout(location = 2) in mat2x3 m; layout(location = 4, component = 1) in float c;
        layout(location = 4, component = 2) in vec2 d; layout(location = 0) out vec3 colour;
        void main() { colour = block.a * block.b + m * d + c; }""")
    a, m = random_texels((2, 3, 3)), random_texels((2, 3, 2, 3))
    out = k(inputs={0: a, 1: 2, "m": m, (4, 1): 5, "d": (1, 10)})
    np.testing.assert_allclose(out[0], 2 * a + m[:, :, 0] + 10 * m[:, :, 1] + 5, 1e-6)
    with pytest.raises(LaunchError, match="by name"):
        k(inputs={0: a, 1: 2, "m": m, 4: 5, "d": (1, 10)})


def test_outputs_without_names_that_share_a_location():
    k = fragment(
        """layout(location = 0, index = 0) out float a; layout(location = 0, index = 1) out float b;
        void main() { a = 1; b = 2; }""",
        "-g0",
    )
    out = k(size=(1, 1))
    assert (len(out), out[0, 0].item(), out[0, 1].item()) == (2, 1, 2)


TRANSFORM = """layout(location = 0) in vec3 corner; layout(location = 1) in uvec2 tag;
    layout(binding = 0) uniform U { mat4 transform; };
    layout(location = 0) out vec2 uv; layout(location = 1) out ivec3 ids;
    void main() { gl_Position = transform * vec4(corner, 1); gl_PointSize = 2; uv = corner.xy;
        ids = ivec3(gl_VertexIndex, gl_InstanceIndex, tag.y); }"""


@pytest.mark.parametrize("count", [0, 1, 1001])
def test_a_vertex_shader(count):
    corners, matrix = random_texels((count, 3)), random_texels((4, 4), seed=1)
    out = vertex(TRANSFORM)(
        inputs={0: corners, "tag": (0, 9)}, bindings={(0, 0): matrix}, global_offset=(100, 3)
    )
    np.testing.assert_allclose(out["Position"], corners @ matrix[:3] + matrix[3], 1e-6)
    assert (out["PointSize"] == 2).all()
    assert (out["uv"] == corners[:, :2]).all()
    assert out[1].tolist() == [[100 + i, 3, 9] for i in range(count)]


def test_clip_distances_and_subgroups_in_a_vertex_shader():
    k = vertex(
        """#extension GL_KHR_shader_subgroup_arithmetic : require
        layout(location = 0) in float v; layout(location = 0) out float total;
        void main() { gl_ClipDistance[1] = -v; total = subgroupAdd(v); }""",
        subgroup_size=4,
    )
    out = k(inputs={0: np.arange(6)})
    assert out["ClipDistance"].tolist() == [[0, -v] for v in range(6)]
    assert out["total"].tolist() == [6, 6, 6, 6, 9, 9]


def test_a_vertex_shader_without_inputs():
    k = vertex("void main() { gl_Position = vec4(gl_VertexIndex & 1, gl_VertexIndex >> 1, 0, 1); }")
    assert k(size=3)["Position"].tolist() == [[0, 0, 0, 1], [1, 0, 0, 1], [0, 1, 0, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {0: np.zeros((5, 3))}}, r"input 1 \(tag\) is missing"),
        ({"inputs": {0: np.zeros((5, 4)), 1: (0, 0)}}, r"shape \(5, 3\), not \(5, 4\)"),
        ({"inputs": {0: np.zeros((5, 3)), 1: (0.5, 0)}}, "uint32, not float64"),
        ({"inputs": {0: np.zeros((5, 3)), 1: (-1, 0)}}, "cannot hold"),
        ({"inputs": {0: [[0, 0, 0], [0]], 1: (0, 0)}}, "takes an array"),
        ({"inputs": {0: (0, 0, 0), 1: (0, 0), 2: 0}}, "no input 2"),
        ({"inputs": {0: (0, 0, 0), 1: (0, 0)}}, "needs size"),
        ({"inputs": {0: (0, 0, 0), 1: (0, 0)}, "size": (2, 2)}, "number of vertices"),
        ({"inputs": {0: (0, 0, 0), 1: (0, 0)}, "size": 2, "groups": 1}, "does not take groups"),
        ({"inputs": np.zeros((5, 3))}, "is a dict"),
    ],
)
def test_wrong_inputs(options, message):
    with pytest.raises(LaunchError, match=message):
        vertex(TRANSFORM)(bindings={(0, 0): np.eye(4, dtype=np.float32)}, **options)


@pytest.mark.parametrize(("layout", "row"), [("quads", 4), ("linear", 2)])
def test_derivatives_in_a_compute_shader(layout, row):
    k = shader(f"""#extension GL_NV_compute_shader_derivatives : require
        layout(local_size_x = 4, local_size_y = 4) in; layout(derivative_group_{layout}NV) in;
        layout(binding = 0) buffer B {{ vec2 y[]; }};
        void main() {{ uint i = gl_LocalInvocationIndex; y[i] = vec2(dFdx(i * i), dFdy(i * i));
            }}""")
    y, i = np.zeros((16, 2), np.float32), np.arange(16)
    k(bindings={"y": y}, groups=1)
    assert (y.transpose() == [(i | step) ** 2 - (i & ~step) ** 2 for step in (1, row)]).all()


def test_interpolation_at_an_offset_that_differs_between_pixels():
    k = fragment("""layout(location = 0) in float ramp; layout(location = 1) in vec2 offset;
        layout(location = 0) out float moved;
        void main() { moved = interpolateAtOffset(ramp, offset); }""")
    offset = np.dstack([Y % 2 / 4, X % 3 / 8])
    moved = k(inputs={"ramp": 8.0 * X + 16 * Y, "offset": offset})[0]
    assert (moved == 8 * (X + offset[..., 0]) + 16 * (Y + offset[..., 1])).all()


def test_an_input_is_given_once():
    k = vertex("layout(location = 0) in vec4 corner; void main() { gl_Position = corner; }")
    with pytest.raises(LaunchError, match="given twice, as 0 and as 'corner'"):
        k(inputs={0: np.zeros((3, 4)), "corner": np.ones((3, 4))})


def test_a_helper_makes_no_masked_store():
    source = """#extension GL_EXT_demote_to_helper_invocation : require
        layout(binding = 0) buffer B { float y[]; };
        void main() { float x = gl_FragCoord.x; if (x > 1) demote; y[int(x)] = dFdx(x); }"""
    text = str(spv2llvm.to_llvm(toolchain.glsl(source, stage="frag")))
    text, count = re.subn(
        r"store float (\S+), (ptr addrspace\(\d+\) [^,\s]+).*",
        r"""%lanes = insertelement <2 x float> zeroinitializer, float \1, i32 0
        call void @llvm.masked.store(<2 x float> %lanes, \2, <2 x i1> <i1 true, i1 false>)""",
        text,
    )
    y = np.zeros(2, np.float32)
    spv2llvm.jit(text)(size=(2, 2), bindings={"y": y})
    assert (count, y.tolist()) == (1, [1, 0])


@pytest.mark.parametrize("size", [(1 << 40, 1 << 40), (1 << 29, 1 << 29)])
def test_a_size_that_no_memory_holds(size):
    k = fragment("layout(location = 0) out vec4 colour; void main() { colour = vec4(1); }")
    with pytest.raises(LaunchError, match="not enough memory for a size of"):
        k(size=size)
