; Vulkan leaves OpSRem undefined for a negative operand, so a remainder comes from the quotient.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=i32:-7 | FileCheck %s --check-prefix=OUT

; SPV-NOT:  OpSRem
; SPV:      OpSDiv
; SPV-NEXT: OpIMul
; SPV-NEXT: OpISub
; OUT: [-1]

define void @main() {
  %x = load i32, ptr addrspace(11) @data
  %rest = srem i32 %x, 3
  store i32 %rest, ptr addrspace(11) @data
  ret void
}
