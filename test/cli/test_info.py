import json
from pathlib import Path

import numpy as np
import toolchain

import spv2llvm

SHADER = """
struct Light { vec3 place; float power; ivec2 cell; };
layout(local_size_x = 2, local_size_y = 3) in;
layout(constant_id = 7) const float GAIN = 1.5;
layout(set = 1, binding = 2, std140)
uniform Scene { float steps[2]; mat3 m; Light lights[2]; } scene;
layout(binding = 0) buffer Out { float total; uint rest[]; };
void main() {
    total = GAIN * scene.lights[1].power + scene.m[2][1] + scene.steps[1];
    rest[2] = scene.lights[0].cell.y;
}"""


def test_layouts_can_be_given_to_the_kernel():
    binary = toolchain.glsl(SHADER)
    bindings = {each.name: each for each in spv2llvm.info(binary).bindings}
    scene, out = np.zeros(1, bindings["scene"].dtype), np.zeros(1, bindings["Out"].sized(3))
    scene["lights"]["power"][0, 1], scene["lights"]["cell"][0, 0] = 10, (4, 9)
    scene["m"][0, 2, 1], scene["steps"]["value"][0, 1] = 200, 3000
    spv2llvm.jit(binary)(bindings={"scene": scene, "Out": out}, groups=1)
    assert (out["total"][0], out["rest"][0].tolist()) == (3215, [0, 0, 9])


def test_json(command):
    Path("a.spv").write_bytes(toolchain.glsl(SHADER))
    found = json.loads(command("info a.spv --json").out)
    assert found["entry_points"][0]["local_size"] == [2, 3, 1]
    assert found["spec_constants"] == [
        {"id": 7, "name": "GAIN", "dtype": "float32", "default": 1.5}
    ]
    (scene,) = [each for each in found["bindings"] if each["set"] == 1]
    assert [field["offset"] for field in scene["dtype"]["fields"]] == [0, 32, 80]


def test_a_name_cannot_act_on_the_terminal(command):
    Path("a.spvasm").write_text(Path("saxpy.spvasm").read_text().replace('"y"', '"\x1b[2Jy"'))
    assert "argument 0 \\x1b[2Jy: float*" in command("info a.spvasm").out


def test_types_that_share_their_parts():
    structs = "".join(f"%t{n + 1} = OpTypeStruct %t{n} %t{n}\n" for n in range(34))
    names = "".join(f'OpName %t{n + 1} "S{n}"\n' for n in range(34))
    text = f"""OpCapability Shader
        OpMemoryModel Logical GLSL450
        {names}
        OpDecorate %v Binding 3
        %t0 = OpTypeFloat 32
        {structs}
        %p = OpTypePointer Uniform %t34
        %v = OpVariable %p Uniform"""
    assert [each.binding for each in spv2llvm.info(text).bindings] == [3]
