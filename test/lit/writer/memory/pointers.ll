; A kernel's pointer is cast to what each use needs, also across a phi and into Generic storage.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv i32:0,0,0,9 1 --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV: OpVariable {{.*}} UniformConstant
; SPV: OpCopyMemorySized
; SPV: OpPtrCastToGeneric
; SPV: OpPhi
; SPV: OpStore {{.*}} Volatile|Aligned 1

; The table is copied, and then the second byte of its 2 becomes 1.
; OUT: [1, 258, 3, 9]

@table = internal addrspace(2) constant [3 x i32] [i32 1, i32 2, i32 3]

define spir_kernel void @k(ptr addrspace(1) %p, i32 %n) {
entry:
  call void @llvm.memcpy(ptr addrspace(1) %p, ptr addrspace(2) @table, i64 12, i1 false)
  %generic = addrspacecast ptr addrspace(1) %p to ptr addrspace(4)
  %moves = icmp ne i32 %n, 0
  br i1 %moves, label %move, label %end
move:
  %next = getelementptr i32, ptr addrspace(4) %generic, i32 %n
  br label %end
end:
  %word = phi ptr addrspace(4) [ %generic, %entry ], [ %next, %move ]
  %byte = getelementptr i8, ptr addrspace(4) %word, i64 1
  store volatile i8 1, ptr addrspace(4) %byte
  ret void
}
