// One subgroup of eight. Each row of the output is one operation, with a column for each lane.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --subgroup-size 8 --bind 0=i32:3,-1,4,1,-5,9,2,6 \
// RUN:   --bind "1=i32[8x8]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer In { int given[]; };
layout(binding = 1) buffer Out { int found[][8]; };

void main() {
    // OUT: 1 =
    uint lane = gl_SubgroupInvocationID;
    int x = given[lane];
    // CHECK: __spirv_GroupNonUniformIAdd{{.*}}(i32 3, i32 2,
    // OUT-SAME: [0, 3, 2, 6, 7, 2, 11, 13]
    found[0][lane] = subgroupExclusiveAdd(x);
    // CHECK: __spirv_GroupNonUniformSMin{{.*}}(i32 3, i32 1,
    // OUT-SAME: [3, -1, -1, -1, -5, -5, -5, -5]
    found[1][lane] = subgroupInclusiveMin(x);
    // CHECK: __spirv_GroupNonUniformUMin{{.*}}(i32 3, i32 0,
    // OUT-SAME: [1, 1, 1, 1, 1, 1, 1, 1]
    found[2][lane] = int(subgroupMin(uint(x)));
    // CHECK: __spirv_GroupNonUniformIAdd{{.*}}(i32 3, i32 3, {{.+}}, i32 4)
    // OUT-SAME: [7, 7, 7, 7, 12, 12, 12, 12]
    found[3][lane] = subgroupClusteredAdd(x, 4);
    // CHECK: __spirv_GroupNonUniformShuffleXor
    // OUT-SAME: [1, 4, -1, 3, 6, 2, 9, -5]
    found[4][lane] = subgroupShuffleXor(x, 3);
    // CHECK: __spirv_GroupNonUniformBallot
    // OUT-SAME: [18, 18, 18, 18, 18, 18, 18, 18]
    found[5][lane] = int(subgroupBallot(x < 0).x);

    // Only the active lanes take part.
    // OUT-SAME: [0, -6, 0, 0, -6, 0, 0, 0]
    if (x < 0) found[6][lane] = subgroupAdd(x);

    // The add is outside LLVM's natural loop, yet runs once for each iteration.
    // CHECK: [[LOOP:%.+]] = call token @llvm.experimental.convergence.loop()
    // CHECK: __spirv_GroupNonUniformIAdd{{.+}} [ "convergencectrl"(token [[LOOP]]) ]
    // OUT-SAME: [6, 0, 13, 6, 0, 13, 6, 0]
    for (uint i = 0u;; i++)
        if (lane % 3u == i) { found[7][lane] = subgroupAdd(x); break; }
}
