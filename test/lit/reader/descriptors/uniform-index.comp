// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
layout(binding = 0) buffer B { uint wanted, found; };
layout(binding = 1) buffer Table { uint value; } tables[4];

void main() {
    for (uint i = 0u; i < 4u; i++)
        if (i == wanted) { found = tables[i].value; break; }
}

// CHECK: [[ITERATION:%[0-9]+]] = call token @llvm.experimental.convergence.loop()
// CHECK: @llvm.sideeffect() convergent [ "convergencectrl"(token [[ITERATION]]) ]
// CHECK: __spirv_IEqual
// CHECK: __spirv_AccessChain_uniform{{.+}} [ "convergencectrl"(token [[ITERATION]]) ]
