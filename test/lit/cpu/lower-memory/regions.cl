// An access names its region, unless a pointer is chosen while running. It is checked unless its
// index is known to be inside.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=lower-memory --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=lower-memory --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=lower-memory --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'i32[2]' 'i32[2]' i32:0 --global-size 2 | FileCheck %s --check-prefix=OUT

// CHECK:     needs_table=True
// CHECK:     ;; region [[TABLE:[0-9]+]]: name="the variable 'table'"
// CHECK:     @jit.read{{.*}}(ptr %region[[TABLE]], {{.*}} region=[[TABLE]], bounded=True
// CHECK:     call i64 @jit.peek(
// CHECK:     @jit.write{{.*}}"positions=(0,), scale=1, checked=True
// CHECK:     @jit.atomic{{.*}}(ptr %region3, {{.*}}"operation='add', {{.*}} region=3, checked=True
// OUT-DAG: [0, 20]
// OUT-DAG: [10, 0]
// OUT-DAG: [2]
constant int table[4] = {10, 20, 30, 40};

kernel void k(global int *odd, global int *even, global int *count) {
    size_t i = get_global_id(0);
    (i & 1 ? odd : even)[i] = table[i & 3];
    atomic_inc(count);
}
