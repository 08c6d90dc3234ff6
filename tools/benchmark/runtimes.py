"""Prepares a case on one runtime. Each function gives `launch` and `result`."""

import functools

import numpy as np


def spv2llvm(case, binary, api):
    import spv2llvm

    kernel = spv2llvm.jit(binary)
    arrays = [spv2llvm.Image(a) if name == "picture" else a for name, a in case.arrays.items()]
    if api == "cl":
        sizes = {"global_size": case.global_size, "local_size": case.local}
        launch = functools.partial(kernel, *arrays, *case.scalars.values(), **sizes)
    else:
        given = {"groups": case.groups, "push_constants": case.push_constants}
        bindings = {(0, at): array for at, array in enumerate(arrays)}
        launch = functools.partial(kernel, bindings=bindings, **given)
    return launch, lambda: arrays[0]


@functools.cache
def _queue():
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    return context, cl.CommandQueue(context)


def opencl(case, binary, _):
    import pyopencl as cl

    (context, queue), flags = _queue(), cl.mem_flags.COPY_HOST_PTR
    kernel = cl.Kernel(cl.Program(context, binary).build(), "work")
    rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
    memory = [
        cl.create_image(context, flags, rgba, array.shape[1::-1], hostbuf=array)
        if name == "picture"
        else cl.Buffer(context, flags, hostbuf=array)
        for name, array in case.arrays.items()
    ]
    kernel.set_args(*memory, *case.scalars.values())

    def launch():
        cl.enqueue_nd_range_kernel(queue, kernel, case.global_size, case.local).wait()

    def result():
        array = np.empty_like(next(iter(case.arrays.values())))
        cl.enqueue_copy(queue, array, memory[0])
        return array

    return launch, result


def vulkan(case, binary, _):
    import vulkan_device

    return vulkan_device.device().prepare(case, binary)
