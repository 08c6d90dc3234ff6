#version 460
// A shader's types, variables and scopes reach the IR, and come back valid.
// RUN: %glslang -gVS %s -o %t.spv && spv2llvm %t.spv -o %t.ll && FileCheck %s < %t.ll
// RUN: spv2llvm %t.ll -o %t.back.spv && spirv-val --target-env vulkan1.2 %t.back.spv
// RUN: spirv-dis %t.back.spv | grep " = OpExtInst " | FileCheck %s --check-prefix=BACK
// RUN: spv2llvm run %t.back.spv --bind 0=f32:1,0,0,0,2,3,4,0 --groups 1 | FileCheck %s --check-prefix=OUT

// CHECK: #dbg_declare(ptr %turn, [[TURN:![0-9]+]], !DIExpression(),
// CHECK-DAG: [[TURN]] = !DILocalVariable(name: "turn", scope: {{![0-9]+}}, file: {{![0-9]+}}, line: 24,
// CHECK-DAG: distinct !DILexicalBlock(
// CHECK-DAG: !DILocalVariable(name: "by", arg: 2,
// CHECK-DAG: name: "direction", {{.*}} size: 96, offset: 128
// CHECK-DAG: name: "matrix"
// BACK-DAG: DebugTypeMatrix
// BACK-DAG: DebugDeclare {{%[0-9]+}} %turn
// OUT: [10.0, 0.0,
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { float total; vec3 direction; };

float scaled(float x, mat2 by) { return x * by[0][0]; }

void main() {
  mat2 one = mat2(1);
  for (int turn = 0; turn < 3; turn++) total += scaled(direction[turn], one);
}
