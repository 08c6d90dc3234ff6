"""Every form between the JIT's passes prints, and is read back as the same kernel."""

import argparse
import re

import pytest
import toolchain

from spv2llvm import sources
from spv2llvm.cpu import opt, pipeline
from spv2llvm.errors import InvalidModuleError

NAMES = [step.name for step in pipeline.PIPELINE]
SOURCE = """
constant float weights[4] = {1, 2, 3, 4};
kernel void k(global float2 *y, global float *rows, global int *count, int n) {
    local float shared[128];
    float own[100], sum = 0;
    int l = get_local_id(0), i = get_global_id(0);
    for (int j = 0; j < n; j++) own[j] = exp(rows[j]) * weights[j & 3];
    for (int j = 0; j < n; j++) sum += rows[i * n + j];
    shared[l] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (atomic_cmpxchg(count, l, i) == 3) printf("%f's\\n", sum);
    y[i] *= sub_group_reduce_add(shared[127 - l]) + own[l];
}
"""


def run(module, passes, *flags, print_after=()):
    parser = argparse.ArgumentParser()
    opt.add_options(parser)
    return opt.run(sources.load(module), passes, print_after, parser.parse_args(flags))


@pytest.fixture(scope="module")
def dumps():
    """The text after each pass, and at the end."""
    text = run(toolchain.bitcode(SOURCE, "-g"), NAMES, "--cpu=avx512", print_after=NAMES[:-1])
    text, marker, last = text.rpartition(";; form vector")
    return dict(zip(NAMES, [*re.split(r"(?m)^; after .*\n", text)[1:], marker + last]))


@pytest.mark.parametrize("at", range(1, len(NAMES)), ids=NAMES[:-1])
def test_the_rest_of_the_passes_give_the_same_code_from_the_text(dumps, at):
    assert run(dumps[NAMES[at - 1]], NAMES[at:], "--cpu=avx512") == dumps["vectorise"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scale=4", "scale='4'", "not the fields"),
        ("scale=4", "stride=4", "not the fields"),
        ("scale=4", "scale=(", "not the fields"),
        ("scale=4", "scale=0", "make no sense"),
        ("region=2,", "region=99,", "names no region"),
        (";; input 0", "; input 0", "an argument for each input"),
        (";; form staged", ";; form stage", "no form 'stage'"),
        ("row_lanes=32", "row_lanes=3", "no valid width"),
        ("stage=1", "stage=2", "a stage is missing"),
    ],
)
def test_a_text_that_makes_no_sense_is_refused(dumps, old, new, message):
    with pytest.raises(InvalidModuleError, match=message):
        run(dumps["split-barriers"].replace(old, new), ["vectorise"])


def test_a_native_operation_is_refused_for_another_cpu(dumps):
    with pytest.raises(InvalidModuleError, match="no such operation"):
        run(dumps["scalarise"], ["simplify"], "--cpu=neon")
