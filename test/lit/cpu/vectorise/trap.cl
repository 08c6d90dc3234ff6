// The lanes that return do not hide the one that traps, or what it did first.
// RUN: %clang -g %s -o %t.bc
// RUN: not spv2llvm run %t.bc 'i32[8]' 7 --global-size 8 2>&1 | FileCheck %s

// CHECK-DAG: 7 is too far
// CHECK-DAG: trap.cl:11: invocation (7, 0, 0) executed llvm.trap
kernel void guarded(global int *y, int n) {
    int i = get_global_id(0);
    if (i >= n) {
        printf("%d is too far\n", i);
        __builtin_trap();
    }
    y[i] = 1;
}
