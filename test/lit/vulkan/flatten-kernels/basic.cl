// The call is inlined, and no pointer is left in a variable.
// RUN: %clang -O0 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=flatten-kernels %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --bind x=i32:1,2 | FileCheck %s --check-prefix=OUT

// CHECK-LABEL: define spir_kernel void @k(
// CHECK-NOT:     alloca
// CHECK-NOT:     @twice
// CHECK:         ret void
// OUT: x = [1, 4]

void twice(global int *p) { *p *= 2; }
kernel void k(global int *x) { twice(x + 1); }
