// A kernel from llvm-spirv goes to IR, back to SPIR-V and to IR again, and computes the same.
// RUN: %clang -O2 -fno-discard-value-names %s -o %t.bc && %llvm-spirv %t.bc -o %t.in.spv
// RUN: spv2llvm %t.in.spv -o %t.ll && spv2llvm %t.ll -o %t.spv && spirv-val %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv "i32[4]" i32:0 f32:1.5,-2.5,9,300 local:16 --global-size 4 \
// RUN:   --local-size 4 | FileCheck %s --check-prefix=OUT

// OpenCL C's names come back as the same instructions.
// RUN: spv2llvm %t.in.spv --spirv-target-env=CL2.0 -o %t.cl.bc && spv2llvm %t.cl.bc -o %t.cl.spv
// RUN: spirv-val %t.cl.spv && spv2llvm %t.cl.spv | FileCheck %s

// CHECK: define spir_kernel void @reverse({{.+}} !reqd_work_group_size
__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void reverse(global int *out, global int *total, global const float *in, local int *tile) {
    int i = get_local_id(0);
    // CHECK: __spirv_ConvertFToS_Rchar_sat_rte
    tile[i] = convert_char_sat_rte(in[i]);
    // CHECK: __spirv_ControlBarrier
    barrier(CLK_LOCAL_MEM_FENCE);
    // OUT: out = [127, 9, -2, 2]
    out[i] = tile[3 - i];
    // CHECK: atomicrmw add
    // OUT-NEXT: total = [136]
    atomic_add(total, tile[i]);
}
