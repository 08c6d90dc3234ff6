; A cycle with two entries becomes a loop with one header. The IR on the way is valid input to opt.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm opt --passes=structurise %t.ll | FileCheck %s
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=u32:3 | FileCheck %s --check-prefix=OUT

; RUN: spv2llvm opt --passes=access-chains %t.ll | spv2llvm opt --passes=structurise - | FileCheck %s

; CHECK:     br i1 %odd, {{.*}} !spv2llvm.construct
; CHECK:     switch i32 {{.*}}
; CHECK:     !"structured"
; SPV:       OpSelectionMerge
; SPV:       OpLoopMerge
; SPV-NOT:   OpLoopMerge

; 3 is odd, so it is doubled first: 6, 7, 14, 15, 30, 31.
; OUT: [31]

define void @main() {
entry:
  %x = load i32, ptr addrspace(11) @data
  %odd = trunc i32 %x to i1
  br i1 %odd, label %double, label %increment
double:
  %a = phi i32 [ %x, %entry ], [ %next, %increment ]
  %twice = shl i32 %a, 1
  br label %increment
increment:
  %b = phi i32 [ %x, %entry ], [ %twice, %double ]
  %next = add i32 %b, 1
  %small = icmp ult i32 %next, 20
  br i1 %small, label %double, label %end
end:
  store i32 %next, ptr addrspace(11) @data
  ret void
}
