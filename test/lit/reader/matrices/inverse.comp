// Each inverse is multiplied by its determinant, which gives whole numbers.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 --scalar-block-layout %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind "1=i32[32]" \
// RUN:   --bind 0=f64:1,2,3,4,2,1,3,1,3,2,1,1,1,1,2,3,1,2,5,7,3,1,3,5,4,3,7,12,10 \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
#extension GL_EXT_scalar_block_layout : require
layout(scalar, binding = 0) buffer In { dmat2 m2; dmat3 m3; dmat4 m4; };
layout(scalar, binding = 1) buffer Out {
    ivec3 determinants;
    ivec2 of2[2];
    ivec3 of3[3];
    ivec4 of4[4];
};

void main() {
    // CHECK-NOT: __spirv_glsl_{{Determinant|MatrixInverse}}
    // CHECK:     fdiv contract double 1.000000e+00,
    // CHECK-NOT: __spirv_glsl_{{Determinant|MatrixInverse}}
    dvec3 d = dvec3(determinant(m2), determinant(m3), determinant(m4));
    determinants = ivec3(d);
    for (int i = 0; i < 2; i++) of2[i] = ivec2(round(inverse(m2)[i] * d.x));
    for (int i = 0; i < 3; i++) of3[i] = ivec3(round(inverse(m3)[i] * d.y));
    for (int i = 0; i < 4; i++) of4[i] = ivec4(round(inverse(m4)[i] * d.z));
}

// OUT:      1 = [-2, -3, 2,
// OUT-SAME: 4, -2, -3, 1,
// OUT-SAME: 1, 2, -7, 1, -1, -1, -2, -1, 5,
// OUT-SAME: -1, 1, -8, 3, -9, 5, -4, 1, 8, -4, 6, -2, -3, 1, -2, 1]
