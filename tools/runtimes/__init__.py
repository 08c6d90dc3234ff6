"""Runs a launch on spv2llvm, on an OpenCL driver or on a Vulkan driver, for the tools beside it.

Each of the modules `product`, `opencl_device` and `vulkan_device` has a context manager
`prepared(launch, module)`. It gives two functions: one runs the launch, and the other gives each
resource's arrays as they are then. The launch's own arrays are not changed. The module is compiled
by the first run, when the arrays have been copied, so that the two can be timed apart.
"""

import os
from typing import NamedTuple

import numpy as np

ENTRY = "work"  # a kernel's usual name; a shader's is "main"


class Local(NamedTuple):
    """A kernel's argument that points to local memory. It is given among the scalars."""

    nbytes: int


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
    local: tuple | None  # None lets an OpenCL runtime choose, and `groups` then counts invocations
    entry: str = ENTRY
    places: tuple = ()  # the resources' places among a kernel's arguments, if they are not first
    constants: tuple = ()  # a shader's spec constants from id 0 on, of 32 bits each
    subgroup_size: int | None = None  # the size that a shader counts on, which a driver must have
    shader_entry: str = "main"

    def arguments(self, memory, local_memory):
        """A kernel's arguments, from a runtime's resources and its type for local memory."""
        given = [local_memory(v.nbytes) if isinstance(v, Local) else v for v in self.scalars]
        for at, each in zip(self.places or range(len(memory)), memory):
            given.insert(at, each)
        return given

    def as_shader(self):
        """The launch of the shader that is made of a kernel, whose resources come first."""
        constants = tuple(map(np.uint32, (*self.local, 1, 1)[:3]))
        return self._replace(is_shader=True, constants=constants, shader_entry=self.entry)

    @property
    def global_size(self):
        if self.local is None:
            return self.groups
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
