; A bound that OpenCL guarantees needs no decoration. A tighter one needs Intel's extension.
; RUN: spv2llvm opt --passes=lower-fpbuiltins %s | FileCheck %s --check-prefix=IR
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv && %llvm-spirv -to-text %t.spv -o - | FileCheck %s
; RUN: spv2llvm run %t.spv --entry usual f32:9,0,0 --global-size 1 | FileCheck %s --check-prefix=OUT
; RUN: spv2llvm run %s --entry usual f32:9,0,0 --global-size 1 | FileCheck %s --check-prefix=OUT
; RUN: not spv2llvm %s --spirv-ext=-all 2>&1 | FileCheck %s --check-prefix=REFUSED

; IR: %third = fdiv float %x, 3.0
; IR: %root = call spir_func float @_Z16__spirv_ocl_sqrtf(float %x)
; CHECK: Name [[SINE:[0-9]+]] "sine"
; CHECK: Decorate [[SINE]] FPMaxErrorDecorationINTEL 1065353216
; OUT: [6.0, 0.0, 1.0]
; REFUSED: needs the extension SPV_INTEL_fp_max_error

target triple = "spir64-unknown-unknown"

declare float @llvm.fpbuiltin.fdiv.f32(float, float)
declare float @llvm.fpbuiltin.sqrt.f32(float)
declare float @llvm.fpbuiltin.sin.f32(float)
declare void @llvm.fpbuiltin.sincos.f32(float, ptr addrspace(1), ptr addrspace(1))

define spir_kernel void @usual(ptr addrspace(1) %data) {
  %x = load float, ptr addrspace(1) %data
  %third = call float @llvm.fpbuiltin.fdiv.f32(float %x, float 3.0) "fpbuiltin-max-error"="2.5"
  %root = call float @llvm.fpbuiltin.sqrt.f32(float %x) "fpbuiltin-max-error"="3.0"
  %sum = fadd float %third, %root
  store float %sum, ptr addrspace(1) %data
  %s = getelementptr float, ptr addrspace(1) %data, i64 1
  %c = getelementptr float, ptr addrspace(1) %data, i64 2
  call void @llvm.fpbuiltin.sincos.f32(float 0.0, ptr addrspace(1) %s, ptr addrspace(1) %c)
  ret void
}

define spir_func float @tight(float %x) {
  %sine = call float @llvm.fpbuiltin.sin.f32(float %x) "fpbuiltin-max-error"="1.0"
  ret float %sine
}
