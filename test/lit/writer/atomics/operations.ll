; An operation that SPIR-V has is one instruction. Another is a loop of exchanges.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv i32:0,12,5 --global-size 5 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV: OpAtomicIAdd
; SPV: OpAtomicCompareExchange
; SPV: OpBranchConditional
; SPV: OpAtomicCompareExchange
; SPV: OpMemoryBarrier

; Five invocations add 3, invert every bit, and try to replace a 5 with a 6.
; OUT: [15, -13, 6]

define spir_kernel void @k(ptr addrspace(1) %p) {
  %q = getelementptr i32, ptr addrspace(1) %p, i64 1
  %r = getelementptr i32, ptr addrspace(1) %p, i64 2
  %sum = atomicrmw add ptr addrspace(1) %p, i32 3 monotonic
  %bits = atomicrmw nand ptr addrspace(1) %q, i32 -1 acq_rel
  %pair = cmpxchg ptr addrspace(1) %r, i32 5, i32 6 seq_cst acquire
  fence syncscope("workgroup") release
  ret void
}
