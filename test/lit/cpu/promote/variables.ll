; A variable that is only loaded and stored whole becomes a value. It starts as 0.
; RUN: spv2llvm opt --passes=promote %s | FileCheck %s
; RUN: spv2llvm run %s i32:7 0 --global-size 1 | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK-NOT: %whole = alloca
; CHECK:     %indexed = alloca [4 x i32]
; CHECK:     phi i32 [ 0, %entry ], [ %n, %set ]
; OUT: [0]
define spir_kernel void @k(ptr addrspace(1) %p, i32 %n) {
entry:
  %whole = alloca i32
  %indexed = alloca [4 x i32]
  %positive = icmp sgt i32 %n, 0
  br i1 %positive, label %set, label %end
set:
  store i32 %n, ptr %whole
  %element = getelementptr i32, ptr %indexed, i32 %n
  store i32 1, ptr %element
  br label %end
end:
  %v = load i32, ptr %whole
  store i32 %v, ptr addrspace(1) %p
  ret void
}
