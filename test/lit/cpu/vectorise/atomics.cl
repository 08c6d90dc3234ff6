// Lanes that add to one place add up their values first, and make one atomic update.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=vectorise --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=vectorise --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=vectorise --cpu=neon %t.bc | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: spv2llvm run %t.bc i32:0 'i32[5]' --global-size 5 | FileCheck %s --check-prefix=OUT

// CHECK:      [[TOTAL:%.+]] = extractelement <1 x i32>
// NEON:       [[ADDRESS:%.+]] = ptrtoint
// NEON-NEXT:  and i64 [[ADDRESS]], 3
// CHECK:      atomicrmw add ptr %{{.+}}, i32 [[TOTAL]] monotonic
// CHECK-NOT:  atomicrmw
// OUT-DAG: [10]
// OUT-DAG: [0, 0, 1, 3, 6]
kernel void k(global int *total, global int *before) {
    int i = get_global_id(0);
    before[i] = atomic_add(total, i);
}
