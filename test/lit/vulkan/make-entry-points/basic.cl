// The entry point has the required size, and keeps infinities and the sign of zero.
// RUN: %clang -O2 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=make-entry-points %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --bind x=f32:-1,inf | FileCheck %s --check-prefix=OUT

// CHECK: target triple = "spirv-unknown-vulkan"
// CHECK: define spir_func void @k()
// CHECK: !{ptr @k, i32 17, i32 2, i32 1, i32 1}
// CHECK: !{ptr @k, i32 4461, i32 32}
// OUT: x = [-0.0, nan]

__attribute__((reqd_work_group_size(2, 1, 1))) kernel void k(global float *x) { x[get_local_id(0)] *= 0; }
