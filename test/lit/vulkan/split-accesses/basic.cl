// Eight lanes are moved as two vectors of four.
// RUN: %clang -O2 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=split-accesses %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --bind x=i32:0..16 | FileCheck %s --check-prefix=OUT

// CHECK-COUNT-2: load <4 x i32>
// CHECK-COUNT-2: store <4 x i32>
// OUT: x = [0, 1, 2, 3, 4, 5, 6, 7, 7, 6, 5, 4, 3, 2, 1, 0]

kernel void k(global int8 *x) { x[1] = x[0].s76543210; }
