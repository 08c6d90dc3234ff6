// Spec constants as operands and as an array's length: open, by default, and given.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm %t.spv --spec-const "0=4 SCALE=2 FLIP=true" | FileCheck %s --check-prefix=FIXED
// RUN: spv2llvm run %t.spv --groups 1 --bind "0=f32[2]" | FileCheck %s --check-prefix=DEFAULT
// RUN: spv2llvm run %t.spv --groups 1 --bind "0=f32[2]" --spec-const "0=4 SCALE=2 FLIP=true" \
// RUN:   | FileCheck %s --check-prefix=GIVEN
#version 460
// CHECK-DAG: %N = call spir_func i32 @_Z20__spirv_SpecConstantii(i32 0, i32 2)
// CHECK-DAG: alloca target("spirv.Declared",
// FIXED-NOT: __spirv_SpecConstant
// FIXED:     alloca [9 x float]
// FIXED-NOT: __spirv_SpecConstant
layout(constant_id = 0) const int N = 2;
layout(constant_id = 1) const float SCALE = 0.5;
layout(constant_id = 2) const bool FLIP = false;
const int LENGTH = N * 2 + (FLIP ? 1 : 0);
layout(binding = 0) buffer B { float total, count; };

void main() {
    float steps[LENGTH];
    for (int i = 0; i < LENGTH; i++) steps[i] = i * SCALE;
    for (int i = 0; i < LENGTH; i++) total += steps[i];
    count = (-N) % 3 + steps.length();
}

// DEFAULT: 0 = [3.0, 5.0]
// GIVEN:   0 = [72.0, 11.0]
