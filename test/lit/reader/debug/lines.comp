// OpLine and NonSemantic.Shader.DebugInfo give the same locations.
// RUN: %glslang -g %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: %glslang -gVS %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
layout(binding = 0) buffer B { int n; };
void main() {
    n = 42;
}
// CHECK:     store i32 42, {{.+}} !dbg [[AT:![0-9]+]]
// CHECK-DAG: !DIFile(filename: "{{.*}}lines.comp"
// CHECK-DAG: [[AT]] = !DILocation(line: 9,
