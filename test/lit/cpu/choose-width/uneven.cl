// Lanes that gather in a loop which they leave at different times are best run one at a time.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=choose-width --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=choose-width --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=choose-width --cpu=neon %t.bc | FileCheck %s

// CHECK: ;; facts: {{.*}}width=1, row_lanes=1
kernel void k(global int *y, global int *parent) {
    int i = get_global_id(0), at = i;
    while (parent[at] >= 0) at = parent[parent[at]];
    y[i] = at;
}
