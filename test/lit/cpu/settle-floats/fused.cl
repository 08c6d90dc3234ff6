// A product with one use is fused where the CPU can, and nothing is left for LLVM to choose.
// RUN: %clang -ffp-contract=fast %s -o %t.bc
// RUN: spv2llvm opt --passes=settle-floats --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=settle-floats --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=settle-floats --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=settle-floats --cpu=baseline %t.bc | FileCheck %s --check-prefix=PLAIN
// RUN: spv2llvm run %t.bc 'f32[3]' 2.0 3.0 10.0 --global-size 1 | FileCheck %s --check-prefix=OUT

// CHECK-NOT: {{contract|call float @llvm.maxnum|call float @llvm.fmuladd}}
// CHECK:     [[NEGATED:%.+]] = fneg float
// CHECK:     call float @llvm.fma.f32(float [[NEGATED]],
// CHECK:     fmul float
// CHECK:     fadd float
// CHECK:     fcmp ogt float
// CHECK-NOT: {{contract|call float @llvm.maxnum|call float @llvm.fmuladd}}
// PLAIN-NOT: {{contract|call float @llvm.fma}}
// OUT: [4.0, 23.0, 20.0]
kernel void k(global float *y, float a, float b, float c) {
    y[0] = c - a * b;
    float shared = a * c;
    y[1] = shared + b;
    y[2] = fmax(shared, b);
}
