; The original had only the capability Shader, so bytes wrap and divide in 32 bits.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm opt --passes=widen-narrow %t.ll | FileCheck %s
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=i32:100 | FileCheck %s --check-prefix=OUT

; CHECK-LABEL: define void @main(
; CHECK-NOT:     i8
; CHECK:         [[SUM:%\w+]] = add i32
; CHECK-NEXT:    and i32 [[SUM]], 255
; CHECK:         sdiv i32
; CHECK-NOT:     i8
; CHECK:         ret void
; SPV-NOT: Int8

; As a signed byte, 100 + 100 is -56.
; OUT: [-18]

define void @main() {
  %x = load i32, ptr addrspace(11) @data
  %byte = trunc i32 %x to i8
  %sum = add i8 %byte, %byte
  %third = sdiv i8 %sum, 3
  %result = sext i8 %third to i32
  store i32 %result, ptr addrspace(11) @data
  ret void
}

!spirv.Capability = !{!0}
!0 = !{i32 1}
