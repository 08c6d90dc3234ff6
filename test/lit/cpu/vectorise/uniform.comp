// What all lanes share is computed once, and a loop that they agree on stays a plain loop.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm run %t.spv --subgroup-size 8 --emit ir | FileCheck %s
// RUN: spv2llvm run %t.spv --subgroup-size 8 --groups 1 --bind y=f32:0..8 --push n=2 | FileCheck %s --check-prefix=OUT

// CHECK-DAG: fdiv {{(contract )?}}float
// CHECK-DAG: fmul {{(contract )?}}<8 x float>
// CHECK-DAG: call i32 @spv2llvm_poll(
// OUT: 4.{{.*}}4.5{{.*}}7.5
#version 460
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer B { float y[]; };
layout(push_constant) uniform P { int n; };

void main() {
    float v = y[gl_SubgroupInvocationID] + 8;
    for (int j = 1; j <= n; j++)
        v *= 1.0 / j;
    y[gl_SubgroupInvocationID] = v;
}
