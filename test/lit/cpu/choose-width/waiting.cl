// A kernel that polls runs one invocation at a time. One that only draws tickets keeps its vectors.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm run %t.bc --entry poll --emit ir | FileCheck %s --check-prefix=POLL
// RUN: spv2llvm run %t.bc --entry queue --emit ir | FileCheck %s --check-prefix=QUEUE
// RUN: spv2llvm run %t.bc --entry poll 'i32[1]' 'f32[6]' --global-size 6 --local-size 1 --timeout 20 | FileCheck %s

// POLL-NOT: <{{[2-9]|[0-9][0-9]}} x float>
// POLL: atomicrmw
// POLL-NOT: <{{[2-9]|[0-9][0-9]}} x float>
// QUEUE: fmul <{{[2-9]|[0-9][0-9]}} x float>
// CHECK: [0.0, 0.5, 1.0, 1.5, 2.0, 2.5]
kernel void poll(global int *turn, global float *y) {
    int i = get_global_id(0);
    while (atomic_or(turn, 0) != i);
    y[i] = i * 0.5f;
    atomic_inc(turn);
}

kernel void queue(global int *next, global float *y, int n) {
    for (int i; (i = atomic_inc(next)) < n;) y[i] = i * 0.5f;
}
