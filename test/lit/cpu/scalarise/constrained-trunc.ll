; This `trunc` rounds a float, and is not the cast of that name.
; RUN: spv2llvm run %s f32:-2.75 --global-size 1 | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; OUT: [-2.0]
define spir_kernel void @k(ptr addrspace(1) %p) strictfp {
  %x = load float, ptr addrspace(1) %p
  %y = call float @llvm.experimental.constrained.trunc.f32(float %x, metadata !"fpexcept.ignore") strictfp
  store float %y, ptr addrspace(1) %p
  ret void
}
