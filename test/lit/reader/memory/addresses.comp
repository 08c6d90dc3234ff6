// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
layout(buffer_reference) buffer Link;
layout(buffer_reference, buffer_reference_align = 8) buffer Link { Link next; uint8_t small; float16_t real; };
layout(push_constant) uniform P { uint64_t head; };

void main() {
    Link(head).next.real = float16_t(Link(head).small);
}

// CHECK: %Link = type { ptr addrspace(5349), i8, half }
// CHECK: external addrspace(13) constant %P
// CHECK: inttoptr i64 {{.+}} to ptr addrspace(5349)
// CHECK: [[NEXT:%[0-9]+]] = load ptr addrspace(5349), ptr addrspace(5349)
// CHECK: load i8, ptr addrspace(5349)
// CHECK: [[REAL:%[0-9]+]] = getelementptr %Link, ptr addrspace(5349) [[NEXT]], i32 0, i32 2
// CHECK: store half {{.+}} [[REAL]], align 2
