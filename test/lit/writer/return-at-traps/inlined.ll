; A function that can trap is inlined, so that a return ends the invocation. A recursive one cannot
; be, and only returns. With SPV_KHR_abort, a trap is an instruction.
; RUN: spv2llvm opt --passes=return-at-traps %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spv2llvm run %t.spv i32:7 --global-size 1 | FileCheck %s --check-prefix=OUT
; RUN: not spv2llvm run %t.spv i32:0 --global-size 1 2>&1 | FileCheck %s --check-prefix=TRAP
; RUN: spv2llvm %s --spirv-ext=+SPV_KHR_abort -o %t.abort.spv && spirv-val %t.abort.spv
; RUN: spirv-dis %t.abort.spv | FileCheck %s --check-prefix=ABORT

; OUT: [6]
; TRAP: trap
; ABORT: OpAbortKHR

target triple = "spir64-unknown-unknown"

define internal i32 @less(i32 %n) {
  %zero = icmp eq i32 %n, 0
  br i1 %zero, label %fail, label %fine
fail:
  call void @llvm.trap()
  unreachable
fine:
  %less = sub i32 %n, 1
  ret i32 %less
}

; CHECK-LABEL: define spir_kernel void @decrement(
; CHECK-NOT:     call i32 @less
; CHECK:         call void @spv2llvm.trap()
; CHECK-NEXT:    ret void
define spir_kernel void @decrement(ptr addrspace(1) %p) {
  %n = load i32, ptr addrspace(1) %p
  %less = call i32 @less(i32 %n)
  store i32 %less, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: define i32 @down(
; CHECK:         call void @spv2llvm.trap()
; CHECK-NEXT:    ret i32 0
define i32 @down(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %on
on:
  %less = sub i32 %n, 1
  %result = call i32 @down(i32 %less)
  ret i32 %result
end:
  call void @llvm.trap()
  unreachable
}
