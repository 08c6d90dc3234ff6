"""Nothing that can end the process runs ahead of the test that guards it."""

import numpy as np
import pytest
import toolchain
from cpu.build import TARGETS, in_a_new_process, llvm, shader

from spv2llvm import Image


@pytest.mark.parametrize(
    "guard, value",
    [
        ("i >= 0 && i < 2", "textureLod(all[i], vec2(0.5), 0).x"),
        ("uint(i) < 2", "textureSize(all[i], 0).x"),
        ("uint(i) < textureQueryLevels(all[0])", "texelFetch(all[0], ivec2(0), i).x"),
    ],
)
def test_a_guarded_index_into_the_table_of_images(guard, value):
    module = toolchain.glsl(f"""
        layout(binding = 0) buffer B {{ float y; }}; layout(binding = 1) uniform sampler2D all[2];
        layout(push_constant) uniform P {{ int i; }};
        void main() {{ y = {guard} ? {value} : -1; }}""")
    script = """
        image = spv2llvm.Image(np.full((2, 2, 1), 2, "f4"), mips=[np.full((1, 1, 1), 2, "f4")])
        k, y = spv2llvm.jit(MODULE), np.zeros(1, "f4")
        for i in (1, -1, 2**30, -2**31):
            k(bindings={(0, 0): y, (0, 1): [image] * 2}, push_constants={"i": i}, groups=1)
            print(y[0])"""
    assert in_a_new_process(script, module).split() == ["2.0", "-1.0", "-1.0", "-1.0"]


@pytest.mark.parametrize("index", ["i / (max(i, m) / m)", "i % (max(i, m) / m)", "i / (i / m + 1)"])
def test_a_division_in_an_index(index):
    module = toolchain.bitcode(f"""kernel void k(global int *y, global int *x, uint m) {{
        uint i = get_global_id(0); y[i] = x[{index}]; }}""")
    script = """
        y = np.zeros(200, "i4")
        spv2llvm.jit(MODULE)(y, np.arange(200, dtype="i4"), 70, global_size=200)
        print(*y)"""
    wanted = [eval(index.replace("/", "//"), {"i": i, "m": 70}) for i in range(200)]
    assert list(map(int, in_a_new_process(script, module).split())) == wanted


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("bits", [40, 48, 56])
def test_ir_that_trips_an_assertion_in_llvm(bits, target):
    k = llvm(
        f"""%second = getelementptr i8, gptr %x, i64 4
        %low = load i32, gptr %x
        %high = load i32, gptr %second
        %wide.low = zext i32 %low to i{bits}
        %wide.high = zext i32 %high to i{bits}
        %shifted = shl i{bits} %wide.high, 32
        %whole = or i{bits} %wide.low, %shifted
        %signed = sext i{bits} %whole to i64
        store i64 %signed, gptr %y""",
        "ptr %y, ptr %x",
        target=TARGETS[target],
    )
    y = np.zeros(1, np.int64)
    k(y, np.array([5, -3], np.int32), global_size=1)
    assert y[0] == (-3 << 32) + 5


def test_a_robust_index_outside_an_array_of_descriptors_reads_zero_and_writes_nothing():
    k = shader(
        """#extension GL_EXT_nonuniform_qualifier : require
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer B { ivec2 y[]; };
        layout(binding = 1) buffer A { int v; } arrays[2];
        layout(binding = 2, r32i) uniform iimage1D images[2];
        void main() {
            int i = int(gl_LocalInvocationIndex), at = nonuniformEXT(i - 1);
            y[i] = ivec2(arrays[at].v, imageLoad(images[at], 0).x);
            arrays[at].v = i;
            imageStore(images[at], 0, ivec4(i));
        }""",
        bounds="robust",
    )
    y, arrays, texels = np.ones((4, 2), "i4"), np.int32([[7], [8]]), np.int32([[[5]], [[6]]])
    k(bindings={(0, 0): y, (0, 1): list(arrays), (0, 2): list(map(Image, texels))}, groups=1)
    assert y.tolist() == [[0, 0], [7, 5], [8, 6], [0, 0]]
    assert arrays.ravel().tolist() == texels.ravel().tolist() == [1, 2]
