// x86 permutes whole registers, for a subgroup's shuffle and for reads from a small window.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --passes=promote,vectorise --subgroup-size=16 --cpu=avx512 %t.spv | FileCheck %s --check-prefix=AVX512
// RUN: spv2llvm opt --passes=promote,vectorise --subgroup-size=16 --cpu=avx2 %t.spv | FileCheck %s --check-prefix=AVX2
// RUN: spv2llvm opt --passes=promote,vectorise --subgroup-size=16 --cpu=neon %t.spv | FileCheck %s --check-prefix=NEON
// RUN: spv2llvm run %t.spv --subgroup-size 16 --groups 1 --bind x=i32:0..32 --bind 'y=i32[16]' --push n=1 | FileCheck %s --check-prefix=OUT

// AVX512-COUNT-2: call <16 x i32> @llvm.x86.avx512.vpermi2var.d.512(
// AVX2:     call <8 x i32> @llvm.x86.avx2.permd(
// NEON-NOT: llvm.x86
// NEON:     extractelement <16 x i32>
// OUT: [0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14, 1]
#version 460
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer X { int x[]; };
layout(binding = 1) buffer Y { int y[]; };
layout(push_constant) uniform P { uint n; };

void main() {
    uint i = gl_SubgroupInvocationID;
    y[i] = subgroupShuffle(x[(3 * i - 2 * i * n) ^ n], (i + n) % 16);
}
