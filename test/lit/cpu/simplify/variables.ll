; LLVM puts the scalar in a register. The array that is left still says which region it is, and the
; block that faults ends there.
; RUN: spv2llvm opt --passes=simplify --cpu=avx512 %s | FileCheck %s
; RUN: spv2llvm opt --passes=simplify --cpu=avx2 %s | FileCheck %s
; RUN: spv2llvm opt --passes=simplify --cpu=neon %s | FileCheck %s
; RUN: not spv2llvm run %s i32:9 --global-size 1 2>&1 | FileCheck %s --check-prefix=ERROR

target triple = "spir64-unknown-unknown"

; CHECK:      ;; region [[TABLE:[0-9]+]]: name="the variable 'table'"
; CHECK:      define
; CHECK-NEXT: alloca [32 x i8], align 16, !jit.region [[NUMBER:![0-9]+]]
; CHECK-NOT:  alloca
; CHECK:      call void @jit.fault
; CHECK-NEXT: unreachable
; CHECK:      [[NUMBER]] = !{i32 [[TABLE]]}
; ERROR: wrote 4 bytes at offset 36 of the variable 'table'
define spir_kernel void @k(ptr addrspace(1) %p) {
  %scalar = alloca i32
  %table = alloca [8 x i32]
  %n = load i32, ptr addrspace(1) %p
  store i32 %n, ptr %scalar
  %at = load i32, ptr %scalar
  %element = getelementptr i32, ptr %table, i32 %at
  store i32 1, ptr %element
  %first = load i32, ptr %table
  %bad = icmp eq i32 %first, 1
  br i1 %bad, label %trap, label %end
trap:
  call void @llvm.trap()
  br label %end
end:
  store i32 %first, ptr addrspace(1) %p
  ret void
}
