// One call covers a vector. Private memory and a buffer that nothing writes cannot have a race.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=watch-accesses --check=race --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=watch-accesses --check=race --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=watch-accesses --check=race --cpu=neon %t.bc | FileCheck %s
// RUN: not spv2llvm run --check %t.bc 'f32[8]' 'f32[8]' --global-size 2 2>&1 | FileCheck %s --check-prefix=OUT

// CHECK-NOT: call void @jit.check.read
// CHECK:     [[WHERE:%[0-9]+]] = call i64 @jit.where{{.*}}(ptr %region1, i64 16)
// CHECK:     call void @jit.check.write{{.*}}(i64 {{[0-9]+}}, i64 16, i64 [[WHERE]])
// CHECK-NOT: call void @jit.check
// OUT: invocation (1, 0, 0) wrote offset 0 of argument 0, which invocation (0, 0, 0) wrote
kernel void k(global float4 *y, global const float4 *x) { *y = x[get_global_id(0)]; }
