// An exact function comes from the library, and a native one from Vulkan.
// RUN: %clang -O2 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=lower-calls %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --bind x=f32:-2,2 | FileCheck %s --check-prefix=OUT

// CHECK-LABEL: define spir_kernel void @k(
// CHECK:         call float @spv2llvm.pown.f32(
// CHECK:         @_Z17__spirv_glsl_Exp2f(
// OUT: x = [-4.0, 2.0]

kernel void k(global float *x) { x[0] = pown(x[0], 3) + native_exp2(x[1]); }
