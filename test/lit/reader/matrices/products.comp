// No matrix here is symmetric, and `m` is not square. Matrices are listed column by column.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 --scalar-block-layout %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind 0=f32:1,2,3,4,5,6,1,-1,2,5,1,10,100,2,-3 \
// RUN:   --bind "1=f32[23]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
#extension GL_EXT_scalar_block_layout : require
layout(scalar, binding = 0) buffer In { mat2x3 m; mat2 n; vec3 c; vec2 r; };
layout(scalar, binding = 1) buffer Out { vec3 mr; vec2 cm; mat2x3 scaled, mn, outer; };

void main() {
    // CHECK-NOT: __spirv_
    // CHECK:     fmul contract <3 x float>
    // CHECK:     fadd contract <3 x float>
    // CHECK-NOT: __spirv_
    // OUT:      1 = [-10.0, -11.0, -12.0,
    mr = m * r;
    // OUT-SAME: 321.0, 654.0,
    cm = c * m;
    // OUT-SAME: -3.0, -6.0, -9.0, -12.0, -15.0, -18.0,
    scaled = m * r.y;
    // OUT-SAME: -3.0, -3.0, -3.0, 22.0, 29.0, 36.0,
    mn = m * n;
    // OUT-SAME: 2.0, 20.0, 200.0, -3.0, -30.0, -300.0]
    outer = outerProduct(c, r);
}
