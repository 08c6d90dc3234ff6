// A small kernel with regular accesses gets four registers a vector.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=choose-width --cpu=avx512 %t.bc | FileCheck %s --check-prefix=AVX512
// RUN: spv2llvm opt --passes=choose-width --cpu=avx2 %t.bc | FileCheck %s --check-prefix=AVX2
// RUN: spv2llvm opt --passes=choose-width --cpu=neon %t.bc | FileCheck %s --check-prefix=NEON

// AVX512: ;; facts: {{.*}}width=64, row_lanes=64
// AVX2:   ;; facts: {{.*}}width=32, row_lanes=32
// NEON:   ;; facts: {{.*}}width=16, row_lanes=16
kernel void k(global float *y, float a) { y[get_global_id(0)] *= a; }
