"""Filters, address modes, levels, cubes, gathers and comparisons."""

import operator

import numpy as np
import pytest
from cpu.build import TARGETS, cl, ir, shader
from images import model
from images.model import random_texels

from spv2llvm import Image, LaunchError, Sampler

PLACES = np.random.default_rng(1).uniform(-1.5, 2.5, (150, 4)).astype(np.float32)


def sampled(type, call, image, places=PLACES, result="vec4", **options):
    """The call's value for each row of `places`, which it has as `p`."""
    k = shader(
        f"""#extension GL_EXT_nonuniform_qualifier : require
        layout(local_size_x = 1) in; layout(binding = 0) uniform {type};
        layout(binding = 1) buffer A {{ vec4 places[]; }}; layout(binding = 2) buffer B {{
            {result} y[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; vec4 p = places[i];
            y[i] = {result}({call}); }}""",
        **options,
    )
    y = np.zeros(places.shape, {"v": np.float32, "i": np.int32, "u": np.uint32}[result[0]])
    k(bindings={(0, 0): image, "places": places, "y": y}, groups=len(places))
    return y


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize("address", model.WRAPS)
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_filters_and_address_modes(axes, address, filter):
    texels = random_texels((3, 4, 7, 4)[3 - axes :])
    sampler = Sampler(filter, address, border=(0.25, 0.5, 0.75, 1))
    found = sampled(
        f"sampler{axes}D t", f"textureLod(t, p.{'xyz'[:axes]}, 0)", Image(texels, sampler)
    )
    assert_close(found, [model.filtered(texels, sampler, p[:axes]) for p in PLACES])


@pytest.mark.parametrize("address", ["repeat", "mirrored_repeat"])
def test_wrapping_is_exact_at_every_size(address):
    k = cl("""kernel void k(global float *y, read_only image1d_t t, sampler_t s) {
        int i = get_global_id(0); y[i] = read_imagef(t, s, (i - 499.5f) / get_image_width(t)).x;
            }""")
    y, sampler = np.zeros(1000, np.float32), Sampler("nearest", address)
    for size in range(1, 130):
        k(y, Image(np.arange(size, dtype=np.float32)[:, None]), sampler, global_size=1000)
        assert y.tolist() == [model.WRAPS[address](i, size) for i in range(-500, 500)]


@pytest.mark.parametrize(
    ("dtype", "channels", "target"),
    [("u1", 1, "host"), ("u1", 3, "host"), ("i1", 2, "host"), ("u2", 4, "host"), ("i2", 1, "host")]
    + [("f4", 1, "host"), ("f4", 3, "host"), ("f8", 2, "host")]
    + [(dtype, 4, target) for dtype in ("u1", "f2", "f4") for target in TARGETS],
)
def test_texel_formats(dtype, channels, target):
    texels, sampler = (
        random_texels((5, 6, channels), dtype),
        Sampler(address=("repeat", "clamp_to_border")),
    )
    image = Image(texels, sampler)
    found = sampled("sampler2D t", "textureLod(t, p.xy, 0)", image, target=TARGETS[target])
    assert_close(found, [model.filtered(model.as_floats(texels), sampler, p[:2]) for p in PLACES])


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4"])
def test_integer_texels_are_not_blended(dtype):
    texels, sampler, sign = (
        random_texels((5, 6, 3), dtype),
        Sampler(address="clamp_to_border"),
        dtype[0],
    )
    call, image = "textureLod(t, p.xy, 0)", Image(texels, sampler)
    found = sampled(f"{sign}sampler2D t", call, image, result=f"{sign}vec4")
    assert (found == [model.filtered(texels, sampler, p[:2], 0, "nearest") for p in PLACES]).all()


def test_layers_offsets_and_projection():
    texels, sampler = random_texels((3, 4, 5, 4)), Sampler(address="repeat")
    found = sampled(
        "sampler2DArray t", "textureLodOffset(t, p.xyz, 0, ivec2(-2, 1))", Image(texels, sampler)
    )
    layers = np.rint(PLACES[:, 2]).clip(0, 2).astype(int)
    assert_close(
        found, [model.filtered(texels[k], sampler, p[:2], (-2, 1)) for p, k in zip(PLACES, layers)]
    )
    found = sampled(
        "sampler2D t", "textureProjLod(t, vec3(p.xy, p.z + 3), 0)", Image(texels[0], sampler)
    )
    assert_close(found, [model.filtered(texels[0], sampler, p[:2] / (p[2] + 3)) for p in PLACES])


@pytest.mark.parametrize("address", model.WRAPS)
def test_coordinates_that_are_no_numbers_stay_inside(address):
    whole = np.full((9, 3, 3, 4), np.nan, np.float32)
    whole[4] = 0
    wild = [np.nan, np.inf, -np.inf, 3e38, -1e20, 2**31, 0.5]
    places = np.stack(np.meshgrid(wild, wild, wild, [0]), -1).reshape(-1, 4).astype(np.float32)
    image = Image(whole[4:5], Sampler("nearest", address))
    assert not sampled("sampler2DArray t", "textureLod(t, p.xyz, p.x)", image, places).any()


