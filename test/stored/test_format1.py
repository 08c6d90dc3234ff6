"""IR in format version 1 is still written as valid SPIR-V, and still computes the same.

The `.ll` and `.bc` files in `format1/` were made from the sources beside them by the release that
introduced the format. They must never be made again.
"""

from pathlib import Path

import numpy as np
import pytest
import toolchain

import spv2llvm

FOLDER = Path(__file__).with_name("format1")


@pytest.fixture(params=["ll", "bc", "ll written", "bc written"])
def stored(request):
    """Gives a stored file, or the SPIR-V that is written from it."""
    suffix, _, is_written = request.param.partition(" ")

    def load(name, env):
        path = FOLDER / f"{name}.{suffix}"
        return toolchain.validate(spv2llvm.to_spirv(path), env) if is_written else path

    return load


def test_a_kernel(stored):
    data, out, total = np.arange(-3, 5, dtype=np.int32), np.zeros(8, np.int32), np.int32([0])
    settings = np.array((7, 3), np.dtype([("bias", "i4"), ("scale", "i2")], align=True))
    spv2llvm.jit(stored("sums", "spv1.6"))(data, out, total, settings, global_size=8, local_size=4)
    sums = 7 + np.cumsum(data.reshape(2, 4) * [1, 2, 3, 4], axis=1).ravel()
    assert out.tolist() == np.maximum(3 * sums, 0).tolist()
    assert total[0] == sums.sum()


def test_a_compute_shader(stored):
    kernel = spv2llvm.jit(stored("turns", "vulkan1.2"), None, {0: 3, 1: 0.5}, subgroup_size=8)
    counts, texels = np.full(9, 100, np.uint32), np.arange(16, dtype=np.float32).reshape(2, 8, 1)
    kernel(bindings={(0, 0): counts, (0, 1): spv2llvm.Image(texels)}, groups=(1, 1, 1))
    assert counts[1:].tolist() == [100 + sum(range(id % 3, 8, 3)) for id in range(8)]
    assert texels[1].ravel().tolist() == [id / 2 for id in range(8)]


def test_a_fragment_shader(stored):
    texels, turn = np.arange(32, dtype=np.float32).reshape(2, 4, 4), np.float32([[1, 2], [3, 4]])
    outputs = spv2llvm.jit(stored("tint", "vulkan1.2"))(
        size=(4, 2), bindings={(0, 0): spv2llvm.Image(texels)}, push_constants=turn.tobytes()
    )
    expected = np.dstack([texels[..., :2] @ turn.T, np.ones((2, 4)), texels[..., 3]])
    np.testing.assert_array_equal(outputs[0][:, :3], expected[:, :3])
    assert outputs.discarded.tolist() == [[False, False, False, True]] * 2
