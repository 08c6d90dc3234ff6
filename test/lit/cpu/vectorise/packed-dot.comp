// On x86, a dot product of four bytes is two multiplications of 16-bit pairs.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --passes=promote,vectorise --cpu=avx512 %t.spv | FileCheck %s --check-prefixes=CHECK,X86
// RUN: spv2llvm opt --passes=promote,vectorise --cpu=avx2 %t.spv | FileCheck %s --check-prefixes=CHECK,X86
// RUN: spv2llvm opt --passes=promote,vectorise --cpu=neon %t.spv | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: spv2llvm run %t.spv --groups 1 --bind v=i32:-2139062144,16909311,0,0,0 | FileCheck %s --check-prefix=OUT

// CHECK: define i32 @run
// X86:   @llvm.x86.{{avx2.pmadd.wd|avx512.pmaddw.d.512}}(
// NEON:  mul <{{[0-9]+}} x i32>
// The bytes are four of 0x80, and 1, 2, 3 and 0xFF.
// OUT: -640, -33408, 33408]
#version 460
#extension GL_EXT_integer_dot_product : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer B { int v[]; };

void main() {
    uint i = 5 * gl_GlobalInvocationID.x;
    int a = v[i], b = v[i + 1];
    v[i + 2] = dotPacked4x8EXT(a, b);
    v[i + 3] = dotPacked4x8EXT(a, uint(b));
    v[i + 4] = int(dotPacked4x8EXT(uint(a), uint(b)));
}
