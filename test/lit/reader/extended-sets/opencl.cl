// OpenCL.std, and the relational functions, whose true is 1 in a scalar and -1 in a vector.
// RUN: %clang -O2 -fno-discard-value-names %s -o %t.bc && %llvm-spirv %t.bc -o %t.spv
// RUN: spirv-val %t.spv && spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv "i32[5x4]" nan,-inf,1,-0.0 -7,2147483647 i32:0..8 --global-size 1 \
// RUN:   | FileCheck %s --check-prefix=OUT
kernel void run(global int4 *found, float4 x, int2 n, global const int *table) {
    // OUT: found =
    // CHECK: fcmp uno <4 x float> %x
    // OUT-SAME: [-1, 0, 0, 0]
    found[0] = isnan(x);
    // CHECK: __spirv_SignBitSet
    // OUT-SAME: [0, -1, 0, -1]
    found[1] = signbit(x);
    // CHECK: __spirv_Any
    // CHECK: __spirv_All
    // OUT-SAME: [1, 0, 1, 0]
    found[2] = (int4)(isinf(x.y), isfinite(x.y), any(isinf(x)), all(isnormal(x)));
    // CHECK: __spirv_ocl_s_maxii
    // CHECK: __spirv_ocl_u_maxjj
    // CHECK: __spirv_ocl_s_add_sat
    // CHECK: __spirv_ocl_s_mul_hi
    // OUT-SAME: [2147483647, -7, 2147483647, -4]
    found[3] = (int4)(max(n.x, n.y), max((uint)n.x, (uint)n.y), add_sat(n.y, 9), mul_hi(n.x, n.y));
    // CHECK: __spirv_ocl_vloadn_Rint4
    // OUT-SAME: [4, 5, 6, 7]
    found[4] = vload4(1, table);
}
