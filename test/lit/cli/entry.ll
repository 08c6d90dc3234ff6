; A plain function becomes a kernel, and what it does not reach is left out.
; RUN: spv2llvm --entry scale %s -o %t.ll && FileCheck %s < %t.ll
; RUN: spv2llvm --entry scale %s -o %t.spv && spirv-val --target-env opencl2.2 %t.spv
; RUN: spv2llvm run %t.spv f32:4,9 3 --global-size 2 | FileCheck %s --check-prefix=OUT
; RUN: spv2llvm run --entry scale %s f32:4,9 3 --global-size 2 | FileCheck %s --check-prefix=OUT
; RUN: spv2llvm --entry scale --target=vulkan %s -o %t.spv && spirv-val --target-env vulkan1.1 %t.spv
; RUN: spv2llvm run %t.spv --bind x=f32:4,9 --push a=3 --groups 2 | FileCheck %s --check-prefix=OUT
; RUN: not spv2llvm --entry other %s 2>&1 | FileCheck %s --check-prefix=NONE
; RUN: not spv2llvm --entry root %s 2>&1 | FileCheck %s --check-prefix=RESULT

; CHECK-NOT: unused
; CHECK:     define internal float @root(
; CHECK-NOT: unused
; CHECK:     define spir_kernel void @scale(ptr addrspace(1) %x, float %a)
; OUT: [6.0, 9.0]
; NONE: no entry point 'other'; it has 'root', 'scale', 'unused'
; RESULT: @root returns a value

target triple = "x86_64-unknown-linux-gnu"

declare i64 @_Z13get_global_idj(i32)
declare float @sqrtf(float)

define float @root(ptr %place) {
  %value = load float, ptr %place
  %root = call float @sqrtf(float %value)
  ret float %root
}

define void @scale(ptr %x, float %a) {
  %i = call i64 @_Z13get_global_idj(i32 0)
  %place = getelementptr float, ptr %x, i64 %i
  %root = call float @root(ptr %place)
  %product = fmul float %root, %a
  store float %product, ptr %place
  ret void
}

define void @unused() {
  call void asm "nop", ""()
  ret void
}
