"""What the `record_*` scripts run on real drivers, and `test_drivers.py` on spv2llvm."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

RECORDED = Path(__file__).with_name("drivers.json")
WIDTH, HEIGHT = 5, 3  # odd, so that helper lanes take part
SHAPES = {
    "2D": (8, 16), "3D": (4, 4, 8), "2DArray": (3, 8, 8), "Cube": (6, 4, 4), "2DShadow": (4, 8),
}  # fmt: skip
# From `uv`, which runs from 0 to 1 across the picture, to places all around an image.
PLACE = "vec3 p = vec3(uv.x * 2.9 - 0.83, uv.y * 2.3 - uv.x - 0.31, uv.x * uv.y * 3.1 - 0.67);"


class Case(NamedTuple):
    call: str
    sampler: dict
    dim: str = "2D"
    levels: int = 1
    tolerance: float = 1e-5

    def texels(self):
        """Each mip level."""
        shape, channels = np.array(SHAPES[self.dim]), 1 if "Shadow" in self.dim else 4
        sizes = [(*shape >> level, channels) for level in range(self.levels)]
        return [(np.arange(np.prod(s)).reshape(s) ** 2 % 61 / 64).astype("f4") for s in sizes]

    def shader(self):
        return f"""layout(binding = 0) uniform sampler{self.dim} t;
            layout(binding = 1) buffer B {{ vec4 y[][{WIDTH}]; }}; layout(location = 0) in vec2 uv;
            void main() {{ {PLACE}
                y[int(gl_FragCoord.y)][int(gl_FragCoord.x)] = vec4({self.call}); }}"""

    def kernel(self):
        return f"""kernel void k(global float4 *y, read_only image{self.dim.lower()}_t t,
                                 sampler_t s) {{
            int i = get_global_id(0);
            float4 p = (float4)(i * 0.217f - 1.03f, i % 4 * 0.59f - 0.41f, i % 3 * 0.73f - 0.3f, 0);
            y[i] = read_imagef(t, s, {self.call}); }}""".replace("2darray", "2d_array")


MODES = ("clamp_to_edge", "clamp_to_border", "repeat", "mirrored_repeat")
FILTERS = ("nearest", "linear")
TRILINEAR = {"mip_filter": "linear", "address": "repeat"}
VULKAN = {
    **{
        f"{filter} {mode}": Case("texture(t, p.xy)", {"filter": filter, "address": mode})
        for filter in FILTERS
        for mode in (*MODES, "mirror_clamp_to_edge")
    },
    "3D": Case("texture(t, p)", {"address": "mirrored_repeat"}, "3D"),
    "layers": Case("textureOffset(t, p, ivec2(-2, 3))", {"address": "repeat"}, "2DArray"),
    "cube": Case("texture(t, p - 0.4)", {}, "Cube"),
    "cube corner": Case("texture(t, 1 + p / 20)", {}, "Cube"),
    "cube gather": Case("textureGather(t, p - 0.4, 1)", {}, "Cube"),
    "gather": Case("textureGather(t, p.xy, 2)", {"address": "repeat"}),
    "shadow": Case("texture(t, vec3(p.xy, 0.4))", {"compare": "less"}, "2DShadow"),
    "explicit level": Case("textureLod(t, p.xy, p.z + 1)", TRILINEAR, levels=4),
    "nearest level": Case("textureLod(t, p.xy, p.z + 1)", {}, levels=4),
    # Vulkan lets a driver approximate the scale factor, and keep four bits of its logarithm.
    "implicit level": Case("texture(t, uv * 0.9, 0.25)", TRILINEAR, levels=4, tolerance=1 / 16),
    "level query": Case("textureQueryLod(t, uv).xyxy", TRILINEAR, levels=4, tolerance=1 / 16),
    "fine derivatives": Case("dFdxFine(p.yz), dFdyFine(p.z), fwidthFine(p.z * p.x)", {}),
    "coarse derivatives": Case("dFdxCoarse(p.xy), dFdyCoarse(p.xy)", {}),
}
OPENCL = {
    **{
        f"{filter} {mode}": Case("p.xy", {"filter": filter, "address": mode})
        for filter in FILTERS
        for mode in MODES
    },
    "in texels": Case("p.xy * 7", {"address": "clamp_to_border", "normalized": False}),
    "3D": Case("p", {"address": "repeat"}, "3D"),
    "layers": Case("p", {}, "2DArray"),
}


def record(api, driver, values):
    found = json.loads(RECORDED.read_text()) | {api: driver}
    found |= {f"{api} {name}": v.astype(float).round(6).tolist() for name, v in values.items()}
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in found.items()]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
