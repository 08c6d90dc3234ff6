; Constructors run by rising priority, and destructors in the opposite order.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv && spirv-dis %t.spv | FileCheck %s

; CHECK:      OpExecutionMode {{%\w+}} Initializer
; CHECK-NEXT: OpExecutionMode {{%\w+}} Finalizer
; CHECK:      OpFunctionCall %void %early
; CHECK-NEXT: OpFunctionCall %void %late
; CHECK:      OpFunctionCall %void %late
; CHECK-NEXT: OpFunctionCall %void %early

target triple = "spir64-unknown-unknown"

%row = type { i32, ptr, ptr }
@llvm.global_ctors = appending global [2 x %row]
  [%row { i32 9, ptr @late, ptr null }, %row { i32 1, ptr @early, ptr null }]
@llvm.global_dtors = appending global [2 x %row]
  [%row { i32 9, ptr @late, ptr null }, %row { i32 1, ptr @early, ptr null }]

define internal void @early() { ret void }
define internal void @late() { ret void }
