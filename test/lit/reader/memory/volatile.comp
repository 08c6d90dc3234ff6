// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
layout(binding = 0) buffer B { volatile int flag; coherent int seen; int plain; };
layout(binding = 1, r32i) uniform volatile iimage2D image;

void main() {
    seen = flag;
    plain = imageLoad(image, ivec2(0)).x;
}

// CHECK: load volatile i32, ptr addrspace(11) {{[^!]+$}}
// CHECK: store volatile i32 {{.+}}, !spirv.Coherent
// CHECK: load target("spirv.SignedImage"
// CHECK: __spirv_ImageRead_Rint4_volatile
// CHECK: store i32
