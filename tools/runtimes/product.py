"""A launch on spv2llvm's JIT."""

import contextlib
import functools

import spv2llvm


def _argument(kind, array):
    if kind in ("buffer", "uniform"):
        return array
    sampler = spv2llvm.Sampler("linear" if array.itemsize == 1 else "nearest")
    return spv2llvm.Image(array, sampler if kind == "texture" else None)


@contextlib.contextmanager
def prepared(launch, module, **options):
    """The options are those of `spv2llvm.jit`, and a run takes those of a launch."""
    arrays = [[array.copy() for array in resource.arrays] for resource in launch.resources]
    given = []
    for (kind, _), copies in zip(launch.resources, arrays):
        each = [_argument(kind, array) for array in copies]
        given.append(each if len(each) > 1 else each[0])
    if launch.is_shader:
        if launch.constants:
            options["spec_constants"] = dict(enumerate(launch.constants))
        if launch.subgroup_size:
            options["subgroup_size"] = launch.subgroup_size
        arguments = []
        wanted = {"groups": launch.groups, "push_constants": launch.push_constants or None}
        wanted["bindings"] = {(0, at): each for at, each in enumerate(given)}
    else:
        options["entry"] = launch.entry
        arguments = launch.arguments(given, spv2llvm.LocalMemory)
        wanted = {"global_size": launch.global_size, "local_size": launch.local}
    kernel = functools.cache(lambda: spv2llvm.jit(module, **options))
    yield lambda **more: kernel()(*arguments, **wanted, **more), lambda: arrays
