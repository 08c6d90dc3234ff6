// Neighbouring invocations become the lanes of a vector, and their elements one load.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm run %t.bc --emit ir > %t.ll
// RUN: FileCheck %s < %t.ll
// RUN: FileCheck %s --check-prefix=DENSE < %t.ll
// RUN: spv2llvm run %t.bc 'f32[3]' f32:1,2,3 2.5 --global-size 3 --print 0 | FileCheck %s --check-prefix=OUT

// CHECK: define {{.*}}@run(
// CHECK: fmul <{{[0-9]+}} x float>
// DENSE-NOT: llvm.masked.{{gather|scatter}}
// OUT: 2.5{{.*}}5.{{.*}}7.5
kernel void scale(global float *y, global float *x, float a) {
    size_t i = get_global_id(0);
    y[i] = a * x[i];
}
