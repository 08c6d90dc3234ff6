; The calls that come with an inlined body are inlined too.
; RUN: spv2llvm opt --passes=inline %s | FileCheck %s
; RUN: spv2llvm run %s i32:5 --global-size 1 | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK-LABEL: define spir_kernel void @k(
; CHECK-NOT:   call
; CHECK:       mul i32 %x, %x
; CHECK-NOT:   call
; CHECK:       {{^}}}
; OUT: [26]
define spir_kernel void @k(ptr addrspace(1) %p) {
  %x = load i32, ptr addrspace(1) %p
  %y = call i32 @outer(i32 %x)
  store i32 %y, ptr addrspace(1) %p
  ret void
}

define i32 @outer(i32 %a) {
  %b = call i32 @square(i32 %a)
  %c = add i32 %b, 1
  ret i32 %c
}

define i32 @square(i32 %a) {
  %b = mul i32 %a, %a
  ret i32 %b
}
