; The ballot has the loop's token, so it belongs to the iteration that its lanes leave in. An edge
; that is never taken puts its block inside the loop, and the tokens go.
; RUN: spv2llvm opt --passes=apply-tokens %s | FileCheck %s
; RUN: spv2llvm run %s 'i32[4]' --global-size 4 --local-size 4 --subgroup-size 4 | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"
declare i32 @_Z22get_sub_group_local_idv()
declare <4 x i32> @__spirv_GroupNonUniformBallot(i32, i1) convergent

; CHECK-LABEL: define spir_kernel void @k(
; CHECK-NOT:   token
; CHECK:       br i1 true, label %{{.+}}, label %head
; OUT: [1, 2, 4, 8]
define spir_kernel void @k(ptr addrspace(1) %p) convergent {
entry:
  %start = call token @llvm.experimental.convergence.entry()
  %lane = call i32 @_Z22get_sub_group_local_idv()
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %head ]
  %loop = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %start) ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %lane
  br i1 %more, label %head, label %leave
leave:
  %votes = call <4 x i32> @__spirv_GroupNonUniformBallot(i32 3, i1 true) [ "convergencectrl"(token %loop) ]
  %low = extractelement <4 x i32> %votes, i32 0
  %own = getelementptr i32, ptr addrspace(1) %p, i32 %lane
  store i32 %low, ptr addrspace(1) %own
  ret void
}
