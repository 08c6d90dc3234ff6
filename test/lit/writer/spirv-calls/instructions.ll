; A `__spirv_` call becomes its instruction by the grammar, with its literals and its capability.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv f32:1,4,9,16 --global-size 4 --local-size 4 --subgroup-size 4 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV: OpCapability GroupNonUniformArithmetic
; SPV: OpExtInst %float {{%\w+}} sqrt
; SPV: OpGroupNonUniformFAdd %float %uint_3 InclusiveScan
; OUT: [1{{(\.0)?}}, 3{{(\.0)?}}, 6{{(\.0)?}}, 10{{(\.0)?}}]

@__spirv_BuiltInGlobalInvocationId = external addrspace(7) constant <3 x i64>

declare float @__spirv_ocl_sqrt(float)
declare float @__spirv_GroupNonUniformFAdd(i32, i32, float) convergent

define spir_kernel void @k(ptr addrspace(1) %data) {
  %ids = load <3 x i64>, ptr addrspace(7) @__spirv_BuiltInGlobalInvocationId
  %id = extractelement <3 x i64> %ids, i32 0
  %p = getelementptr float, ptr addrspace(1) %data, i64 %id
  %x = load float, ptr addrspace(1) %p
  %root = call float @__spirv_ocl_sqrt(float %x)
  %sum = call float @__spirv_GroupNonUniformFAdd(i32 3, i32 1, float %root)
  store float %sum, ptr addrspace(1) %p
  ret void
}
