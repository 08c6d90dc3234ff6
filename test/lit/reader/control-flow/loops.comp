// Calls, early returns, `break`, `continue` and a case that falls through.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 4 --bind 0=u32:1,6,7,27 --bind "1=u32[4x3]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
#extension GL_EXT_control_flow_attributes : require
layout(binding = 0) buffer In { uint given[]; };
layout(binding = 1) buffer Out { uint found[][3]; };

uint collatz(uint n) {
    [[dont_unroll]] for (uint steps = 0u;; steps++) {
        if (n == 1u) return steps;
        n = n % 2u == 1u ? 3u * n + 1u : n / 2u;
    }
}

void main() {
    uint row = gl_WorkGroupID.x, n = given[row], odd = 0u, bonus = 0u;
    [[unroll]] for (uint i = 0u; i < 10u; i++) {
        if (i >= n) break;
        if (i % 2u == 0u) continue;
        odd += i;
    }
    switch (n) {
        case 6u: bonus += 10u;
        case 7u: bonus += 1u; break;
        default: bonus = 100u;
    }
    found[row] = uint[](collatz(n), odd, bonus);
}

// CHECK-LABEL: define {{.+}} @main(
// CHECK:       br label {{.+}}, !llvm.loop
// CHECK:       switch i32
// CHECK:       call spir_func i32 @"collatz(u1;"(
// CHECK-LABEL: define internal {{.+}} @"collatz(u1;"(
// CHECK:       br label {{.+}}, !llvm.loop
// CHECK:       !{!"llvm.loop.unroll.enable"}
// CHECK:       !{!"llvm.loop.unroll.disable"}

// OUT: 1 =
// OUT-SAME: [0, 0, 100]
// OUT-SAME: [8, 9, 11]
// OUT-SAME: [16, 9, 1]
// OUT-SAME: [111, 25, 100]
