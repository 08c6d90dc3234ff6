; libm becomes OpenCL.std and memcmp a loop. A function of the same name and other types is imported.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s
; RUN: spv2llvm run %t.spv f32:3,4 u8:1,2,3 u8:1,2,9 'i32[1]' --global-size 1 | FileCheck %s --check-prefix=OUT

; CHECK-NOT: "{{hypotf|memcmp}}" Import
; CHECK:     "cos" Import
; CHECK-NOT: Import
; CHECK:     OpExtInst %float {{.*}} hypot
; OUT: [5.0, 4.0]
; OUT: [-6]
target triple = "spir64-unknown-unknown"

declare float @hypotf(float, float)
declare i32 @cos(i32)
declare i32 @memcmp(ptr addrspace(1) captures(none), ptr addrspace(1) captures(none), i64)

define i32 @other(i32 %x) {
  %y = call i32 @cos(i32 %x)
  ret i32 %y
}

define spir_kernel void @k(ptr addrspace(1) %x, ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %order) {
  %next = getelementptr float, ptr addrspace(1) %x, i64 1
  %left = load float, ptr addrspace(1) %x
  %right = load float, ptr addrspace(1) %next
  %length = call float @hypotf(float %left, float %right)
  store float %length, ptr addrspace(1) %x
  %found = call i32 @memcmp(ptr addrspace(1) %a, ptr addrspace(1) %b, i64 3)
  store i32 %found, ptr addrspace(1) %order
  ret void
}
