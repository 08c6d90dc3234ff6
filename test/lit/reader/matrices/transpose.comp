// The three ways to transpose: 2x2, 4x4 and any other shape. Each float starts as its own index.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 --scalar-block-layout %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind 0=f32:0..26 --bind "1=f32[26]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
#extension GL_EXT_scalar_block_layout : require
layout(scalar, binding = 0) buffer In { mat2 small; mat4 large; mat3x2 wide; };
layout(scalar, binding = 1) buffer Out { mat2 of_small; mat4 of_large; mat2x3 of_wide; };

void main() {
    // CHECK: shufflevector <2 x float> {{.+}} <i32 0, i32 2>
    // OUT: 1 = [0.0, 2.0, 1.0, 3.0,
    of_small = transpose(small);
    // CHECK: shufflevector <4 x float> {{.+}} <i32 0, i32 4>
    // OUT-SAME: 4.0, 8.0, 12.0, 16.0, 5.0, 9.0, 13.0, 17.0,
    // OUT-SAME: 6.0, 10.0, 14.0, 18.0, 7.0, 11.0, 15.0, 19.0,
    of_large = transpose(large);
    // CHECK: insertelement <3 x float>
    // OUT-SAME: 20.0, 22.0, 24.0, 21.0, 23.0, 25.0]
    of_wide = transpose(wide);
}
