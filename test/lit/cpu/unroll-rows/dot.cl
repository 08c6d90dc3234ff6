// Each lane loads eight floats of its own row at once. The original loop does the rest.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=unroll-rows --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=unroll-rows --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=unroll-rows --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'f32[2]' f32:0..22 11 --global-size 2 | FileCheck %s --check-prefix=OUT

// CHECK-DAG: @jit.read{{.*}}"positions=(0,), scale=4, region=2
// CHECK-DAG: @jit.read{{.*}}"positions=(0, 4, 8, 12, 16, 20, 24, 28), scale=4, region=2
// OUT: [55.0, 176.0]
kernel void k(global float *y, global float *rows, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++) sum += rows[i * n + j];
    y[i] = sum;
}
