// A loaded value is saved across the barrier, and an index is computed again. The stages are read
// back from their text, and vectorised as they would have been without the trip.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=split-barriers --local-size=128 --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=split-barriers --local-size=128 --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=split-barriers --local-size=128 --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=split-barriers --cpu=neon %t.bc | spv2llvm opt --passes=vectorise - > %t.two
// RUN: spv2llvm opt --passes=vectorise --cpu=neon %t.bc | diff - %t.two
// RUN: spv2llvm run %t.bc i32:0..128 --global-size 128 --local-size 128 | FileCheck %s --check-prefix=OUT

// CHECK-LABEL: define void @stage(
// CHECK:       @jit.barrier(
// CHECK:       @jit.spill.i32({{.*}}varies=True"
// CHECK-NEXT:  @jit.next_stage(){{.*}}"stage=1"
// CHECK-LABEL: define void @stage.1(
// CHECK:       @jit.reload.i32(){{.*}}varies=True"
// CHECK-NOT:   = call i32 @jit.reload
// CHECK:       shl nuw nsw i32 %local_x, 2
// OUT: [127, 127, 127, {{.*}}127]
kernel void k(global int *y) {
    local int shared[128];
    int i = get_local_id(0), own = y[i];
    shared[i] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = own + shared[127 - i];
}
