// Buffers of each kind, a cbuffer, push constants and a counter.
// RUN: %clang22 -cc1 -triple spirv-unknown-vulkan1.3-compute -x hlsl -hlsl-entry main -include %S/Inputs/prelude.h -O0 -emit-llvm %s -o %t.ll
// RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 --scalar-block-layout %t.spv
// RUN: spv2llvm run %t.ll --groups 1 --bind 0=f32:0,0 --bind 2.1=f32:1,2,3,4,10,0,0,0,20,0,0,0 --bind 7=i32:5 --bind 7=i32:6 --bind log_counter=i32:0 --bind 3=i32:0,0 --bind placed=f32:100,200 --push _0=1000 | FileCheck %s
// RUN: %clang22 -cc1 -triple spirv-unknown-vulkan1.3-compute -x hlsl -hlsl-entry main -include %S/Inputs/prelude.h -O2 -emit-llvm %s -o %t.ll
// RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 --scalar-block-layout %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --bind 0=f32:0,0 --bind 2.1=f32:1,2,3,4,10,0,0,0,20,0,0,0 --bind 7=i32:5 --bind 7=i32:6 --bind log_counter=i32:0 --bind 3=i32:0,0 --bind placed=f32:100,200 --push _0=1000 | FileCheck %s
// RUN: spv2llvm info %t.ll | FileCheck %s --check-prefix=INFO

// CHECK-DAG: = [1116.0, 1227.0]
// CHECK-DAG: = [2]
// CHECK-DAG: = [9, 9]
// INFO: binding (2, 1) Settings: uniform buffer
// INFO: +16 steps
// INFO: binding (0, 2) placed

struct Pushed { float offset; };
[[vk::binding(0)]] RWStructuredBuffer<float> result;
cbuffer Settings : register(b1, space2) { float4 first; float steps[2]; };
StructuredBuffer<int> several[2] : register(t7);
[[vk::binding(3)]] AppendStructuredBuffer<int> log;
StructuredBuffer<float> placed;
[[vk::push_constant]] Pushed pushed;

[numthreads(2, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint count, stride;
  result.GetDimensions(count, stride);
  float own = several[__builtin_hlsl_resource_nonuniformindex(id.x)][0];
  result[id.x] = steps[id.x] + own + placed[id.x] + pushed.offset + first.z - count;
  log.Append(9);
}
