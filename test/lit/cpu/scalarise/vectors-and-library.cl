// A vector becomes its scalars, and a built-in function the library's code for this CPU.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=scalarise --cpu=avx512 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: spv2llvm opt --passes=scalarise --cpu=avx2 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: spv2llvm opt --passes=scalarise --cpu=neon %t.bc | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: spv2llvm run %t.bc f32:0,1,2,3 --global-size 2 | FileCheck %s --check-prefix=OUT

// CHECK:      ;; form scalar
// CHECK:      ;; input {{[0-9]+}}: position='x'
// CHECK:      ;; region 1: name='argument 0', kind='buffer'
// CHECK-COUNT-2: load float
// AVX512-COUNT-2: call float @jit.native.scalef
// AVX2-NOT:   jit.native
// NEON-NOT:   jit.native
// CHECK-COUNT-2: store float
// OUT: [1.0, 2.0, 4.0, 8.0]
kernel void k(global float2 *y) {
    size_t i = get_global_id(0);
    y[i] = exp2(y[i]);
}
