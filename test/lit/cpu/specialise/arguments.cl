// A known argument becomes a constant, and a known size bounds the id, so the guard goes.
// The launch has the size along x at byte 136, and `n` at byte 272.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=specialise,simplify --known=136=100,140=0,272=100 --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=specialise,simplify --known=136=100,140=0,272=100 --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=specialise,simplify --known=136=100,140=0,272=100 --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'i32[3]' 2 --global-size 3 | FileCheck %s --check-prefix=OUT

// CHECK:     assumed=(136, 140, 272)
// CHECK:     range(i32 0, 100) %x
// CHECK-NOT: icmp
// CHECK:     store i32 100,
// OUT: [2, 2, 0]
kernel void k(global int *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = n;
}
