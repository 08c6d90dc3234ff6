// A first launch has one register of lanes, and leaves all but plain accesses to the runtime.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=choose-width,vectorise --quick --cpu=avx512 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: spv2llvm opt --passes=choose-width,vectorise --quick --cpu=avx2 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: spv2llvm opt --passes=choose-width,vectorise --quick --cpu=neon %t.bc | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: env SPV2LLVM_TIER=quick spv2llvm run %t.bc 'f32[3]' f32:0..9 --global-size 3 | FileCheck %s --check-prefix=OUT

// AVX512: plan: width=16,
// AVX2:   plan: width=8,
// NEON:   plan: width=4,
// CHECK:  call i32 @spv2llvm_read32(
// CHECK-NOT: extractelement
// OUT: [0.0, 3.0, 6.0]
kernel void k(global float *y, global const float *x) {
    size_t i = get_global_id(0);
    y[i] = x[3 * i];
}
