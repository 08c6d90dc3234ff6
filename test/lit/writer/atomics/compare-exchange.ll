; The new value goes before the expected one, and the flag is computed from the old value.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s

; CHECK:      [[OLD:%\w+]] = OpAtomicCompareExchange %uint {{.*}} %new %expected
; CHECK-NEXT: OpIEqual %bool [[OLD]] %expected

target triple = "spir64-unknown-unknown"

define i1 @swap(ptr addrspace(1) %p, i32 %expected, i32 %new) {
  %pair = cmpxchg ptr addrspace(1) %p, i32 %expected, i32 %new seq_cst seq_cst
  %done = extractvalue { i32, i1 } %pair, 1
  ret i1 %done
}
