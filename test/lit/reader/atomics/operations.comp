// Eight invocations each apply a value from -3 to 4. Relaxed atomics become LLVM's own.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind 0=i32:100,0,0,9,9,-1,0,0,0,0,0,0 \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer B {
    int sum, least, most;
    uint unsigned_least, unsigned_most;
    int cleared, marked, toggled, flag, winners, exchanged, ordered;
};

void main() {
    int id = int(gl_LocalInvocationID.x), x = id - 3;
    // CHECK: atomicrmw add {{.+}} syncscope("device") monotonic, align 4
    atomicAdd(sum, x);
    // CHECK: atomicrmw min
    atomicMin(least, x);
    // CHECK: atomicrmw max
    atomicMax(most, x);
    // CHECK: atomicrmw umin
    atomicMin(unsigned_least, uint(x));
    // CHECK: atomicrmw umax
    atomicMax(unsigned_most, uint(x));
    // CHECK: atomicrmw and
    atomicAnd(cleared, ~(1 << id));
    // CHECK: atomicrmw or
    atomicOr(marked, 3 << id);
    // CHECK: atomicrmw xor
    atomicXor(toggled, 3 << id);
    // CHECK: cmpxchg {{.+}}, i32 0, i32 7 syncscope("device") monotonic monotonic
    if (atomicCompSwap(flag, 0, 7) == 0) atomicAdd(winners, 1);
    // CHECK: atomicrmw xchg
    atomicExchange(exchanged, 5);
    // An ordering names storage classes, which only a call can say.
    // CHECK: __spirv_AtomicIAdd{{.+}}, i32 2, i32 72, i32 2)
    atomicAdd(ordered, 2, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
}

// OUT: 0 = [104, -3, 4, 0, -1, -256, 511, 257, 7, 1, 5, 16]
