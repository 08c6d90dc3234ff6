; OpLoopMerge cannot stand before an OpSwitch, so a header that ends in one is split.
; RUN: spv2llvm opt --passes=add-loop-merges %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv i32:3 --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK:      %next = add
; CHECK-NEXT: br label %[[LATCH:[\w.]+]], !spv2llvm.construct [[LOOP:![0-9]+]]
; CHECK:      [[LOOP]] = !{!"end", !"[[LATCH]]"}
; SPV:        OpLoopMerge {{.*}} Unroll
; SPV-NEXT:   OpBranch
; OUT: [12]

define spir_kernel void @k(ptr addrspace(1) %p) {
entry:
  %n = load i32, ptr addrspace(1) %p
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %head ], [ %next, %head ]
  %next = add i32 %i, %n
  switch i32 %next, label %head [ i32 12, label %end
                                  i32 6, label %head ], !llvm.loop !0
end:
  store i32 %next, ptr addrspace(1) %p
  ret void
}

!0 = distinct !{!0, !{!"llvm.loop.unroll.enable"}}
