// Waves in a branch, shared memory, and arithmetic on bits.
// RUN: %clang22 -cc1 -triple spirv-unknown-vulkan1.3-compute -x hlsl -hlsl-entry main -include %S/Inputs/prelude.h -O0 -emit-llvm %s -o %t.ll
// RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 --scalar-block-layout %t.spv
// RUN: spv2llvm run %t.ll --groups 1 --subgroup-size 4 --bind 0=i32:1,2,3,4,0,0,0,0 | FileCheck %s
// RUN: %clang22 -cc1 -triple spirv-unknown-vulkan1.3-compute -x hlsl -hlsl-entry main -include %S/Inputs/prelude.h -O2 -emit-llvm %s -o %t.ll
// RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 --scalar-block-layout %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --subgroup-size 4 --bind 0=i32:1,2,3,4,0,0,0,0 | FileCheck %s

// CHECK: [20, 19, 11, 10, -27, 8, -1, 1]

[[vk::binding(0)]] RWStructuredBuffer<int> x;
groupshared int tile[4];

[numthreads(4, 1, 1)]
void main(uint index : SV_GroupIndex) {
  int total = __builtin_hlsl_wave_active_sum(x[index]);
  if (index > 1) total += __builtin_hlsl_wave_active_sum(x[index]);
  tile[__builtin_hlsl_wave_get_lane_index()] = total + index;
  __builtin_hlsl_group_memory_barrier_with_group_sync();
  uint one = x[0];
  __builtin_hlsl_group_memory_barrier_with_group_sync();
  x[index] = tile[3 - index];
  x[4] = __builtin_hlsl_dot4add_i8packed(one * 0xFE03u, 0x1401u, 10);
  x[5] = __builtin_hlsl_elementwise_firstbithigh(one * 300u);
  x[6] = __builtin_hlsl_elementwise_sign(-2.5f * one);
  x[7] = __builtin_hlsl_elementwise_saturate(7.0f * one);
}
