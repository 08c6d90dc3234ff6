// An element that all lanes read is checked and loaded once, as a scalar.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=vectorise --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=vectorise --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=vectorise --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run %t.bc 'i16[3]' i16:4,5,6 1 --global-size 3 | FileCheck %s --check-prefix=OUT

// CHECK-NOT:  i16>
// CHECK:      [[ONE:%.+]] = load i16,
// CHECK-NEXT: mul i16 [[ONE]], [[ONE]]
// OUT: [25, 25, 25]
kernel void k(global short *y, global short *x, int n) { y[get_global_id(0)] = x[n] * x[n]; }
