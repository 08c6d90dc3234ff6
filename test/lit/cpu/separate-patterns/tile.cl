// Each index becomes a scalar plus a constant for each lane, and the test on the id becomes scalar.
// So the lanes load two floats and shuffle them, with no gather and no mask.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=separate-patterns --width=16 --local-size=64 --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=separate-patterns --width=16 --local-size=64 --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=separate-patterns --width=16 --local-size=64 --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=separate-patterns,vectorise --width=16 --local-size=64 --cpu=avx512 %t.bc | FileCheck %s --check-prefix=VECTOR
// RUN: spv2llvm opt --passes=separate-patterns,vectorise --width=16 --local-size=64 --cpu=avx2 %t.bc | FileCheck %s --check-prefix=VECTOR
// RUN: spv2llvm opt --passes=separate-patterns,vectorise --width=16 --local-size=64 --cpu=neon %t.bc | FileCheck %s --check-prefix=VECTOR
// RUN: spv2llvm run %t.bc 'f32[32]' f32:0..64 --global-size 64 --local-size 64 | FileCheck %s --check-prefix=OUT

// CHECK: pattern=(0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1)
// VECTOR-NOT: {{llvm.masked|spv2llvm_read|icmp ult <}}
// VECTOR:     store <{{4|8|16}} x float>
// VECTOR-NOT: {{llvm.masked|spv2llvm_read|icmp ult <}}
// OUT: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 17.0, {{.*}}51.0]
kernel void k(global float *y, global const float *x) {
    uint i = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < 32) y[i] = x[(i / 8) * 17];
}
