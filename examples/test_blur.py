"""Unit tests for a compute shader, with no GPU: `pytest examples/test_blur.py`."""

from pathlib import Path

import numpy as np
import pytest

import spv2llvm

blur = spv2llvm.jit(Path(__file__).with_name("blur.comp"))


@pytest.mark.parametrize("count", [1, 64, 1000])
@pytest.mark.parametrize("radius", [0, 3])
def test_blur_is_a_moving_average(count, radius):
    samples = np.random.default_rng(0).random(count, np.float32)
    result = np.empty_like(samples)
    blur(
        bindings={"result": result, "samples": samples},
        push_constants={"radius": radius},
        groups=(count + 63) // 64,
    )
    window = np.full(2 * radius + 1, 1 / (2 * radius + 1))
    expected = np.convolve(np.pad(samples, radius, "edge"), window, "valid")
    np.testing.assert_allclose(result, expected, rtol=1e-5)
