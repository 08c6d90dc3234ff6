"""Fetches, reads, writes, atomics and queries, and images that do not fit."""

import numpy as np
import pytest
from cpu.build import cl, ir, shader
from images import model
from images.model import random_texels

from spv2llvm import Image, KernelError, LaunchError, Sampler


def compute(declarations, body, **options):
    numbered = "".join(
        f"layout(binding = {at}{', ' * (line[0] != ')')}{line};"
        for at, line in enumerate(declarations)
    )
    start = "layout(local_size_x = 1) in; void main() { ivec3 p = ivec3(gl_GlobalInvocationID);"
    return shader(f"{numbered} {start} {body} }}", **options)


@pytest.mark.parametrize(
    ("dim", "shape"),
    {
        "1D": (9,), "Buffer": (40,), "1DArray": (3, 9), "2D": (5, 19), "3D": (2, 3, 5),
        "2DArray": (2, 3, 5), "Cube": (6, 3, 3), "CubeArray": (12, 2, 2),
    }.items(),
)  # fmt: skip
def test_storage_images_of_every_shape(dim, shape):
    at = "p." + "xyz"[: len(shape)]
    k = compute(
        [f"rgba8) uniform image{dim} a", f"rg32f) uniform image{dim} b"],
        f"imageStore(b, {at}, imageLoad(a, {at}).wyzx);",
    )
    a, b = random_texels((*shape, 4), np.uint8), np.zeros((*shape, 2), np.float32)
    k(bindings={"a": Image(a), "b": Image(b)}, groups=shape[::-1])
    assert (b == (a[..., [3, 1]] / 255).astype(np.float32)).all()


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "f2"])
def test_floats_are_rounded_and_clamped_when_written(dtype, channels):
    k = compute(
        [") uniform writeonly image1D t", ") buffer B { vec4 x[]; }"], "imageStore(t, p.x, x[p.x]);"
    )
    x, y = random_texels((99, 4)) * 3 - 1.5, np.zeros((99, channels), dtype)
    k(bindings={"t": Image(y), "x": x}, groups=99)
    if dtype != "f2":
        x = np.rint(x.clip(-(dtype[0] == "i"), 1) * np.iinfo(dtype).max)
    assert (y == x[:, :channels].astype(dtype)).all()


def test_fetches_with_levels_and_offsets():
    k = compute(
        [
            ") uniform isampler2D t",
            ") uniform samplerBuffer line",
            ") buffer B { ivec4 y[][2][3]; }",
        ],
        """y[p.z][p.y][p.x] = texelFetchOffset(t, p.xy, p.z, ivec2(1, 0)) + int(texelFetch(line,
        p.x));""",
    )
    levels, y = (
        [random_texels((4 >> k, 8 >> k, 4), np.int16) for k in (0, 1)],
        np.zeros((2, 2, 3, 4), np.int32),
    )
    line = np.float32([[10], [20], [30]])
    k(
        bindings={"t": Image(levels[0], mips=levels[1:]), "line": Image(line), "y": y},
        groups=(3, 2, 2),
    )
    assert (y == [level[:2, 1:4] + line for level in levels]).all()


def test_queries():
    k = compute(
        [
            ") uniform sampler2DArray a",
            ") uniform samplerCubeArray b",
            "r32f) uniform image2DMS c",
            ") buffer B { ivec4 y[]; }",
        ],
        """y[0] = ivec4(textureSize(a, 1), textureQueryLevels(a)); y[1].xyz = textureSize(b, 0);
        y[2].xyz = ivec3(imageSize(c), imageSamples(c));""",
    )
    a = Image(random_texels((4, 1, 7, 1)), mips=[random_texels((4, 1, 3, 1))])
    b, c = Image(random_texels((12, 5, 5, 1))), Image(random_texels((2, 3, 8, 1)))
    y = np.zeros((3, 4), np.int32)
    k(bindings={"a": a, "b": b, "c": c, "y": y}, groups=1)
    assert y.tolist() == [[3, 1, 4, 2], [5, 5, 2, 0], [3, 2, 8, 0]]


def test_atomics():
    k = compute(
        ["r32i) uniform iimage2D t"],
        "imageAtomicAdd(t, ivec2(p.x % 3, 0), p.x); imageAtomicMin(t, ivec2(p.x % 3, 1), -p.x);",
        threads=4,
    )
    t, x = np.zeros((2, 3, 1), np.int32), np.arange(60_000).reshape(-1, 3)
    k(bindings={"t": Image(t)}, groups=x.size)
    assert (t[..., 0] == [x.sum(0), -x.max(0)]).all()


