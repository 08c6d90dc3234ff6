"""Sampling and derivatives against what lavapipe and PoCL gave."""

import json

import numpy as np
import pytest
from cpu.build import cl, shader
from images.driver_cases import HEIGHT, OPENCL, RECORDED, VULKAN, WIDTH

from spv2llvm import Image, Sampler

VALUES = json.loads(RECORDED.read_text())


@pytest.mark.parametrize("name", VULKAN)
def test_vulkan(name):
    case, y = VULKAN[name], np.zeros(4 * WIDTH * HEIGHT, np.float32)
    texels, *mips = case.texels()
    image = Image(texels, Sampler(**case.sampler), mips=mips)
    uv = (np.dstack(np.indices((HEIGHT, WIDTH))[::-1]) + 0.5) / (WIDTH, HEIGHT)
    shader(case.shader(), stage="frag")(inputs={"uv": uv}, bindings={"t": image, "y": y})
    np.testing.assert_allclose(y, VALUES[f"Vulkan {name}"], atol=case.tolerance)


@pytest.mark.parametrize("name", OPENCL)
def test_opencl(name):
    case, y = OPENCL[name], np.zeros(4 * WIDTH * HEIGHT, np.float32)
    cl(case.kernel())(y, Image(*case.texels()), Sampler(**case.sampler), global_size=WIDTH * HEIGHT)
    np.testing.assert_allclose(y, VALUES[f"OpenCL {name}"], atol=case.tolerance)
