; A built-in function that is declared with the wrong operands is refused by name.
; RUN: not spv2llvm opt --passes=scalarise --entry=kind %s 2>&1 | FileCheck %s --check-prefix=KIND
; RUN: not spv2llvm opt --passes=scalarise --entry=count %s 2>&1 | FileCheck %s --check-prefix=COUNT

target triple = "spir64-unknown-unknown"
declare float @__spirv_ocl_sqrt(i32)
declare float @__spirv_ocl_fma(float, float)

; KIND: in @kind: operand 0 of ocl_sqrt must be of floats, not i32
define spir_kernel void @kind(ptr addrspace(1) %p, i32 %n) {
  %y = call float @__spirv_ocl_sqrt(i32 %n)
  store float %y, ptr addrspace(1) %p
  ret void
}

; COUNT: in @count: ocl_fma cannot have 2 operands
define spir_kernel void @count(ptr addrspace(1) %p, float %x) {
  %y = call float @__spirv_ocl_fma(float %x, float %x)
  store float %y, ptr addrspace(1) %p
  ret void
}
