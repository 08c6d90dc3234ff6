; The original had only the capability Shader, so a sum in 64 bits is made from two words.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm opt --passes=split-i64 %t.ll | FileCheck %s
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=u32:4294967295,2 | FileCheck %s --check-prefix=OUT

; CHECK-LABEL: define void @main(
; CHECK-NOT:     i64
; CHECK:         [[LOW:%\w+]] = add i32 %x, %y
; CHECK:         icmp ult i32 [[LOW]], %x
; CHECK-NOT:     i64
; CHECK:         ret void
; SPV-NOT: Int64

; (2^32 - 1) + 2 = 2^32 + 1, and half of that is 2^31.
; OUT: [2147483648, 2]

define void @main() {
  %second = getelementptr i32, ptr addrspace(11) @data, i32 1
  %x = load i32, ptr addrspace(11) @data
  %y = load i32, ptr addrspace(11) %second
  %long.x = zext i32 %x to i64
  %long.y = zext i32 %y to i64
  %sum = add i64 %long.x, %long.y
  %half = lshr i64 %sum, 1
  %mean = trunc i64 %half to i32
  store i32 %mean, ptr addrspace(11) @data
  ret void
}

!spirv.Capability = !{!0}
!0 = !{i32 1}
