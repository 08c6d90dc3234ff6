// Lanes two elements apart are served by two whole vectors, which are then taken apart.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=coalesce,vectorise --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=coalesce,vectorise --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=coalesce,vectorise --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'f32[40]' f32:0..80 --global-size 40 | FileCheck %s --check-prefix=OUT

// CHECK-NOT: extractelement
// CHECK:     load <{{4|8|16}} x float>
// CHECK:     shufflevector {{.*}} <i32 0, i32 2,
// CHECK:     shufflevector {{.*}} <i32 1, i32 3,
// OUT: [1.0, 5.0, 9.0, {{.*}}157.0]
kernel void k(global float *y, global float2 *x) {
    size_t i = get_global_id(0);
    y[i] = x[i].x + x[i].y;
}
