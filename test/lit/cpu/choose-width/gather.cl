// A kernel that mostly gathers gets one register a vector. Its rows are those of its work-group.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=choose-width --local-size=4x16 --cpu=avx512 %t.bc | FileCheck %s --check-prefix=AVX512
// RUN: spv2llvm opt --passes=choose-width --local-size=4x16 --cpu=avx2 %t.bc | FileCheck %s --check-prefix=AVX2
// RUN: spv2llvm opt --passes=choose-width --local-size=4x16 --cpu=neon %t.bc | FileCheck %s --check-prefix=NEON

// AVX512: ;; facts: {{.*}}width=16, row_lanes=4
// AVX2:   ;; facts: {{.*}}width=8, row_lanes=4
// NEON:   ;; facts: {{.*}}width=4, row_lanes=4
kernel void k(global float *y, global int *at, local float *tile) {
    size_t i = get_global_id(0);
    y[i] = tile[at[i]];
}
