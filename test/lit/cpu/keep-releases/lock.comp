// A subgroup's lanes share a lock. The barrier keeps its release inside the loop that takes it.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --passes=promote,keep-releases %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --subgroup-size 8 --bind 0=i32:0,0 --timeout 20 | FileCheck %s --check-prefix=OUT

// CHECK:      cmpxchg
// CHECK-NEXT: call {{.*}}__spirv_ControlBarrier{{.*}}(i32 3, i32 3, i32 0)
// CHECK:      atomicrmw xchg
// CHECK-NEXT: call {{.*}}__spirv_ControlBarrier{{.*}}(i32 3, i32 3, i32 0)
// OUT: 28
#version 460
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 8) in;
layout(binding = 0) coherent buffer B { int lock, total; };

void main() {
    for (bool done = false; !done;)
        if (atomicCompSwap(lock, 0, 1) == 0) {
            total += int(gl_SubgroupInvocationID);
            atomicExchange(lock, 0);
            done = true;
        }
}
