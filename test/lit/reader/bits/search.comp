// The highest bit of a negative number is its highest zero. There is none in 0 and -1.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 8 --bind "0=i32:0,-1,1,12,-2,-12,2147483647,-2147483648" \
// RUN:   --bind "1=i32[8x4]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
layout(binding = 0) buffer In { int given[]; };
layout(binding = 1) buffer Out { ivec4 found[]; };

void main() {
    int x = given[gl_WorkGroupID.x];
    // CHECK: __spirv_glsl_FindILsb
    // CHECK: __spirv_glsl_FindUMsb
    // CHECK: __spirv_glsl_FindSMsb
    // CHECK: @llvm.bitreverse.i32
    found[gl_WorkGroupID.x] = ivec4(findLSB(x), findMSB(uint(x)), findMSB(x), bitfieldReverse(x));
}

// OUT: 1 =
// OUT-SAME: [-1, -1, -1, 0]
// OUT-SAME: [0, 31, -1, -1]
// OUT-SAME: [0, 0, 0, -2147483648]
// OUT-SAME: [2, 3, 3, 805306368]
// OUT-SAME: [1, 31, 0, 2147483647]
// OUT-SAME: [2, 31, 3, 805306367]
// OUT-SAME: [0, 30, 30, -2]
// OUT-SAME: [31, 31, 30, 1]
