; A product that LLVM may not fuse turns contraction off. A NaN tells the two comparisons apart.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv f32:-7.5,nan 'f32[2]' 'f32[2]' --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV:      ContractionOff
; SPV:      OpFMul
; SPV-NEXT: OpFRem
; SPV-NEXT: OpFOrdLessThan
; SPV-NEXT: OpFUnordLessThan

; -7.5 * 1.5 is -11.25, and its remainder keeps that sign.
; OUT: [-3.25, 9{{(\.0)?}}]
; OUT: [1{{(\.0)?}}, 1{{(\.0)?}}]

define spir_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %first, ptr addrspace(1) %second) {
  %x = load <2 x float>, ptr addrspace(1) %in, align 4
  %product = fmul <2 x float> %x, splat (float 1.5)
  %rest = frem <2 x float> %product, splat (float 4.0)
  %ordered = fcmp olt <2 x float> %x, zeroinitializer
  %unordered = fcmp ult <2 x float> %x, zeroinitializer
  %a = select <2 x i1> %ordered, <2 x float> %rest, <2 x float> splat (float 9.0)
  %b = uitofp <2 x i1> %unordered to <2 x float>
  store <2 x float> %a, ptr addrspace(1) %first, align 4
  store <2 x float> %b, ptr addrspace(1) %second, align 4
  ret void
}
