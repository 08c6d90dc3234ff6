// Only AVX-512's gather beats a load for each lane. Each lane's index is checked.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=vectorise --cpu=avx512 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: spv2llvm opt --passes=vectorise --cpu=avx2 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: spv2llvm opt --passes=vectorise --cpu=neon %t.bc | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: spv2llvm run %t.bc 'f32[3]' f32:7,8,9 i32:2,0,1 --global-size 3 | FileCheck %s --check-prefix=OUT

// CHECK:  icmp ult <{{[0-9]+}} x i32>
// AVX512: call <16 x float> @llvm.masked.gather
// AVX2-COUNT-8: load float
// NEON-COUNT-4: load float
// OUT: [9.0, 7.0, 8.0]
kernel void k(global float *y, global float *x, global int *at) {
    size_t i = get_global_id(0);
    y[i] = x[at[i]];
}
