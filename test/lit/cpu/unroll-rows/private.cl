// An interleaved private array has no rows, so its reads are repeated and not widened.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=interleave-private,unroll-rows --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=interleave-private,unroll-rows --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=interleave-private,unroll-rows --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'f32[2]' f32:0..22 11 --global-size 2 | FileCheck %s --check-prefix=OUT

// CHECK: interleaved=(([[OWN:[0-9]+]], 4),)
// CHECK: @jit.read{{.*}}"positions=(0, 4, 8, 12, 16, 20, 24, 28), scale=4, region=2
// CHECK-COUNT-8: @jit.read{{.*}}"positions=(0,), scale=4, region=[[OWN]]
// OUT: [385.0, 1166.0]
kernel void k(global float *y, global float *rows, int n) {
    int i = get_global_id(0);
    float own[100], sum = 0;
    for (int j = 0; j < n; j++) own[j] = i + j;
    for (int j = 0; j < n; j++) sum += rows[i * n + j] * own[j];
    y[i] = sum;
}
