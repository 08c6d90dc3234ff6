// A shader goes to IR and back with its layouts, its open spec constant and its structured loop.
// RUN: %glslang %s -o %t.in.spv && spv2llvm %t.in.spv -o %t.bc
// RUN: spv2llvm %t.bc -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spirv-dis %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind 1.2=f32:0..12 --bind "0=f32[2x2]" --push scale=10 \
// RUN:   --spec-const TIMES=2 | FileCheck %s --check-prefix=OUT
#version 460
// CHECK: OpExecutionMode %main LocalSize 2 1 1
layout(local_size_x = 2) in;
// CHECK-DAG: OpDecorate %TIMES SpecId 5
layout(constant_id = 5) const int TIMES = 1;
// CHECK-DAG: OpMemberDecorate %In 0 RowMajor
// CHECK-DAG: OpMemberDecorate %In 0 MatrixStride 16
// CHECK-DAG: OpMemberDecorate %In 1 Offset 32
layout(std140, set = 1, binding = 2) uniform In { layout(row_major) mat2 m; vec2 start; };
layout(binding = 0) buffer Out { vec2 found[]; };
layout(push_constant) uniform Push { float scale; };
shared vec2 tile[2];

void main() {
    uint id = gl_LocalInvocationID.x;
    vec2 v = start + scale * id;  // (8, 9) and (18, 19)
    // CHECK: OpLoopMerge
    for (int i = 0; i < TIMES; i++) v = m * v;  // its rows are (0, 1) and (4, 5)
    tile[id] = v;
    // CHECK: OpControlBarrier
    barrier();
    found[id] = tile[1 - id];
}

// OUT: 0 = {{.}}[167.0, 911.0], [77.0, 421.0]]
