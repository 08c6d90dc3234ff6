// Neighbouring invocations become the lanes of a vector, and their elements one load. One scalar
// comparison checks the bounds of all lanes. With AVX2, a full vector is stored with no mask.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=vectorise --cpu=avx512 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: spv2llvm opt --passes=vectorise --cpu=avx2 %t.bc | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: spv2llvm opt --passes=vectorise --cpu=neon %t.bc | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: spv2llvm run %t.bc 'f32[3]' f32:1,2,3 2.5 --global-size 3 | FileCheck %s --check-prefix=OUT

// CHECK-NOT: llvm.masked.{{gather|scatter}}
// CHECK-NOT: icmp ult <
// CHECK:     [[ROOM:%.+]] = call i32 @llvm.usub.sat.i32(
// CHECK:     icmp ult i32 %{{.+}}, [[ROOM]]
// AVX512:    load <16 x float>
// AVX512:    call void @llvm.masked.store.v64f32
// AVX2:      load <8 x float>
// AVX2:      icmp eq i32 %{{.+}}, -1
// AVX2:      store <32 x float>
// AVX2:      call void @llvm.masked.store.v32f32
// NEON:      load <4 x float>
// NEON:      store <16 x float>
// AVX512-NOT: icmp ult <
// AVX2-NOT:  icmp ult <
// CHECK-NOT: llvm.masked.{{gather|scatter}}
// OUT: [2.5, 5.0, 7.5]
kernel void scale(global float *y, global float *x, float a) {
    size_t i = get_global_id(0);
    y[i] = a * x[i];
}
