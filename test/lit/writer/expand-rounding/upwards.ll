; A conversion whose result is not stored at once cannot be decorated, so its rounding is computed.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm opt --passes=expand-rounding %t.ll | FileCheck %s
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=i32:1157632000 | FileCheck %s --check-prefix=OUT

; CHECK-LABEL: define void @main(
; CHECK-NOT:     FConvert
; CHECK:         call {{.*}}glsl_Ceil
; CHECK:         fptrunc float {{.*}} to half
; SPV-NOT: FPRoundingMode

; These are the bits of 2049.0 and 2050.0. Halves are 2 apart here, and the even one is 2048.
; OUT: [1157636096]

declare half @__spirv_FConvert_Rhalf_rtp(float)

define void @main() {
  %x = load float, ptr addrspace(11) @data
  %half = call half @__spirv_FConvert_Rhalf_rtp(float %x)
  %y = fpext half %half to float
  store float %y, ptr addrspace(11) @data
  ret void
}
