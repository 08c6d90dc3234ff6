; A shader cannot pass a pointer into a buffer, or keep one in memory.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm opt --passes=inline-pointers %t.ll | FileCheck %s
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=u32:1,0,42,0 | FileCheck %s --check-prefix=OUT

; CHECK-NOT:   define internal void @bump
; CHECK-LABEL: define void @main(
; CHECK-NOT:     load ptr addrspace(11)
; CHECK:         select i1 {{.*}}, ptr addrspace(11)
; CHECK-NOT:     call void @bump

; The table's second pointer leads to the 42.
; OUT: [1, 0, 85, 0]

@table = private constant [2 x ptr addrspace(11)]
  [ptr addrspace(11) @data, ptr addrspace(11) getelementptr (i8, ptr addrspace(11) @data, i64 8)]

define internal void @bump(ptr addrspace(11) %p) {
  %old = load i32, ptr addrspace(11) %p
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(11) %p
  ret void
}

define void @main() {
  %i = load i32, ptr addrspace(11) @data
  %at = getelementptr ptr addrspace(11), ptr @table, i32 %i
  %p = load ptr addrspace(11), ptr %at
  %x = load i32, ptr addrspace(11) %p
  %y = add i32 %x, %x
  store i32 %y, ptr addrspace(11) %p
  call void @bump(ptr addrspace(11) %p)
  ret void
}
