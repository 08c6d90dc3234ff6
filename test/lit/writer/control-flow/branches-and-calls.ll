; A switch on 64 bits has cases of two words. An entry point cannot be called, so its body moves.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --entry outer i64:4294967297,1,7 --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV-NOT: OpFunctionCall %void %inner
; SPV: OpSwitch {{.*}} 1 {{%\w+}} 4294967297
; SPV: OpPhi
; OUT: [20, 10, 30]

define spir_kernel void @inner(ptr addrspace(1) %p) {
entry:
  %x = load i64, ptr addrspace(1) %p
  switch i64 %x, label %end [ i64 1, label %low
                              i64 4294967297, label %high ]
low:
  br label %end
high:
  br label %end
end:
  %y = phi i64 [ 10, %low ], [ 20, %high ], [ 30, %entry ]
  store i64 %y, ptr addrspace(1) %p
  ret void
}

define spir_kernel void @outer(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i64, ptr addrspace(1) %p, i64 %i
  call spir_kernel void @inner(ptr addrspace(1) %at)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %loop, label %end
end:
  ret void
}
