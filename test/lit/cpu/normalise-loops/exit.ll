; A loop gets a preheader and a latch, and a value leaves it through a phi in a block of its own.
; RUN: spv2llvm opt --passes=normalise-loops --cpu=avx512 %s | FileCheck %s
; RUN: spv2llvm opt --passes=normalise-loops --cpu=avx2 %s | FileCheck %s
; RUN: spv2llvm opt --passes=normalise-loops --cpu=neon %s | FileCheck %s

;; form legal
;; input 0: region=1
;; input 1: position='x'
;; region 0: name='', kind='buffer', size=0
;; region 1: name='y', kind='buffer', word=28

; CHECK:      br i1 %more, label %[[LATCH:.+]], label %[[EXIT:.+]]
; CHECK:      store i32 [[LAST:%[0-9]+]],
; CHECK:      {{^}}[[LATCH]]:
; CHECK-NEXT: br label %head
; CHECK:      {{^}}[[EXIT]]:
; CHECK-NEXT: [[LAST]] = phi i32 [ %next, %head ]
define void @kernel(ptr %y, i32 %x) {
entry:
  br label %head
head:
  %i = phi i32 [ 1, %entry ], [ %next, %head ]
  %next = mul i32 %i, 3
  %more = icmp ult i32 %next, %x
  br i1 %more, label %head, label %end
end:
  store i32 %next, ptr %y
  ret void
}
