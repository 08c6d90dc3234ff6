; Two nested loops share a header, as LLVM's optimiser leaves them. All lanes must reach the
; reduction together, so the edge that skips it becomes a loop of its own.
; RUN: spv2llvm opt --passes=separate-loops %s | FileCheck %s
; RUN: spv2llvm run %s 'i32[4]' --global-size 4 --local-size 4 --subgroup-size 4 | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"
declare i32 @_Z22get_sub_group_local_idv()
declare i32 @_Z20sub_group_reduce_addi(i32)

; CHECK:      head:
; CHECK-NEXT: %i = phi i32 [ %next, %head ], [ 0, %[[OUTER:.+]] ]
; CHECK:      meet:
; CHECK:      br i1 %again, label %[[OUTER]], label %end
; OUT: [10, 10, 10, 10]
define spir_kernel void @k(ptr addrspace(1) %p) {
entry:
  %lane = call i32 @_Z22get_sub_group_local_idv()
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %head ], [ 0, %meet ]
  %round = phi i32 [ 0, %entry ], [ %round, %head ], [ 1, %meet ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %lane
  br i1 %more, label %head, label %meet
meet:
  %sum = call i32 @_Z20sub_group_reduce_addi(i32 %next)
  %again = icmp eq i32 %round, 0
  br i1 %again, label %head, label %end
end:
  %own = getelementptr i32, ptr addrspace(1) %p, i32 %lane
  store i32 %sum, ptr addrspace(1) %own
  ret void
}
