// A 3-vector takes the room of four, and a packed struct has no padding.
// RUN: %clang -O0 -fno-discard-value-names %s -o %t.bc && %llvm-spirv %t.bc -o %t.spv
// RUN: spirv-val %t.spv && spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv u8:0..96 u8:1,0,0,0,0,2,0,0,0,0 --global-size 2 \
// RUN:   | FileCheck %s --check-prefix=OUT

// CHECK-DAG: %struct.Loose = type { i8, <3 x i32>, i8
typedef struct { char tag; int3 v; char last; } Loose;  // 48 bytes: v is at 16, and last at 32
// CHECK-DAG: %struct.Packed = type <{ i8, i32 }>
typedef struct __attribute__((packed)) { char tag; int v; } Packed;

kernel void run(global Loose *loose, global Packed *packed) {
    size_t i = get_global_id(0);
    packed[i].v = loose[i].v.z + loose[i].last + packed[i].tag;
}
// OUT: packed = [1, 57, 25, 26, 27, 2, 154, 73, 74, 75]
