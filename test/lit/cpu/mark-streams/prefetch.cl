// A sweep through a buffer is prefetched, a cache line at a time. A gather is not.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=mark-streams,vectorise --print-after=mark-streams --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=mark-streams,vectorise --print-after=mark-streams --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=mark-streams,vectorise --print-after=mark-streams --cpu=neon %t.bc | FileCheck %s

// CHECK:     @jit.read{{.*}}(ptr %region3, {{.*}}streams=True
// CHECK:     @jit.read{{.*}}(ptr %region2, {{.*}}narrow=True"}
// CHECK:     @jit.write{{.*}}(ptr %region1, {{.*}}streams=True
// CHECK:     ;; form vector
// CHECK:     getelementptr i8, ptr %{{.+}}, i64 1024
// CHECK-COUNT-2: call void @llvm.prefetch.p0(
// CHECK-NOT: call void @llvm.prefetch.p0(
kernel void k(global float *y, global float *x, global int *at) {
    size_t i = get_global_id(0);
    y[i] = x[at[i]];
}
