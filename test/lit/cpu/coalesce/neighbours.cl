// Neighbouring loads become one read, even with a gap. Stores with a gap stay apart.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=coalesce,lower-memory --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=coalesce,lower-memory --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=coalesce,lower-memory --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'i32[8]' i32:0..8 --global-size 2 | FileCheck %s --check-prefix=OUT

// CHECK:     @jit.read{{.*}}(ptr %region2, {{.*}}"positions=(0, 4, 12), scale=16,
// CHECK:     @jit.write{{.*}}(ptr %region1, {{.*}}"positions=(0, 4), scale=16,
// CHECK:     @jit.write{{.*}}(ptr %region1, {{.*}}"positions=(12,), scale=16,
// CHECK-NOT: !fields
// OUT: [3, 0, 0, 1, 7, 4, 0, 5]
typedef struct { int a, b, c, d; } Four;

kernel void k(global Four *y, global Four *x) {
    size_t i = get_global_id(0);
    int a = x[i].a, b = x[i].b, d = x[i].d;
    y[i].a = d, y[i].b = a, y[i].d = b;
}
