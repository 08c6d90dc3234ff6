// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm run %t.spv --bind 1.0=u32:1,2,3 --push step=5 --spec-const BASE=100 --groups 3 \
// RUN:   | FileCheck %s
// CHECK: 1.0 = [105, 110, 115]
// RUN: spv2llvm info %t.spv | FileCheck %s --check-prefix=INFO
// INFO: entry point main: GLCompute
// INFO: binding (1, 0) Data: storage buffer
// INFO-NEXT: +0 data: uint32[]
// INFO: spec constant 2 BASE: uint32 = 7
#version 450
layout(constant_id = 2) const uint BASE = 7;
layout(set = 1, binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform Push { uint step; };
void main() { data[gl_WorkGroupID.x] = BASE + step * data[gl_WorkGroupID.x]; }
