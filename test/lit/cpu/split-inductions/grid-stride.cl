// The counter of a grid-stride loop becomes the id plus a counter that all lanes share.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=split-inductions --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=split-inductions --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=split-inductions --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'i32[7]' 7 3 --global-size 3 | FileCheck %s --check-prefix=OUT

// CHECK:      [[SHARED:%.+]] = phi i32 [ 0, %{{.+}} ], [ [[NEXT:%.+]], %{{.+}} ]
// CHECK-NEXT: [[I:%.+]] = add i32 %x, [[SHARED]]
// CHECK:      [[NEXT]] = add i32 [[SHARED]], %launch
// OUT: [0, 1, 2, 3, 4, 5, 6]
kernel void k(global int *y, int n, int step) {
    for (int i = get_global_id(0); i < n; i += step) y[i] = i;
}
