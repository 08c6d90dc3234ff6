// Numbers become push constants, and a local pointer's size a spec constant.
// RUN: %clang -O2 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=bind-arguments %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 1 --spec-const tile_bytes=8 --bind x=f32:0,0 --push n=1 --push a=2.5 | FileCheck %s --check-prefix=OUT

// CHECK: define spir_kernel void @k()
// CHECK: load i32, ptr addrspace(13)
// CHECK: load float, ptr addrspace(13)
// CHECK: !{!"Name", !"tile_bytes"}
// OUT: x = [0.0, 2.5]

kernel void k(global float *x, local float *tile, int n, float a) {
  tile[1] = a;
  barrier(CLK_LOCAL_MEM_FENCE);
  x[n] = tile[n];
}
