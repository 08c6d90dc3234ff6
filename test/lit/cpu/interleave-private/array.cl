// A private array's elements lie lane by lane, so an index that all lanes share needs one load.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=interleave-private,vectorise --bounds=off --cpu=avx512 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: spv2llvm opt --passes=interleave-private,vectorise --bounds=off --cpu=avx2 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: spv2llvm opt --passes=interleave-private,vectorise --bounds=off --cpu=neon %t.bc | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: spv2llvm run %t.bc f32:1,2,3 1 --global-size 3 | FileCheck %s --check-prefix=OUT

// CHECK-NOT: llvm.masked.{{gather|scatter}}
// AVX512: store <64 x float>
// AVX512: load <64 x float>
// AVX2:   store <32 x float>
// AVX2:   load <32 x float>
// NEON:   store <16 x float>
// NEON:   load <16 x float>
// CHECK-NOT: llvm.masked.{{gather|scatter}}
// OUT: [1.0, 4.0, 9.0]
kernel void k(global float *y, int n) {
    size_t i = get_global_id(0);
    float powers[100], v = y[i], power = v;
    for (int j = 0; j <= 2 * n; j++, power *= v) powers[j] = power;
    y[i] = powers[n];
}