LEVELS = [random_texels((max(8 >> k, 1), 20 >> k, 4), seed=k) for k in range(5)]


@pytest.mark.parametrize(
    "sampler",
    [
        Sampler(),
        Sampler(mip_filter="linear", address="repeat"),
        Sampler("nearest", mip_filter="linear", min_filter="linear", lod_bias=0.7),
        Sampler(min_filter="nearest", min_lod=-1, max_lod=2.2),
        Sampler(mip_filter="linear", min_lod=1.25),
    ],
)
def test_explicit_levels(sampler):
    found = sampled(
        "sampler2D t", "textureLod(t, p.xy, 2 * p.z)", Image(LEVELS[0], sampler, mips=LEVELS[1:])
    )
    assert_close(found, [model.mipmapped(LEVELS, sampler, p[:2], 2 * p[2]) for p in PLACES])


def test_levels_from_gradients():
    sampler = Sampler(mip_filter="linear")
    call = "textureGrad(t, p.xy, p.zw / 9, vec2(0, 0.2))"
    found = sampled("sampler2D t", call, Image(LEVELS[0], sampler, mips=LEVELS[1:]))
    lods = np.log2(np.maximum(np.hypot(*(PLACES[:, 2:] / 9 * (20, 8)).T), 1.6))
    assert_close(found, [model.mipmapped(LEVELS, sampler, p[:2], k) for p, k in zip(PLACES, lods)])


@pytest.mark.parametrize("size", [(12, 6), (5, 3)])
def test_implicit_levels(size):
    k = shader(
        """layout(binding = 0) uniform sampler2D t;
        layout(location = 0) out vec4 colour; layout(location = 1) out vec2 lod;
        void main() { vec2 at = gl_FragCoord.xy * gl_FragCoord.xy / 64;
            colour = texture(t, at, 0.5); lod = textureQueryLod(t, at); }""",
        stage="frag",
    )
    sampler = Sampler(mip_filter="linear", address="repeat")
    out = k(size=size, bindings={"t": Image(LEVELS[0], sampler, mips=LEVELS[1:])})
    for y, x in np.ndindex(size[::-1]):
        lod = np.log2(max(20 * (2 * (x & -2) + 2), 8 * (2 * (y & -2) + 2)) / 64)
        at = (np.array([x, y]) + 0.5) ** 2 / 64
        assert_close(out["colour"][y, x], model.mipmapped(LEVELS, sampler, at, lod + 0.5))
        assert_close(out["lod"][y, x], [np.clip(lod, 0, 4), lod])


@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize("size", [1, 4])
def test_cubes_have_no_seams(size, filter):
    texels, sampler, places = random_texels((2, 6, size, size, 4)), Sampler(filter), PLACES - 0.5
    found = sampled("samplerCube t", "textureLod(t, p.xyz, 0)", Image(texels[0], sampler), places)
    assert_close(found, [model.cube(texels[0], sampler, p[:3]) for p in places])
    found = sampled("samplerCubeArray t", "textureLod(t, p, 0)", Image(texels, sampler), places)
    assert_close(found, [model.cube(texels[int(p[3] > 0.5)], sampler, p[:3]) for p in places])


def test_the_level_of_a_cube():
    levels = [np.full((6, 16 >> k, 16 >> k, 1), k, np.float32) for k in range(5)]
    image, places = Image(levels[0], Sampler(mip_filter="linear"), mips=levels[1:]), PLACES - 0.5
    found = sampled(
        "samplerCube t", "textureGrad(t, p.xyz, vec3(.1, .2, .3), vec3(0))", image, places
    )
    step = 1e-7 * np.array([0.1, 0.2, 0.3])
    slopes = [
        model.on_cube(p[:3] + step)[1] - model.on_cube(p[:3].astype(float))[1] for p in places
    ]
    assert_close(found[:, 0], np.log2(16e7 * np.linalg.norm(slopes, axis=1)).clip(0, 4))


@pytest.mark.parametrize(
    ("call", "steps"),
    [
        ("textureGather(t, p.xy, 1)", [(0, 1), (1, 1), (1, 0), (0, 0)]),
        ("textureGatherOffset(t, p.xy, ivec2(2, i >> 20), 1)", [(2, 1), (3, 1), (3, 0), (2, 0)]),
        (
            """textureGatherOffsets(t, p.xy, ivec2[](ivec2(1, 2), ivec2(-3, 0), ivec2(0),
            ivec2(2)), 1)""",
            [(1, 2), (-3, 0), (0, 0), (2, 2)],
        ),
    ],
)
def test_gather(call, steps):
    texels, sampler = random_texels((5, 7, 2)), Sampler(address="mirrored_repeat")
    corners = np.floor(PLACES[:, :2] * (7, 5) - 0.5).astype(int)
    expected = [[model.texel(texels, sampler, at + step)[1] for step in steps] for at in corners]
    assert_close(sampled("sampler2D t", call, Image(texels, sampler)), expected)


