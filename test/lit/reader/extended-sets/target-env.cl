// RUN: %clang -O2 %s -o %t.bc && %llvm-spirv %t.bc -o %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s --check-prefix=SPV
// RUN: spv2llvm %t.spv --spirv-target-env=CL1.2 | FileCheck %s --check-prefix=CL12
// RUN: spv2llvm %t.spv --spirv-target-env=CL2.0 | FileCheck %s --check-prefix=CL20
kernel void run(global float4 *x, global uint *n, read_only image2d_t picture, sampler_t how) {
    size_t i = get_global_id(0);
    x[i] = fmax(x[i], read_imagef(picture, how, (float2)(0.5f)));
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_max(n, convert_uint_sat_rte(x[0].x));
}

// SPV: load <3 x i64>, ptr addrspace(7) @__spirv_BuiltInGlobalInvocationId
// SPV: @_Z16__spirv_ocl_fmaxDv4_fS_(
// SPV: atomicrmw umax

// CL12-NOT: __spirv_
// CL12: @_Z13get_global_idj(i32 0)
// CL12: @_Z7barrierj(i32 2)
// CL12: @_Z10atomic_maxPU3AS1Vjj(
// CL12-NOT: __spirv_

// CL20-NOT: __spirv_
// CL20: @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_f(
// CL20: @_Z18work_group_barrierj12memory_scope(i32 2, i32 1)
// CL20: @_Z25atomic_fetch_max_explicitPU3AS4VU7_Atomicjj12memory_order12memory_scope(
// CL20-NOT: __spirv_
