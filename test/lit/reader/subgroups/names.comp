// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_NV_shader_subgroup_partitioned : require
layout(binding = 0) buffer B { int s; uint u; float f; uvec4 part; };

void main() {
    s = subgroupMin(s);
    u = subgroupInclusiveMin(u);
    f = subgroupExclusiveMin(f);
    f = subgroupClusteredAdd(f, 4);
    s = subgroupPartitionedAddNV(s, part);
    s = subgroupPartitionedInclusiveAddNV(s, part);
    s = subgroupPartitionedExclusiveAddNV(s, part);
    while (true) {
        if (u++ > 3) {
            f = subgroupQuadSwapDiagonal(f);
            break;
        }
    }
}

// The second argument is the group operation.
// CHECK: [[ENTRY:%[0-9]+]] = call token @llvm.experimental.convergence.entry()
// CHECK: __spirv_GroupNonUniformSMiniii(i32 3, i32 0, {{.+}} [ "convergencectrl"(token [[ENTRY]]) ]
// CHECK: __spirv_GroupNonUniformUMinjjj(i32 3, i32 1,
// CHECK: __spirv_GroupNonUniformFMiniif(i32 3, i32 2,
// CHECK: __spirv_GroupNonUniformFAddiifi(i32 3, i32 3, float %{{[0-9]+}}, i32 4)
// CHECK: __spirv_GroupNonUniformIAddiiiDv4_i(i32 3, i32 6,
// CHECK: __spirv_GroupNonUniformIAddiiiDv4_i(i32 3, i32 7,
// CHECK: __spirv_GroupNonUniformIAddiiiDv4_i(i32 3, i32 8,

// The swap is outside the natural loop, and its token ties it to one iteration.
// CHECK: [[ITERATION:%[0-9]+]] = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token [[ENTRY]]) ]
// CHECK: __spirv_GroupNonUniformQuadSwap{{.+}}, i32 2) [ "convergencectrl"(token [[ITERATION]]) ]