@pytest.mark.parametrize(
    ("name", "holds"),
    {
        "less": operator.lt, "less_equal": operator.le, "equal": operator.eq,
        "not_equal": operator.ne, "greater": operator.gt, "greater_equal": operator.ge,
        "never": lambda _, depth: depth < 0, "always": lambda _, depth: depth >= 0,
    }.items(),
)  # fmt: skip
def test_depth_is_compared_before_it_is_blended(name, holds):
    depths, sampler = (
        np.floor(random_texels((4, 5, 1)) * 3),
        Sampler(address="repeat", compare=name),
    )
    call = "textureLod(t, vec3(p.xy, floor(p.z)), 0), textureGather(t, p.xy, floor(p.z)).wzy"
    for p, found in zip(PLACES, sampled("sampler2DShadow t", call, Image(depths, sampler))):
        passes, at = 1.0 * holds(np.floor(p[2]), depths), np.floor(p[:2] * (5, 4) - 0.5).astype(int)
        around = [model.texel(passes, sampler, at + step)[0] for step in ((0, 0), (1, 0), (1, 1))]
        assert_close(found, [model.filtered(passes, sampler, p[:2])[0], *around])


def test_a_comparison_needs_a_sampler_that_compares():
    with pytest.raises(LaunchError, match="needs `compare`"):
        sampled("sampler2DShadow t", "textureLod(t, p.xyz, 0)", Image(random_texels((2, 2, 1))))


@pytest.mark.parametrize("count", ["3", ""])
def test_an_array_of_images_that_differ(count):
    images = [
        Image(random_texels((2, 3, 4)), Sampler()),
        Image(random_texels((5, 4, 2), np.uint8), Sampler("nearest", "repeat")),
        Image(random_texels((7, 1, 4), seed=3), Sampler()),
    ]
    found = sampled(f"sampler2D t[{count}]", "textureLod(t[nonuniformEXT(i % 3)], p.xy, 0)", images)
    expected = [
        model.filtered(model.as_floats(image.texels), image.sampler, p[:2])
        for p, image in zip(PLACES, images * 50)
    ]
    assert_close(found, expected)


def test_separate_images_and_samplers_through_a_function():
    k = shader(
        """layout(binding = 0) uniform texture2D t; layout(binding = 1) uniform sampler s[2];
        layout(location = 0) in vec2 at; layout(location = 0) out vec4 colour;
        vec4 look(texture2D image, sampler how) { return texture(sampler2D(image, how), at); }
        void main() { colour = look(t, s[0]) - look(t, s[1]); }""",
        stage="frag",
    )
    texels, samplers = random_texels((3, 4, 4)), [Sampler(), Sampler("nearest", "repeat")]
    out = k(inputs={0: PLACES[None, :, :2]}, bindings={"t": Image(texels), "s": samplers})
    first, second = (np.array([model.filtered(texels, s, p[:2]) for p in PLACES]) for s in samplers)
    assert_close(out[0][0], first - second)


OPENCL_SAMPLERS = {
    "NORMALIZED_COORDS_TRUE ADDRESS_REPEAT FILTER_LINEAR": Sampler("linear", "repeat"),
    "NORMALIZED_COORDS_TRUE ADDRESS_MIRRORED_REPEAT FILTER_NEAREST": Sampler(
        "nearest", "mirrored_repeat"
    ),
    "NORMALIZED_COORDS_FALSE ADDRESS_CLAMP FILTER_LINEAR": Sampler(
        "linear", "clamp_to_border", normalized=False
    ),
    "NORMALIZED_COORDS_FALSE ADDRESS_CLAMP_TO_EDGE FILTER_NEAREST": Sampler(
        "nearest", normalized=False
    ),
}


@pytest.mark.parametrize("build", [cl, ir])
@pytest.mark.parametrize("triple", ["spir", "spir64"])
@pytest.mark.parametrize("flags", OPENCL_SAMPLERS)
def test_opencl_samplers(flags, triple, build):
    k = build(
        f"""constant sampler_t fixed = CLK_{flags.replace(" ", " | CLK_")};
        kernel void k(global float4 *y, global float4 *p, read_only image2d_t t, sampler_t given) {{
            int i = get_global_id(0);
            y[2 * i] = read_imagef(t, fixed, p[i].xy);
                y[2 * i + 1] = read_imagef(t, given, p[i].xy); }}""",
        "-target",
        triple,
    )
    texels, sampler = random_texels((2, 3, 4), np.uint8), OPENCL_SAMPLERS[flags]
    y = np.zeros((len(PLACES), 2, 4), np.float32)
    k(y, PLACES, Image(texels), sampler, global_size=len(PLACES))
    assert_close(y, [[model.filtered(texels / 255, sampler, p[:2])] * 2 for p in PLACES])


@pytest.mark.parametrize(
    "options",
    [
        {"filter": "cubic"},
        {"address": ("repeat", "wrap")},
        {"compare": "<"},
        {"border": (0,)},
        {"border": 0},
        {"address": 3},
        {"lod_bias": "1"},
        {"max_lod": None},
    ],
)
def test_wrong_samplers(options):
    with pytest.raises(LaunchError, match=next(iter(options))):
        Sampler(**options)