@pytest.mark.parametrize(
    "access",
    [
        "imageStore(t, at, uvec4(9))",
        "y[p.x] = imageLoad(t, at).x",
        "y[p.x] = imageAtomicExchange(t, at, 9)",
    ],
)
def test_a_texel_outside_the_image(access):
    declared = ["r32ui) uniform uimage2D t", ") buffer B { uint y[]; }"]
    body, whole, y = (
        f"ivec2 at = ivec2(p.x - 1, 1); {access};",
        np.ones((4, 3, 1), np.uint32),
        np.full(6, 5, np.uint32),
    )
    given = {"bindings": {"t": Image(whole[1:3]), "y": y}, "groups": 6}
    compute(declared, body, bounds="robust")(**given)
    assert y.tolist() == ([5] * 6 if "Store" in access else [0, 1, 1, 1, 0, 0])
    with pytest.raises(KernelError, match=r"\(0, 0, 0\) .* texel at \(-1, 1\).* binding \(0, 0\)"):
        compute(declared, body)(**given)
    assert whole[..., 0].tolist() == [[1] * 3, [1] * 3, [1 if "Load" in access else 9] * 3, [1] * 3]


@pytest.mark.parametrize("build", [cl, ir])
@pytest.mark.parametrize("optimise", ["-O0", "-O2"])
def test_opencl_images(build, optimise):
    k = build(
        """uint4 look(read_only image3d_t t, int4 p) { return read_imageui(t, p); }
        kernel void k(read_only image3d_t a, read_only image2d_array_t b, write_only image2d_t c,
                      read_write image1d_buffer_t d, global int *y) {
        int4 p = (int4)(get_global_id(0), get_global_id(1), 1, 0);
        write_imagei(c, p.xy, convert_int4(look(a, p)) - read_imagei(b, CLK_ADDRESS_CLAMP,
            p - (int4)(1, 0, 0, 0)));
        if (!p.y) write_imagef(d, p.x, read_imagef(d, p.x) * 2);
        vstore4(get_image_dim(a), 0, y); y[4] = get_image_array_size(b); y[5] = get_image_height(c);
        y[6] = get_image_channel_order(d) == CLK_RG;
            y[7] = get_image_channel_data_type(d) == CLK_FLOAT; }""",
        optimise,
    )
    a, b = random_texels((2, 3, 5, 4), np.uint8), random_texels((4, 3, 5, 4), np.int8)
    c, d, y = np.zeros((3, 5, 4), np.int8), np.ones((5, 2), np.float32), np.zeros(8, np.int32)
    k(Image(a), Image(b), Image(c), Image(d), y, global_size=(5, 3))
    shifted = np.pad(b[1, :, :4].astype(int), ((0, 0), (1, 0), (0, 0)))
    assert (c == (a[1] - shifted).clip(-128, 127)).all()
    assert (d == 2).all()
    assert y.tolist() == [5, 3, 2, 0, 4, 3, 1, 1]


def test_one_kernel_takes_images_of_different_formats():
    k = cl(
        """kernel void k(global float4 *y, read_only image2d_t t) {
        *y = read_imagef(t, (int2)(1, 0)); }"""
    )
    y = np.zeros(4, np.float32)
    for texels in (
        random_texels((1, 2, 4)),
        random_texels((3, 3, 1), "u2"),
        random_texels((2, 2, 4)),
    ):
        k(y, Image(texels), global_size=1)
        np.testing.assert_allclose(y, model.rgba(model.as_floats(texels)[0, 1]), 1e-6)


FLOATS = np.zeros((4, 4, 4), np.float32)


