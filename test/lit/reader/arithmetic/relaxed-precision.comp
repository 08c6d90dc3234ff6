#version 310 es
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
layout(binding = 0) buffer B { mediump float low; highp float high; mediump int whole; };

void main() {
    low *= low;
    high *= high;
    whole *= whole;
}

// CHECK: fmul contract afn float {{.+}}, !spirv.Decorations
// CHECK: fmul contract float {{[^!]+$}}
// CHECK: mul i32 {{[^!]+$}}
