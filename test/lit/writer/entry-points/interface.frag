// A fragment shader comes back with its interface, its structure and its own instructions.
// RUN: %glslang %s -o %t.in.spv && spv2llvm %t.in.spv -o %t.ll
// RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spirv-dis %t.spv | FileCheck %s

// CHECK: OpEntryPoint Fragment %main "main"
// CHECK: OpExecutionMode %main OriginUpperLeft
// CHECK-DAG: OpDecorate %uv Location 2
// CHECK-DAG: OpDecorate %colours Binding 3
// CHECK-DAG: OpDecorate %TAPS SpecId 7
// CHECK: OpLoopMerge
// CHECK-DAG: OpImageSampleImplicitLod
// CHECK-DAG: OpGroupNonUniformQuadSwap
// CHECK-DAG: OpKill

#version 460
#extension GL_KHR_shader_subgroup_quad : require
layout(constant_id = 7) const int TAPS = 4;
layout(binding = 3) uniform sampler2D colours;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(0);
    for (int tap = 0; tap < TAPS; tap++) colour += texture(colours, uv * tap);
    colour = subgroupQuadSwapDiagonal(colour);
    if (colour.a < 0.5) discard;
}
