// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
layout(binding = 0) buffer B { uint u, n; float f; };

void main() {
    u <<= n;
    u >>= n & 31u;
    u = uint(f);
    u /= n;
    u %= 3u;
    u = floatBitsToUint(f);
}

// CHECK: define {{.+}} @main() {{.*}}noimplicitfloat
// CHECK: [[SHIFTED:%[0-9]+]] = shl i32
// CHECK-NEXT: freeze i32 [[SHIFTED]]
// CHECK: lshr i32
// CHECK-NOT: freeze
// CHECK: [[CONVERTED:%[0-9]+]] = fptoui float
// CHECK-NEXT: freeze i32 [[CONVERTED]]
// CHECK: [[DIVISOR:%[0-9]+]] = select i1 {{.+}}, i32 1, i32
// CHECK-NEXT: udiv i32 {{.+}}, [[DIVISOR]]
// CHECK: urem i32 {{.+}}, 3
