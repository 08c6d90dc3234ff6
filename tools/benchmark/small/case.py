"""A workload, written once in the common subset of OpenCL C and GLSL."""

from dataclasses import dataclass, field

import compilers
import numpy as np
from runtimes import Launch, Resource
from workload import Answer, Workload

TYPES = {  # OpenCL C's name and GLSL's
    "float32": ("float", "float"),
    "int32": ("int", "int"),
    "uint32": ("uint", "uint"),
    "uint8": ("uchar", "uint8_t"),
    "int8": ("char", "int8_t"),
}
OPENCL = """
#define float(x) ((float)(x))
#define int(x) ((int)(x))
#define uint(x) ((uint)(x))
#define uint8_t(x) ((uchar)(x))
#define vec2(x, y) ((float2)(x, y))
#define V4 float4
#define ID(axis) ((int)get_global_id(axis))
#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((int)get_group_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define SAMPLE(image, at) read_imagef(image, bilinear, at)
constant sampler_t bilinear =
    CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
"""
GLSL = """#version 460
#extension GL_EXT_shader_8bit_storage : enable
#define V4 vec4
#define ID(axis) int(gl_GlobalInvocationID[axis])
#define LOCAL_ID int(gl_LocalInvocationID.x)
#define GROUP_ID int(gl_WorkGroupID.x)
#define SYNC barrier()
#define SAMPLE(image, at) textureLod(image, at, 0.0)
"""


@dataclass
class Case:
    body: str
    arrays: dict  # the first one is the result; one named `picture` is an RGBA image
    scalars: dict
    items: tuple  # rounded up to whole work-groups
    local: tuple
    expected: np.ndarray
    tolerance: float = 0
    shared: list = field(default_factory=list)

    def launch(self, is_shader):
        resources = [
            Resource("texture" if name == "picture" else "buffer", [array])
            for name, array in self.arrays.items()
        ]
        groups = tuple(-(-count // size) for count, size in zip(self.items, self.local))
        return Launch(is_shader, resources, list(self.scalars.values()), groups, self.local)

    def opencl(self):
        parameters = [
            f"read_only image2d_t {name}"
            if name == "picture"
            else f"global {'const ' * bool(at)}{TYPES[array.dtype.name][0]} *{name}"
            for at, (name, array) in enumerate(self.arrays.items())
        ]
        parameters += [f"{TYPES[v.dtype.name][0]} {name}" for name, v in self.scalars.items()]
        shared = "".join(f"local {each};" for each in self.shared)
        head = f"{OPENCL}kernel void work({', '.join(parameters)})"
        return f"{head} {{{shared}{self.body}}}"

    def glsl(self):
        sizes = ", ".join(f"local_size_{axis} = {size}" for axis, size in zip("xyz", self.local))
        lines = [GLSL, f"layout({sizes}) in;", *(f"shared {each};" for each in self.shared)]
        for at, (name, array) in enumerate(self.arrays.items()):
            member = f"{TYPES[array.dtype.name][1]} {name}[]"
            block = f"{'readonly ' * bool(at)}buffer Block{at} {{ {member}; }}"
            what = f"uniform sampler2D {name}" if name == "picture" else block
            lines.append(f"layout(binding = {at}) {what};")
        members = "".join(f"{TYPES[v.dtype.name][1]} {name};" for name, v in self.scalars.items())
        lines.append(f"layout(push_constant) uniform Scalars {{ {members} }};")
        return "\n".join([*lines, f"void main() {{{self.body}}}"])

    def workload(self):
        modules = {"CL": compilers.opencl(self.opencl()), "VK": compilers.glsl(self.glsl())}
        launches = {api: (self.launch(api == "VK"), module) for api, module in modules.items()}
        return Workload(launches, {0: Answer(self.expected, self.tolerance)})
