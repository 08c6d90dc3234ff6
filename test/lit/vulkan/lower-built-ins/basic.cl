// The global size is the number of work-groups times their size.
// RUN: %clang -O2 -cl-kernel-arg-info %s -o %t.bc
// RUN: spv2llvm opt --passes=lower-built-ins %t.bc | FileCheck %s
// RUN: spv2llvm --target=vulkan %t.bc -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
// RUN: spv2llvm run %t.spv --groups 2 --spec-const 0=2 --bind x=u32:0,0,0,0 | FileCheck %s --check-prefix=OUT

// CHECK-DAG: load <3 x i32>, ptr addrspace(7) @NumWorkgroups
// CHECK-DAG: @_Z20__spirv_SpecConstantii(i32 0, i32 1)
// OUT: x = [43, 43, 43, 43]

kernel void k(global uint *x) { x[get_global_id(0)] = get_global_size(0) * 10 + get_work_dim(); }
