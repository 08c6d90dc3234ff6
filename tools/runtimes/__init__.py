"""Runs a launch on spv2llvm, on an OpenCL driver or on a Vulkan driver, for the tools beside it.

Each of the modules `product`, `opencl_device` and `vulkan_device` has a context manager
`prepared(launch, module)`. It gives two functions: one runs the launch, and the other gives each
resource's arrays as they are then. The launch's own arrays are not changed.
"""

import os
from typing import NamedTuple

ENTRY = "work"  # a kernel's name; a shader's is "main"


class Resource(NamedTuple):
    """A binding, or a pointer or image argument. Texels have the shape (height, width, channels).

    Texels of 32 bits are unfiltered integers. Bytes are normalised, and filtered linearly.
    """

    kind: str  # "buffer", "uniform" (a uniform buffer), "texture" or "image"
    arrays: list  # several for an array of descriptors


class Launch(NamedTuple):
    """A kernel's arguments are the resources, and then the scalars. A shader has the resources as
    bindings of set 0, and the scalars as push constants.
    """

    is_shader: bool
    resources: list
    scalars: list
    groups: tuple
    local: tuple

    @property
    def global_size(self):
        return tuple(count * size for count, size in zip(self.groups, self.local))

    @property
    def push_constants(self):
        return b"".join(value.tobytes() for value in self.scalars)


def driver_variables(prefix):
    """The environment variables that select the driver in a conda prefix, with its caches off."""
    return {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"),
        "VK_DRIVER_FILES": os.pathsep.join(map(str, prefix.glob("share/vulkan/icd.d/lvp*"))),
        "MESA_SHADER_CACHE_DISABLE": "true",
        "POCL_KERNEL_CACHE": "0",
        "PYOPENCL_NO_CACHE": "1",
    }
