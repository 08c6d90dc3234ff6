"""A workload, written once in the common subset of OpenCL C and GLSL."""

import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from runtimes import Launch, Resource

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

    def is_right(self, result):
        return bool((np.abs(result.astype(float) - self.expected) <= self.tolerance).all())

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

    def spirv(self):
        """As an OpenCL kernel and as a Vulkan shader."""
        commands = [
            "clang-19 -target spir64 -cl-std=CL3.0 -O2 -emit-llvm -c in.cl -o in.bc",
            "llvm-spirv-19 --spirv-max-version=1.4 in.bc -o cl.spv",
            "glslang -V --quiet --target-env vulkan1.2 in.comp -o vk.spv",
        ]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.cl").write_text(self.opencl())
            Path(folder, "in.comp").write_text(self.glsl())
            for command in commands:
                subprocess.run(command.split(), cwd=folder, check=True)
            return {api: Path(folder, f"{api}.spv").read_bytes() for api in ("cl", "vk")}
