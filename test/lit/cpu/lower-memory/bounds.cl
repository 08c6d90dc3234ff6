// Only checked code can stop early, which it tells the runtime by returning 1.
// RUN: %clang -g %s -o %t.bc
// RUN: spv2llvm run %t.bc --emit ir --bounds off | FileCheck %s --check-prefix=OFF
// RUN: not spv2llvm run %t.bc 'i32[4]' i32:0,1,9,3 --global-size 4 2>&1 | FileCheck %s --check-prefix=ERROR

// OFF: define {{.*}}@run(
// OFF-NOT: phi i32 {{.*}}[ 1,
// OFF: ret i32 0
// ERROR: bounds.cl:11: invocation (2, 0, 0) wrote 4 bytes at offset 36 of argument 0
kernel void scatter(global int *y, global int *at) {
    y[at[get_global_id(0)]] = 1;
}
