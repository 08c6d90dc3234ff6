// A sum steps back where it was rounded away from zero, and then loses a subnormal.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --cpu=avx2 --passes=scalarise %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 2 --bind 0=f32:16777216,2e-38 --bind 1=f32:3,-1.5e-38 > %t.out
// RUN: FileCheck %s --check-prefix=OUT < %t.out

// CHECK:     [[SUM:%[0-9]+]] = fadd float
// CHECK:     [[BITS:%[0-9]+]] = bitcast float [[SUM]] to i32
// CHECK:     sub i32 [[BITS]], 1
// CHECK:     fcmp olt float {{.*}}, 0x3810000000000000
// CHECK:     store float
// OUT:       [1.6777218e+07, 0.0]
#version 460
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(capabilities = [4465], 4460, 32);  // DenormFlushToZero
spirv_execution_mode(capabilities = [4468], 4463, 32);  // RoundingModeRTZ
layout(binding = 0) buffer Y { float y[]; };
layout(binding = 1) readonly buffer X { float x[]; };

void main() { y[gl_WorkGroupID.x] += x[gl_WorkGroupID.x]; }
