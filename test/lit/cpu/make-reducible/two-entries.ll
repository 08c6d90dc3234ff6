; A cycle with two entries gets one header, which switches on the entry that was meant.
; RUN: spv2llvm opt --passes=make-reducible %s | FileCheck %s
; RUN: spv2llvm run %s i32:1 --global-size 1 | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK: [[ENTRY:%.+]] = phi i32 [ {{[01]}}, {{.+}} ], [ {{[01]}}, {{.+}} ], [ {{[01]}}, {{.+}} ], [ {{[01]}}, {{.+}} ]
; CHECK: switch i32 [[ENTRY]]
; OUT: [30]
define spir_kernel void @k(ptr addrspace(1) %p) {
entry:
  %n = load i32, ptr addrspace(1) %p
  %odd = trunc i32 %n to i1
  br i1 %odd, label %double, label %step
step:
  %a = phi i32 [ %n, %entry ], [ %twice, %double ]
  %more = add i32 %a, 1
  br label %double
double:
  %b = phi i32 [ %n, %entry ], [ %more, %step ]
  %twice = shl i32 %b, 1
  %small = icmp ult i32 %twice, 20
  br i1 %small, label %step, label %end
end:
  store i32 %twice, ptr addrspace(1) %p
  ret void
}
