; Lanes are moved by constant and by variable indices, and members at any depth.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv i32:10,11,12,13 1 --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV:      OpVectorShuffle {{.*}} 3 2 1 4
; SPV-NEXT: OpVectorExtractDynamic
; SPV-NEXT: OpCompositeInsert {{.*}} 1 0
; SPV-NEXT: OpCompositeExtract {{.*}} 1 0
; SPV-NEXT: OpVectorInsertDynamic

; The shuffle gives 13, 12, 11, 7. Its lane 1 is then copied over lane 2.
; OUT: [13, 12, 12, 7]

define spir_kernel void @k(ptr addrspace(1) %p, i32 %i) {
  %j = add i32 %i, 1
  %v = load <4 x i32>, ptr addrspace(1) %p, align 4
  %moved = shufflevector <4 x i32> %v, <4 x i32> splat (i32 7), <4 x i32> <i32 3, i32 2, i32 1, i32 4>
  %lane = extractelement <4 x i32> %moved, i32 %i
  %whole = insertvalue { float, [2 x i32] } zeroinitializer, i32 %lane, 1, 0
  %member = extractvalue { float, [2 x i32] } %whole, 1, 0
  %result = insertelement <4 x i32> %moved, i32 %member, i32 %j
  store <4 x i32> %result, ptr addrspace(1) %p, align 4
  ret void
}
