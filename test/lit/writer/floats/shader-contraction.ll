; A shader says of each operation whether it may be fused.
; RUN: cat %S/../Inputs/shader.ll %s > %t.ll
; RUN: spv2llvm %t.ll -o %t.spv && spirv-val --target-env vulkan1.3 %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv --groups 1 --bind 0.0=i32:1069547520 | FileCheck %s --check-prefix=OUT

; SPV:     OpDecorate %strict NoContraction
; SPV-NOT: NoContraction

; These are the bits of 1.5 and 3.75.
; OUT: [1081081856]

define void @main() {
  %x = load float, ptr addrspace(11) @data
  %strict = fmul float %x, %x
  %loose = fadd contract float %strict, %x
  store float %loose, ptr addrspace(11) @data
  ret void
}
