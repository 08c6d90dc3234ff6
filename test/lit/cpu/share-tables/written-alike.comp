// A table is shared though it is stored twice, or is a global without `const`. One that changes is
// copied from a shared table in a loop.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --passes=share-tables %t.spv -o %t.ll && FileCheck %s < %t.ll
// RUN: spv2llvm run %t.ll --groups 1 --bind y=i32:3,0,2,1 | FileCheck %s --check-prefix=OUT

// CHECK:     @squares = {{.*}}constant [4 x i32] [i32 0, i32 1, i32 4, i32 9]
// CHECK-NOT: store [{{4|72}} x i32] [
// CHECK:     load [72 x i32]
// CHECK-NOT: store [{{4|72}} x i32] [
// CHECK:     ret void
// OUT: [150, 17, 83, 36]
#version 460
#define EIGHT 1, 2, 3, 4, 5, 6, 7, 8
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { int y[]; };
int squares[4] = int[](0, 1, 4, 9);

int prime(int at) { return int[](2, 3, 5, 7)[at]; }

void main() {
    int at = y[gl_LocalInvocationIndex], sum = 0;
    int own[72] = int[](EIGHT, EIGHT, EIGHT, EIGHT, EIGHT, EIGHT, EIGHT, EIGHT, EIGHT);
    own[at] = 10 * squares[at];
    for (int i = 0; i < 2; i++) sum += prime(at) * prime(i + 1);
    y[gl_LocalInvocationIndex] = sum + own[at] + own[at + 8];
}
