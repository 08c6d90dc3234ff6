// GLSL.std.450, on values for which every result is exact.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind 0=f32:-2.75,12,2.5,-0.5 --bind "1=f32[6x2]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
layout(binding = 0) buffer In { vec4 x; };
layout(binding = 1) buffer Out { vec2 found[]; };

void main() {
    // OUT: 1 =
    float whole;
    int exponent;
    // CHECK: @_Z23__spirv_glsl_ModfStructf(
    // OUT-SAME: [-0.75, -2.0]
    found[0] = vec2(modf(x.x, whole), whole);
    // CHECK: __spirv_glsl_FrexpStruct
    // OUT-SAME: [0.75, 4.0]
    found[1] = vec2(frexp(x.y, exponent), exponent);
    // CHECK: __spirv_glsl_RoundEven
    // OUT-SAME: [-3.0, 2.0]
    found[2] = roundEven(x.xz);
    // CHECK: __spirv_glsl_Fract
    // OUT-SAME: [0.25, 0.5]
    found[3] = fract(x.xw);
    // CHECK: __spirv_glsl_SMinii
    // CHECK: __spirv_glsl_UMinjj
    // OUT-SAME: [-2.0, 12.0]
    found[4] = vec2(min(int(x.x), int(x.y)), min(uint(int(x.x)), uint(x.y)));
    // CHECK: __spirv_glsl_FMix
    // CHECK: __spirv_glsl_FClamp
    // OUT-SAME: [9.625, 2.5]
    found[5] = vec2(mix(x.y, x.z, 0.25), clamp(x.y, x.w, x.z));
}
