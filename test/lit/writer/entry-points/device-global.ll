; DPC++'s `device_global` and cache controls, which spirv-val rejects and llvm-spirv reads.
; RUN: spv2llvm %s --spirv-ext=+SPV_INTEL_global_variable_decorations,+SPV_INTEL_cache_controls -o %t.spv
; RUN: %llvm-spirv -to-text %t.spv -o - | FileCheck %s
; RUN: spv2llvm run %t.spv i32:7 --global-size 1 | FileCheck %s --check-prefix=OUT

; CHECK: Extension "SPV_INTEL_global_variable_decorations"
; CHECK-DAG: HostAccessINTEL 2 "_Z4base"
; CHECK-DAG: CacheControlLoadINTEL 0 1
; CHECK-DAG: CacheControlLoadINTEL 1 0
; OUT: [12]

target triple = "spir64-unknown-unknown"

@base = addrspace(1) global i32 5, !spirv.Decorations !{!{i32 6147, i32 2, !"_Z4base"}}

define spir_kernel void @add(ptr addrspace(1) %data) {
  %place = getelementptr i32, ptr addrspace(1) %data, i64 0, !spirv.Decorations !0
  %x = load i32, ptr addrspace(1) %place
  %y = load i32, ptr addrspace(1) @base
  %sum = add i32 %x, %y
  store i32 %sum, ptr addrspace(1) %data
  ret void
}

!0 = !{!{i32 6442, i32 0, i32 1}, !{i32 6442, i32 1, i32 0}}
