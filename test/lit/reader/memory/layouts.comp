// Offsets, strides and RowMajor fix the layout. Each float of the input starts as its own index.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind 0=f32:0..36 --bind "1=f32[16]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
// CHECK: %In = type <{ <3 x float>, float, [16 x i8], [2 x <{ float, [12 x i8] }>],
layout(std140, binding = 0) buffer In {
    vec3 v;                                 // floats 0 to 2
    float after;                            // 3
    layout(offset = 32) float spaced[2];    // 8 and 12
    layout(row_major) mat2x3 by_row;        // rows from 16, 20 and 24
    layout(column_major) mat2x3 by_column;  // columns from 28 and 32
};
layout(std430, binding = 1) buffer Out { float picked[8]; mat2x3 copy; };

void main() {
    int one = int(v.y);
    picked = float[](
        v.z, after, spaced[one], by_row[one][2], by_row[0][one], by_column[one][2],
        (by_row * vec2(1, 100)).y, by_row[one].x);
    copy = by_row;
    by_row = by_column;
    v = vec3(-1);
}

// OUT:      0 = [-1.0, -1.0, -1.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 28.0, 32.0, 18.0, 19.0, 29.0, 33.0, 22.0, 23.0, 30.0, 34.0, 26.0, 27.0, 28.0, 29.0, 30.0, 31.0, 32.0, 33.0, 34.0, 35.0]
// OUT-NEXT: 1 = [2.0, 3.0, 12.0, 25.0, 20.0, 34.0, 2120.0, 17.0, 16.0, 20.0, 24.0, 0.0, 17.0, 21.0, 25.0, 0.0]
