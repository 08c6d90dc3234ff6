// OpenCL C's functions become the SPIR-V instructions and variables that they stand for.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=rename-builtins %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc f32:4,9 --global-size 2 | FileCheck %s --check-prefix=OUT

// CHECK: load {{.*}} @__spirv_BuiltInGlobalInvocationId
// CHECK: call {{.*}}__spirv_ocl_sqrt
// OUT: [2.0, 3.0]
kernel void k(global float *y) {
    size_t i = get_global_id(0);
    y[i] = sqrt(y[i]);
}
