; An i24 lives in 32 bits: it is masked after arithmetic, and sign-extended before a signed use.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s

; CHECK-NOT: OpTypeInt 24
; CHECK:      [[SUM:%\w+]] = OpIAdd %uint
; CHECK-NEXT: [[CUT:%\w+]] = OpBitwiseAnd %uint [[SUM]] %uint_16777215
; CHECK-NEXT: [[TOP:%\w+]] = OpShiftLeftLogical %uint [[CUT]] %uint_8
; CHECK-NEXT: [[SIGNED:%\w+]] = OpShiftRightArithmetic %uint [[TOP]] %uint_8
; CHECK-NEXT: OpConvertSToF %float [[SIGNED]]

target triple = "spir64-unknown-unknown"

define float @sum(i24 %x, i24 %y) {
  %sum = add i24 %x, %y
  %real = sitofp i24 %sum to float
  ret float %real
}
