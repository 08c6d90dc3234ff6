// The token ties the sum to its iteration. Without it, LLVM moves what precedes a `break` out of
// the loop, where all lanes would take part.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --passes=promote,add-tokens %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --subgroup-size 4 --bind y=i32:5,7,5,5 | FileCheck %s --check-prefix=OUT

// CHECK: [[ENTRY:%.+]] = call token @llvm.experimental.convergence.entry()
// CHECK: [[LOOP:%.+]] = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token [[ENTRY]]) ]
// CHECK: __spirv_GroupNonUniformIAdd{{.*}} [ "convergencectrl"(token [[LOOP]]) ]
// OUT: [3, 1, 3, 3]
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { int y[]; };

void main() {
    int key = y[gl_LocalInvocationIndex];
    while (true)
        if (subgroupBroadcastFirst(key) == key) {
            y[gl_LocalInvocationIndex] = subgroupAdd(1);
            break;
        }
}
