// -O keeps a load behind its guard, and gives vectors their own instructions.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm -O %t.spv -o %t.O.spv && spirv-val --target-env vulkan1.2 %t.O.spv
// RUN: spv2llvm %t.O.spv --to spvasm | FileCheck %s
// RUN: spv2llvm -O %t.spv --to ll | FileCheck %s --check-prefix=IR

// CHECK-NOT:  OpVariable {{.*}} Function
// CHECK:      OpBranchConditional
// CHECK:      OpLoad
// CHECK:      OpConvertFToS
// CHECK:      OpCompositeConstruct
// CHECK-NEXT: OpVectorTimesScalar
// CHECK-NOT:  OpCompositeInsert
// IR-NOT: {{alloca|shield|extern_weak}}
// IR:     br i1
// IR:     fptosi
#version 460
layout(binding = 0) buffer B { vec4 v; float x, y; int wanted, whole; };
layout(binding = 1) uniform U { float maybe; };
void main() {
    int k = 0;
    if (wanted != 0) k = int(maybe);
    whole = k;
    float a = x, b = y;
    v = vec4(a, b, b, a) * b;
}
