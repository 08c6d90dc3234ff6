; Each integer operation has the signedness that LLVM gives it.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv i32:-7,2 'i32[8]' --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV:      OpSDiv
; SPV-NEXT: OpUDiv
; SPV-NEXT: OpSRem
; SPV-NEXT: OpUMod
; SPV-NEXT: OpShiftRightArithmetic
; SPV-NEXT: OpShiftRightLogical
; SPV-NEXT: OpNot
; SPV-NEXT: OpULessThan

; As an unsigned number, -7 is 4294967289.
; OUT: [-3, 2147483644, -1, 1, -2, 1073741822, 6, 2]

define spir_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %pair = load <2 x i32>, ptr addrspace(1) %in, align 4
  %x = extractelement <2 x i32> %pair, i32 0
  %y = extractelement <2 x i32> %pair, i32 1
  %r0 = sdiv i32 %x, %y
  %r1 = udiv i32 %x, %y
  %r2 = srem i32 %x, %y
  %r3 = urem i32 %x, %y
  %r4 = ashr i32 %x, %y
  %r5 = lshr i32 %x, %y
  %r6 = xor i32 %x, -1
  %less = icmp ult i32 %x, %y
  %r7 = select i1 %less, i32 %x, i32 %y
  %v0 = insertelement <8 x i32> poison, i32 %r0, i32 0
  %v1 = insertelement <8 x i32> %v0, i32 %r1, i32 1
  %v2 = insertelement <8 x i32> %v1, i32 %r2, i32 2
  %v3 = insertelement <8 x i32> %v2, i32 %r3, i32 3
  %v4 = insertelement <8 x i32> %v3, i32 %r4, i32 4
  %v5 = insertelement <8 x i32> %v4, i32 %r5, i32 5
  %v6 = insertelement <8 x i32> %v5, i32 %r6, i32 6
  %v7 = insertelement <8 x i32> %v6, i32 %r7, i32 7
  store <8 x i32> %v7, ptr addrspace(1) %out, align 4
  ret void
}
