; LLVM has given two loops one header. Lanes must wait at the barrier for those that are still in
; the inner one, so that gets its own header back.
; RUN: spv2llvm opt --passes=separate-barrier-loops --cpu=avx512 %s | FileCheck %s
; RUN: spv2llvm opt --passes=separate-barrier-loops --cpu=avx2 %s | FileCheck %s
; RUN: spv2llvm opt --passes=separate-barrier-loops --cpu=neon %s | FileCheck %s

;; form legal
;; description: group=(64, 1, 1)
;; input 0: position='local_x', most=63
;; region 0: name='', kind='buffer', size=0
;; site 0: kind=''
declare void @jit.barrier(i32, ...) convergent

; CHECK:      head:
; CHECK-NEXT: %i = phi i32 [ %next, %head ], [ 0, %[[OUTER:.+]] ]
; CHECK:      br i1 %again, label %[[OUTER]], label %end
define void @kernel(i32 %id) {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %head ], [ 0, %meet ]
  %round = phi i32 [ 0, %entry ], [ %round, %head ], [ 1, %meet ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %id
  br i1 %more, label %head, label %meet
meet:
  call void (i32, ...) @jit.barrier(i32 0)
  %again = icmp eq i32 %round, 0
  br i1 %again, label %head, label %end
end:
  ret void
}
