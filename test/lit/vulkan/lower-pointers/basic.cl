// A pointer that may lead into two buffers has a number that says which.
// RUN: %clang -O2 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=lower-pointers %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --bind x=i32:1,0,0 --bind y=i32:0,0 | FileCheck %s --check-prefix=OUT

// CHECK: [[REGION:%.*]] = select i1 {{%.*}}, i32 {{6, i32 10|10, i32 6}}
// CHECK: switch i32 [[REGION]]
// CHECK-COUNT-2: store i32 7, ptr addrspace(11)
// OUT: y = [0, 7]

kernel void k(global int *x, global int *y) { (x[0] ? y : x + 1)[1] = 7; }
