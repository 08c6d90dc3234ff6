"""Runs a kernel as the compute shader that is made of it: on the JIT, and on lavapipe."""

import functools
import sys

import numpy as np
import toolchain

import spv2llvm

sys.path += [str(toolchain.ROOT / "tools"), str(toolchain.ROOT / "tools/differential")]
from remote import Remote
from runtimes import Launch, Local, Resource, driver_variables, product

__all__ = ["Local", "Resource", "both", "on_jit", "on_lavapipe", "shader"]


def shader(source, *flags, **options):
    binary = spv2llvm.to_spirv(toolchain.bitcode(source, *flags), target="vulkan", **options)
    return toolchain.validate(binary, "vulkan1.3")


def _launch(arguments, groups, local):
    """The arrays have to come first. Scalars are given with any padding between them."""
    resources = [
        each if isinstance(each, Resource) else Resource("buffer", [each])
        for each in arguments
        if isinstance(each, np.ndarray | Resource)
    ]
    sizes = [each.nbytes if isinstance(each, Local) else 0 for each in arguments]
    scalars = [each for each in arguments if isinstance(each, np.generic)]
    constants = tuple(map(np.uint32, [*(*local, 1, 1)[:3], *sizes]))
    return Launch(True, resources, scalars, groups, local, constants=constants, shader_entry="k")


def on_jit(module, *arguments, groups=(1,), local=(1,)):
    """The arrays after the launch."""
    with product.prepared(_launch(arguments, groups, local), module, subgroup_size=8) as (run, got):
        run()
        return [arrays[0] for arrays in got()]


@functools.cache
def _lavapipe():
    variables = driver_variables(toolchain.TOOLS.with_name("lavapipe"))
    return Remote(variables | {"LP_NATIVE_VECTOR_WIDTH": "256"}, patience=120)  # subgroups of 8


def on_lavapipe(module, *arguments, groups=(1,), local=(1,)):
    return [
        each[0] for each in _lavapipe()("drivers.run", _launch(arguments, groups, local), module)
    ]


def both(module, *arguments, **sizes):
    """The arrays, on which the two must agree."""
    ours, theirs = on_jit(module, *arguments, **sizes), on_lavapipe(module, *arguments, **sizes)
    for mine, other in zip(ours, theirs):
        np.testing.assert_array_equal(mine, other)
    return theirs
