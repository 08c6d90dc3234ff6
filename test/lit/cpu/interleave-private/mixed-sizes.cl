// An array that is read in smaller pieces than it is written has the smaller ones as its elements.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=interleave-private --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=interleave-private --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=interleave-private --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc u32:1,2,3 2 --global-size 3 | FileCheck %s --check-prefix=OUT

// CHECK: interleaved=(({{[0-9]+}}, 2),)
// OUT: [131074, 196612, 262150]
kernel void k(global uint *y, int n) {
    size_t i = get_global_id(0);
    union { uint words[100]; ushort halves[200]; } own;
    for (int j = 0; j <= 2 * n; j++) own.words[j] = (j << 16) + j * y[i];
    y[i] = (own.halves[2 * y[i] + 3] << 16) + own.words[n] % 65536;
}
