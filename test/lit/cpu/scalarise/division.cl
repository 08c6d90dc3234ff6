// The divisor is made safe before it is used, since x86 traps on 0 and on INT_MIN / -1.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm run %t.bc --emit ir | FileCheck %s
// RUN: spv2llvm run %t.bc 'i32[1]' 7 0 --global-size 1
// RUN: spv2llvm run %t.bc 'i32[1]' 0x80000000 0xffffffff --global-size 1

// CHECK: select i1 {{.*}}, i32 1, i32
// CHECK: sdiv i32
kernel void divide(global int *y, int a, int b) { *y = a / b; }
