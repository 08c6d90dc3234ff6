; An alias of a function becomes a function, and one of a variable gives it its name.
; RUN: spv2llvm opt --passes=resolve-linkage %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --entry other 'i32[1]' --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK:      define internal i32 @copied(
; CHECK:      define i32 @f(i32 %x)
; CHECK-NEXT:   call i32 @twice(i32 %x)
; CHECK:      define spir_kernel void @other(
; CHECK-NEXT:   call spir_kernel void @k(

; SPV-COUNT-2: LocalSize 1 1 1
; SPV-DAG:     "f" Export
; SPV-DAG:     "shown" Export
; OUT: [40]

@f = alias i32 (i32), ptr @twice
@other = alias void (ptr addrspace(1)), ptr @k
@hidden = internal addrspace(1) global i32 0
@shown = alias i32, ptr addrspace(1) @hidden

define available_externally i32 @copied() {
  ret i32 20
}

define private i32 @twice(i32 %x) {
  %y = add i32 %x, %x
  ret i32 %y
}

define spir_kernel void @k(ptr addrspace(1) %out) !reqd_work_group_size !{i32 1} {
  %x = call i32 @copied()
  %value = call i32 @f(i32 %x)
  store i32 %value, ptr addrspace(1) %out
  ret void
}
