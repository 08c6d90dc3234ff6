; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s
; RUN: spv2llvm %t.spv | FileCheck %s --check-prefix=BACK

; CHECK-NOT: OpExtension
; CHECK: OpEntryPoint Kernel [[INIT:%.+]] "__global_ctors"
; CHECK: OpExecutionMode [[INIT]] Initializer
; CHECK: OpLoopMerge {{.*}} PartialCount 4
; CHECK: OpFunctionCall %void %spv2llvm_trap
; CHECK-NEXT: OpReturn

; BACK: br i1 {{.*}} !llvm.loop
; BACK: call void @llvm.trap()
; BACK: !"llvm.loop.unroll.count", i32 4

target triple = "spir64-unknown-unknown"

@limit = internal addrspace(1) global i32 0
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
  [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr null }]

define internal void @start() {
  store i32 8, ptr addrspace(1) @limit
  ret void
}

define spir_kernel void @count() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %limit = load volatile i32, ptr addrspace(1) @limit
  %again = icmp ult i32 %next, %limit
  br i1 %again, label %loop, label %fail, !llvm.loop !0
fail:
  call void @llvm.trap()
  unreachable
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 4}
