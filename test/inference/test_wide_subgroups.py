"""Subgroups of 128, whose masks and ballots do not fit in one word."""

import numpy as np
import pytest
from inference.harness import glsl, run
from numpy.testing import assert_array_equal

from spv2llvm import KernelError

PARTS = "ballot", "shuffle", "shuffle_relative", "rotate", "arithmetic", "clustered"
EXTENSIONS = [f"GL_KHR_shader_subgroup_{each}" for each in PARTS]
LANES = np.arange(128)
X = np.random.default_rng(0).integers(0, 128, 128, np.uint32)


def result(body, shape, **options):
    binary = glsl(f"void main() {{ {body} }}", 128, "uint x", "uvec4 y", extensions=EXTENSIONS)
    return run(binary, X, np.zeros(shape, np.uint32), subgroup_size=128, **options)


def words(bits):
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint32)


def test_ballots_and_masks():
    body = """uvec4 odd = subgroupBallot(x[ID] % 2 == 1);
    y[ID] = odd;
    y[ID + 128] = gl_SubgroupLeMask;
    y[ID + 256] = gl_SubgroupGtMask;
    y[ID + 384] = uvec4(
        subgroupBallotInclusiveBitCount(odd), subgroupBallotFindLSB(gl_SubgroupGeMask),
        subgroupBallotFindMSB(odd), subgroupBallotBitExtract(odd, x[ID]));"""
    ballot, up_to, above, numbers = result(body, (4, 128, 4))
    odd = X % 2 == 1
    assert (ballot == words(odd)).all()
    assert_array_equal(up_to, words(LANES[:, None] >= LANES))
    assert_array_equal(above, ~up_to)
    assert_array_equal(numbers.T, [odd.cumsum(), LANES, [LANES[odd][-1]] * 128, odd[X]])


def test_shuffles_and_scans():
    body = """y[ID] = uvec4(subgroupShuffle(x[ID], x[ID]), subgroupRotate(x[ID], 70),
        subgroupInclusiveAdd(x[ID]), subgroupClusteredMax(x[ID] * ID, 64));"""
    most = (X * LANES).reshape(2, 64).max(1).repeat(64)
    assert_array_equal(result(body, (128, 4)).T, [X[X], np.roll(X, -70), X.cumsum(), most])


@pytest.mark.parametrize(
    "index", ["gl_SubgroupInvocationID", "gl_SubgroupInvocationID / 100 * 200"]
)
def test_a_fault_names_its_lane(index):
    with pytest.raises(KernelError, match=r"invocation \(100, 0, 0\) wrote"):
        result(f"y[{index}].x = 1;", (100, 4))
