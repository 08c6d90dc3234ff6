// glslang copies a constant array into a variable to index it. All lanes share one copy instead.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --passes=share-tables %t.spv -o %t.ll && FileCheck %s < %t.ll
// RUN: spv2llvm run %t.ll --groups 1 --bind y=i32:3,0,2,1 | FileCheck %s --check-prefix=OUT

// CHECK:     addrspace(2) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]
// CHECK-NOT: store [4 x i32]
// OUT: [7, 2, 5, 3]
#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { int y[]; };
const int primes[4] = int[](2, 3, 5, 7);

void main() { y[gl_LocalInvocationIndex] = primes[y[gl_LocalInvocationIndex]]; }
