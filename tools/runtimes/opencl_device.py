"""A launch on the first OpenCL device."""

import contextlib
import functools

import numpy as np
import pyopencl as cl

ORDERS = {1: cl.channel_order.R, 4: cl.channel_order.RGBA}
CHANNELS = {"uint8": cl.channel_type.UNORM_INT8, "uint32": cl.channel_type.UNSIGNED_INT32}


@functools.cache
def _context():
    return cl.Context(cl.get_platforms()[0].get_devices()[:1])


@functools.cache
def _queue():
    return cl.CommandQueue(_context())


def _memory(kind, array):
    context, flags = _context(), cl.mem_flags.COPY_HOST_PTR
    if kind == "buffer":
        return cl.Buffer(context, flags, hostbuf=array)
    format = cl.ImageFormat(ORDERS[array.shape[2]], CHANNELS[array.dtype.name])
    return cl.create_image(context, flags, format, array.shape[1::-1], hostbuf=array)


def _content(resource, memory):
    array = np.empty_like(resource.arrays[0])
    whole = {} if resource.kind == "buffer" else {"origin": (0, 0), "region": array.shape[1::-1]}
    cl.enqueue_copy(_queue(), array, memory, **whole)
    return [array]


@contextlib.contextmanager
def prepared(launch, module):
    """The module is SPIR-V, or the text of OpenCL C."""
    memory = [_memory(kind, array) for kind, (array,) in launch.resources]

    @functools.cache
    def kernel():
        built = cl.Kernel(cl.Program(_context(), module).build(), launch.entry)
        for at, value in enumerate(launch.arguments(memory, cl.LocalMemory)):
            built.set_arg(at, value)
        return built

    def run():
        cl.enqueue_nd_range_kernel(_queue(), kernel(), launch.global_size, launch.local).wait()

    yield run, lambda: list(map(_content, launch.resources, memory))
