; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=ALL
; RUN: spv2llvm %s --spirv-ext=-all -o %t.plain.spv && spirv-val %t.plain.spv
; RUN: spirv-dis %t.plain.spv | FileCheck %s --check-prefix=PLAIN
; RUN: not spv2llvm %s --spirv-max-version=1.2 -o %t.old.spv 2>&1 | FileCheck %s --check-prefix=OLD

; ALL: Version: 1.3
; ALL: OpExtension "SPV_EXT_shader_atomic_float_add"
; ALL: OpAtomicFAddEXT

; PLAIN-NOT: OpExtension
; PLAIN: OpFAdd
; PLAIN: OpAtomicCompareExchange

; OLD: needs SPIR-V 1.3, and the most allowed is 1.2

target triple = "spir64-unknown-unknown"

declare float @_Z17sub_group_shufflefj(float, i32)

define spir_kernel void @total(ptr addrspace(1) %sum, float %x) {
  %first = call float @_Z17sub_group_shufflefj(float %x, i32 0)
  %old = atomicrmw fadd ptr addrspace(1) %sum, float %first monotonic
  ret void
}
