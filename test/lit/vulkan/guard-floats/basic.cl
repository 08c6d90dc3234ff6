// A huge divisor is scaled down, and the root of a negative number is a NaN.
// RUN: %clang -O2 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=guard-floats %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --bind x=f32:3e38,1.5e38,-1 | FileCheck %s --check-prefix=OUT

// CHECK: fcmp ogt float {{%.*}}, 0x45F0000000000000
// CHECK: fdiv float
// CHECK: fcmp olt float {{%.*}}, 0.0
// OUT: x = [2.0, nan, -1.0]

kernel void k(global float *x) { x[0] = x[0] / x[1], x[1] = sqrt(x[2]); }
