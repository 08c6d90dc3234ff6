; An annotation is a decoration where the target has one for it, and is otherwise left out.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv && spirv-dis %t.spv | FileCheck %s
; RUN: %llvm-spirv -r %t.spv -o - | llvm-dis-19 | FileCheck %s --check-prefix=THEIRS
; RUN: spv2llvm %s --spirv-max-version=1.2 --spirv-ext=-all | FileCheck %s --check-prefix=PLAIN
; RUN: spv2llvm run %t.spv i32:7 --global-size 1 | FileCheck %s --check-prefix=OUT

; CHECK-NOT: SPV_GOOGLE
; CHECK-DAG: OpDecorateString %counter UserSemantic "hot"
; CHECK-DAG: OpDecorateString %local UserSemantic "hot"
; CHECK-DAG: OpDecorate %place CacheControlLoadINTEL 0 CachedINTEL
; CHECK-DAG: OpDecorate %callback ReferencedIndirectlyINTEL
; CHECK-DAG: %only_listed = OpVariable
; THEIRS: call void @llvm.var.annotation
; PLAIN-NOT: UserSemantic
; PLAIN-NOT: INTEL
; OUT: [12]

target triple = "spir64-unknown-unknown"

@hot = private constant [4 x i8] c"hot\00", section "llvm.metadata"
@cached = private constant [13 x i8] c"{6442:\220,1\22}\00", section "llvm.metadata"
@counter = addrspace(1) global i32 5
@only_listed = internal addrspace(1) global i32 9
@llvm.compiler.used = appending global [1 x ptr addrspace(1)] [ptr addrspace(1) @only_listed], section "llvm.metadata"
@llvm.global.annotations = appending global [1 x { ptr addrspace(1), ptr, ptr, i32, ptr }] [{ ptr addrspace(1), ptr, ptr, i32, ptr } { ptr addrspace(1) @counter, ptr @hot, ptr null, i32 1, ptr null }], section "llvm.metadata"

define spir_func void @callback() "referenced-indirectly" {
  ret void
}

define spir_kernel void @add(ptr addrspace(1) %data) {
  %local = alloca i32
  call void @llvm.var.annotation(ptr %local, ptr @hot, ptr null, i32 2, ptr null)
  %place = getelementptr i32, ptr addrspace(1) %data, i64 0
  %same = call ptr addrspace(1) @llvm.ptr.annotation(ptr addrspace(1) %place, ptr @cached, ptr null, i32 3, ptr null)
  %x = load i32, ptr addrspace(1) %same
  %y = load i32, ptr addrspace(1) @counter
  %sum = add i32 %x, %y
  store i32 %sum, ptr addrspace(1) %data
  ret void
}
