// LLVM would leave these loops rolled. Unrolled, their array is in registers.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --passes=promote,request-unrolling,simplify --print-after=request-unrolling --cpu=avx512 %t.spv | FileCheck %s
// RUN: spv2llvm opt --passes=promote,request-unrolling,simplify --print-after=request-unrolling --cpu=avx2 %t.spv | FileCheck %s
// RUN: spv2llvm opt --passes=promote,request-unrolling,simplify --print-after=request-unrolling --cpu=neon %t.spv | FileCheck %s

// CHECK:     ; after request-unrolling
// CHECK:     br label {{.*}}, !llvm.loop
// CHECK:     !"llvm.loop.unroll.full"
// CHECK:     ;; form simplified
// CHECK-NOT: alloca
// CHECK-NOT: phi
#version 460
layout(binding = 0) buffer B { float y[]; };

void main() {
    float v[48];
    for (int i = 0; i < 48; i++) v[i] = y[i] * y[i + 48] + y[i + 96] / y[i + 144];
    for (int i = 0; i < 48; i++) y[i] = v[47 - i] * v[(i + 7) % 48] + v[(i * 5) % 48];
}
