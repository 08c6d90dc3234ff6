; A call through a pointer becomes a switch over the functions whose addresses are taken.
; RUN: spv2llvm opt --passes=resolve-calls %s | FileCheck %s
; RUN: spv2llvm run %s i32:5 1 --global-size 1 | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK-LABEL: define spir_kernel void @k(
; CHECK:       switch i64
; CHECK:       call void @spv2llvm.stray_call()
; CHECK-DAG:   call i32 @twice(i32 %x)
; CHECK-DAG:   call i32 @negate(i32 %x)
; OUT: [-5]
define spir_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  %x = load i32, ptr addrspace(1) %p
  %first = icmp eq i32 %n, 0
  %f = select i1 %first, ptr @twice, ptr @negate
  %y = call i32 %f(i32 %x)
  store i32 %y, ptr addrspace(1) %p
  ret void
}

define i32 @twice(i32 %x) {
  %y = shl i32 %x, 1
  ret i32 %y
}

define i32 @negate(i32 %x) {
  %y = sub i32 0, %x
  ret i32 %y
}
