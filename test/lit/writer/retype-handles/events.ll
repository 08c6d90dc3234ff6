; An event that is a plain pointer gets its target type, also in the variable that holds it.
; RUN: spv2llvm opt --passes=retype-handles %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spv2llvm run %t.spv 'i32[3]' local:8 --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK: %held = alloca target("spirv.Event")
; CHECK: %event = call target("spirv.Event")
; CHECK: store target("spirv.Event") %event, ptr %held
; OUT: [5, 6, 0]

declare ptr @_Z21async_work_group_copyPU3AS1iPU3AS3Kim9ocl_event(
  ptr addrspace(1), ptr addrspace(3), i64, ptr)
declare void @_Z17wait_group_eventsiP9ocl_event(i32, ptr)

define spir_kernel void @copy(ptr addrspace(1) %out, ptr addrspace(3) %shared) {
  %held = alloca ptr
  store <2 x i32> <i32 5, i32 6>, ptr addrspace(3) %shared
  %event = call ptr @_Z21async_work_group_copyPU3AS1iPU3AS3Kim9ocl_event(
    ptr addrspace(1) %out, ptr addrspace(3) %shared, i64 2, ptr null)
  store ptr %event, ptr %held
  call void @_Z17wait_group_eventsiP9ocl_event(i32 1, ptr %held)
  ret void
}
