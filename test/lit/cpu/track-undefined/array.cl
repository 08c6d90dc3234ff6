// The array gets two mirrors, and what is loaded from the first decides about the finding.
// RUN: %clang %s -o %t.bc
// RUN: spv2llvm opt --passes=track-undefined --check=uninitialised --cpu=avx512 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=track-undefined --check=uninitialised --cpu=avx2 %t.bc | FileCheck %s
// RUN: spv2llvm opt --passes=track-undefined --check=uninitialised --cpu=neon %t.bc | FileCheck %s
// RUN: spv2llvm run --check %t.bc 'i32[2]' 1 1 --global-size 1 | FileCheck %s --check-prefix=FINE
// RUN: not spv2llvm run --check %t.bc 'i32[2]' 1 2 --global-size 1 2>&1 | FileCheck %s --check-prefix=OUT

// CHECK:         kind='use', words=('a value that it stored',)
// CHECK-COUNT-3: alloca [16 x i8]
// CHECK:         store i32 -1,
// CHECK:         {{%[0-9]+}} = icmp eq i32 {{%[0-9]+}}, 0
// CHECK:         call void @jit.require
// CHECK-NEXT:    store i32 {{%[0-9]+}}, ptr %region1
// FINE: [7, 0]
// OUT: used an uninitialised value of {{.*}} for a value that it stored
kernel void k(global int *y, int i, int j) {
    volatile int own[4];
    own[i] = 7;
    *y = own[j];
}
