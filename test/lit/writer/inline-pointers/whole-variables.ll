; A function that only gets whole local variables stays a function.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm opt --passes=inline-pointers,access-chains %t.ll | FileCheck %s
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=u32:21 | FileCheck %s --check-prefix=OUT

; CHECK:       define internal void @double(ptr %p) !spv2llvm.pointees
; CHECK-LABEL: define void @main(
; CHECK:         call void @double(
; OUT: [42]

define internal void @double(ptr %p) {
  %old = load i32, ptr %p
  %new = add i32 %old, %old
  store i32 %new, ptr %p
  ret void
}

define void @main() {
  %own = alloca i32
  %x = load i32, ptr addrspace(11) @data
  store i32 %x, ptr %own
  call void @double(ptr %own)
  %y = load i32, ptr %own
  store i32 %y, ptr addrspace(11) @data
  ret void
}
