"""Updates drivers.json from an OpenCL device: `python -m images.record_opencl`, in `test`."""

import numpy as np
import pyopencl as cl
from images.driver_cases import HEIGHT, OPENCL, WIDTH, record


def run(context, case):
    (texels,), given, queue = case.texels(), case.sampler, cl.CommandQueue(context)
    format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    image = cl.create_image(
        context,
        cl.mem_flags.COPY_HOST_PTR,
        format,
        shape=texels.shape[-2::-1],
        hostbuf=texels,
        is_array="Array" in case.dim,
    )
    mode = given.get("address", "clamp_to_edge").replace("_to_border", "").upper()
    filter = getattr(cl.filter_mode, given.get("filter", "linear").upper())
    sampler = cl.Sampler(
        context, given.get("normalized", True), getattr(cl.addressing_mode, mode), filter
    )
    values = np.zeros(4 * WIDTH * HEIGHT, np.float32)
    results = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, values.nbytes)
    cl.Program(context, case.kernel()).build().k(
        queue, (WIDTH * HEIGHT,), None, results, image, sampler
    )
    cl.enqueue_copy(queue, values, results)
    return values


def main():
    platform = cl.get_platforms()[0]
    context, version = cl.Context(platform.get_devices()[:1]), platform.version.split()[2:4]
    record("OpenCL", " ".join(version), {name: run(context, case) for name, case in OPENCL.items()})


if __name__ == "__main__":
    main()
