"""SPV_AMD_shader_fragment_mask, and multisampled images."""

import numpy as np
import pytest
import toolchain
from cpu.build import kernel
from images.model import random_texels

import spv2llvm
from spv2llvm import Image, KernelError, LaunchError

HEIGHT, WIDTH, SAMPLES = 3, 7, 4
# The declaration, the operands that find the pixel, and the ordinary fetch.
KINDS = {
    "plain": (") uniform {}sampler2DMS", "t, p", "texelFetch"),
    "arrayed": (") uniform {}sampler2DMSArray", "t, ivec3(p, 2)", "texelFetch"),
    "subpass": (", input_attachment_index = 0) uniform {}subpassInputMS", "t", "subpassLoad"),
}


def module(kind="plain", sign=""):
    declaration, pixel, fetch = KINDS[kind]
    return toolchain.glsl(
        f"""#extension GL_AMD_shader_fragment_mask : require
        layout(binding = 0{declaration.format(sign)} t; layout(location = 0) flat in int which;
        layout(location = 0) out uint mask; layout(location = 1) out {sign}vec4 fragment;
        layout(location = 2) out {sign}vec4 covered;
        void main() {{
            ivec2 p = ivec2(gl_FragCoord.xy);
            mask = fragmentMaskFetchAMD({pixel});
            fragment = fragmentFetchAMD({pixel}, uint(which));
            covered = {fetch}({pixel}, which);
        }}""",
        stage="frag",
    )


@pytest.mark.parametrize("round_trip", [False, True])
@pytest.mark.parametrize("sign", ["", "i", "u"])
@pytest.mark.parametrize("kind", KINDS)
def test_masks_fragments_and_samples(kind, sign, round_trip):
    binary, rng = module(kind, sign), np.random.default_rng(0)
    if round_trip:
        binary = toolchain.validate(spv2llvm.to_spirv(spv2llvm.to_llvm(binary)), "vulkan1.2")
    texels = random_texels((3, HEIGHT, WIDTH, SAMPLES, 4), f"{sign or 'f'}4")
    fragments = rng.integers(0, SAMPLES, texels.shape[:-1])
    masks = (fragments @ 16 ** np.arange(SAMPLES)).astype(np.uint32)
    which, (y, x) = rng.integers(0, SAMPLES, (HEIGHT, WIDTH)), np.indices((HEIGHT, WIDTH))
    part = slice(None) if kind == "arrayed" else 2
    image = Image(texels[part], fragment_mask=masks[part])
    out = kernel(binary)(inputs={"which": which}, bindings={"t": image})
    assert (out["mask"] == masks[2]).all()
    assert (out["fragment"] == texels[2, y, x, which]).all()
    assert (out["covered"] == texels[2, y, x, fragments[2, y, x, which]]).all()


@pytest.mark.parametrize(("samples", "mask"), [(1, 0), (2, 0x10), (4, 0x3210), (8, 0x76543210)])
def test_without_a_mask_each_sample_is_its_own_fragment(samples, mask):
    texels = random_texels((HEIGHT, WIDTH, samples, 4))
    out = kernel(module())(
        size=(WIDTH, HEIGHT), inputs={0: samples - 1}, bindings={"t": Image(texels)}
    )
    assert (out["mask"] == mask).all()
    assert (out["fragment"] == texels[:, :, -1]).all()
    assert (out["covered"] == texels[:, :, -1]).all()


def test_what_is_not_in_the_image():
    k, texels = kernel(module()), random_texels((HEIGHT, WIDTH, SAMPLES, 4))
    masks = np.zeros((HEIGHT, WIDTH), np.uint32)

    def run(which=0, width=WIDTH, mask=masks):
        k(size=(width, HEIGHT), inputs={0: which}, bindings={"t": Image(texels, None, mask)})

    with pytest.raises(KernelError, match="sample"):
        run(which=SAMPLES)
    with pytest.raises(KernelError, match=r"texel at \(7, 0\)"):
        run(width=WIDTH + 1)
    with pytest.raises(KernelError, match="fragment mask"):
        run(mask=masks + SAMPLES)
    for wrong in (masks[1:], masks.astype(np.uint16)):
        with pytest.raises(LaunchError, match="a uint32 for each pixel"):
            run(mask=wrong)