@pytest.mark.parametrize(
    ("type", "given", "message"),
    [
        ("sampler2D", FLOATS, "takes a spv2llvm.Image, not an array"),
        ("sampler2D", Sampler(), "takes a spv2llvm.Image, not Sampler"),
        ("sampler2D", Image(FLOATS, "linear"), "must be a spv2llvm.Sampler"),
        ("sampler2D", Image(FLOATS[0]), r"shape \(height, width, channels\)"),
        ("sampler2D", Image(FLOATS[:0]), r"not \(0, 4, 4\)"),
        ("sampler2D", Image(np.zeros((2, 2, 5))), "1 to 4 channels"),
        ("sampler2D", Image(FLOATS[:, ::2]), "C-contiguous"),
        ("sampler2D", Image(FLOATS.view(np.int32)), "holds int32"),
        ("sampler2D", Image(FLOATS > 0), "cannot hold texels of bool"),
        ("sampler2D", Image(FLOATS, mips=[FLOATS]), r"mip level 1 .* shape \(2, 2, 4\)"),
        ("sampler2D", Image(FLOATS, mips=None), "mips"),
        ("sampler2D", Image(FLOATS, fragment_mask=FLOATS), "multisampled"),
        ("isampler2D", Image(FLOATS), "signed integers, not float32"),
        ("usampler2D", Image(FLOATS.view(np.int32)), "unsigned integers, not int32"),
        ("samplerCube", Image(FLOATS[None]), "six square layers"),
    ],
)
def test_an_image_that_does_not_fit(type, given, message):
    at = "vec3(1)" if "Cube" in type else "vec2(0)"
    k = compute([f") uniform {type} t", ") buffer B { vec4 y; }"], f"y = textureLod(t, {at}, 0);")
    with pytest.raises(LaunchError, match=message):
        k(bindings={"t": given, "y": FLOATS}, groups=1)


def test_a_storage_image_must_have_its_format_and_be_writable():
    k = compute(["rgba8) uniform image2D t"], "imageStore(t, p.xy, vec4(1));")
    with pytest.raises(LaunchError, match="Rgba8: 4 channels of uint8, not 4 of float32"):
        k(bindings={"t": Image(FLOATS)}, groups=1)
    with pytest.raises(LaunchError, match="read-only"):
        k(bindings={"t": Image(np.frombuffer(bytes(16), np.uint8).reshape(2, 2, 4))}, groups=1)


def test_samples_and_wide_atomics_in_storage_images():
    k = shader("""#extension GL_EXT_shader_image_int64 : require
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        layout(local_size_x = 3, local_size_y = 4) in;
        layout(binding = 0, r32f) uniform image2DMS a;
            layout(binding = 1, r64ui) uniform u64image1D b;
        void main() { ivec2 p = ivec2(gl_LocalInvocationID);
            imageStore(a, ivec2(p.x, 1), p.y, vec4(10 * p.x + p.y));
            imageAtomicAdd(b, p.x, uint64_t(p.y) << 40); }""")
    a, b = np.zeros((2, 3, 4, 1), np.float32), np.ones((3, 1), np.uint64)
    k(bindings={"a": Image(a), "b": Image(b)}, groups=1)
    assert a[..., 0].tolist() == [[[0] * 4] * 3, [[10 * x + s for s in range(4)] for x in range(3)]]
    assert (b == (6 << 40) + 1).all()


def test_a_subpass_input_is_read_at_the_fragments_pixel():
    k = shader(
        """layout(binding = 0, input_attachment_index = 0) uniform subpassInput t;
        layout(location = 0) out vec4 colour; void main() { colour = subpassLoad(t).wzyx; }""",
        stage="frag",
    )
    texels = random_texels((5, 9, 4))
    assert (k(size=(9, 5), bindings={"t": Image(texels)})[0] == texels[..., ::-1]).all()


def test_every_texel_of_a_sparse_fetch_is_resident():
    k = shader("""#extension GL_ARB_sparse_texture2 : require
        layout(local_size_x = 1) in; layout(binding = 0) uniform sampler2D t;
        layout(binding = 1) buffer B { vec4 y[]; };
        void main() { int code = sparseTexelFetchARB(t, ivec2(1, 0), 0, y[0]);
            y[1] = vec4(sparseTexelsResidentARB(code)); }""")
    texels, y = random_texels((1, 2, 4)), np.zeros((2, 4), np.float32)
    k(bindings={"t": Image(texels), "y": y}, groups=1)
    assert y.tolist() == [texels[0, 1].tolist(), [1] * 4]


def test_an_unsized_array_of_arrays_of_images():
    k = shader("""#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler2D t[][2]; layout(binding = 1) buffer B { float y[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x; y[i] = texelFetch(t[i][1], ivec2(0), 0).x; }""")
    images, y = [Image(np.full((1, 1, 1), at, np.float32)) for at in range(6)], np.zeros(3, "f4")
    k(bindings={"t": images, "y": y}, groups=3)
    assert y.tolist() == [1, 3, 5]
