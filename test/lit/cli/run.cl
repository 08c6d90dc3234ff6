// RUN: %clang -O2 -fno-discard-value-names %s -o %t.bc
// RUN: spv2llvm %t.bc -o %t.spv
// RUN: spv2llvm run %t.spv "i32[2x2]" i32:0..4 10,20 local:16 --global-size 4 --local-size 4 \
// RUN:   | FileCheck %s
// CHECK: reversed = {{\[}}[50, 40], [30, 20]]
// CHECK-NOT: given
kernel void reverse(global int *reversed, global const int *given, int2 line, local int *tile) {
  int i = get_local_id(0);
  tile[i] = given[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  reversed[i] = line.x * tile[3 - i] + line.y;
}
