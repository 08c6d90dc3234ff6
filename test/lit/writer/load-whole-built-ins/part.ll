; The optimiser reads only the low half of the second lane.
; RUN: spv2llvm opt --passes=load-whole-built-ins %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spv2llvm run %t.spv 'i32[1]' --global-size 2x5 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK:      [[ALL:%\w+]] = load <3 x i64>, ptr addrspace(7) @__spirv_BuiltInGlobalSize
; CHECK-NEXT: [[WORDS:%\w+]] = bitcast <3 x i64> [[ALL]] to <6 x i32>
; CHECK-NEXT: extractelement <6 x i32> [[WORDS]], i32 2
; OUT: [5]

@__spirv_BuiltInGlobalSize = external addrspace(7) constant <3 x i64>

define spir_kernel void @height(ptr addrspace(1) %out) {
  %y = load i32, ptr addrspace(7) getelementptr (i8, ptr addrspace(7) @__spirv_BuiltInGlobalSize, i64 8)
  store i32 %y, ptr addrspace(1) %out
  ret void
}
